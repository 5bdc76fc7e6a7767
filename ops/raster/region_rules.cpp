// Raster, Blit and Fill of the domain "hekla".

#include "ops/builtin.hpp"
#include "ops/raster/regions.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

constexpr std::size_t most_region_axes = 16;

/// A list of `count` integers, which are zeros if it is left out and not `required`.
Shape list_of(const Call& call, std::string_view name, std::size_t count, bool required) {
  Shape list = required ? call.require<Shape>(name) : call.integers(name, Shape(count));
  if (list.size() != count) fail("the attribute \"{}\" has {} values, not {}", name, list.size(), count);
  return list;
}

Value raster_rule(Builder& b, const Call& call) {
  const auto target_offsets = call.require<Shape>("target_offsets");
  const auto sizes = call.require<Shape>("sizes");
  const std::size_t count = target_offsets.size();
  const std::size_t rank = count == 0 ? 0 : sizes.size() / count;
  if (rank * count != sizes.size() || rank > most_region_axes) {
    fail("{} sizes do not give each of {} regions the same number of axes, up to {}", sizes.size(), count,
         most_region_axes);
  }
  const Shape sources = list_of(call, "sources", count, false);
  const Shape source_offsets = list_of(call, "source_offsets", count, false);
  const Shape source_strides = list_of(call, "source_strides", sizes.size(), true);
  const Shape target_strides = list_of(call, "target_strides", sizes.size(), true);
  std::vector<Region> regions;
  for (std::size_t index = 0; index < count; ++index) {
    const auto row = [&](const Shape& table) {
      const std::span part = std::span(table).subspan(index * rank, rank);
      return Shape(part.begin(), part.end());
    };
    regions.push_back({.source = call.input(sources[index]),
                       .size = row(sizes),
                       .from = {source_offsets[index], row(source_strides)},
                       .to = {target_offsets[index], row(target_strides)}});
  }
  return raster(b, regions, call.input(0), call.require<Shape>("shape"));
}

Value blit(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape shape = list_of(call, "shape", x.shape.size(), true);
  const Shape size = call.find<Shape>("size") ? list_of(call, "size", shape.size(), true) : Shape(x.shape);
  const auto box = [&](const Shape& whole, std::string_view start) {
    const Shape first = list_of(call, start, shape.size(), false);
    Value view = dense_view(0, x.type, whole);
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) view = slice(view, axis, first[axis], size[axis]);
    return Walk{view.offset, view.strides};
  };
  const std::array regions{Region{x, size, box(x.shape, "source_start"), box(shape, "target_start")}};
  return raster(b, regions, x, shape);
}

Value fill(Builder& b, const Call& call) {
  const Value& value = call.input(0);
  if (value.count() != 1) fail("one number is expected, not a tensor of shape {}", to_string(value.shape));
  return broadcast(b.reshape(value, {}), call.require<Shape>("shape"));
}

}  // namespace

void add_region_rules(Rules& rules) {
  rules.add("Raster", raster_rule);
  rules.add("Blit", blit);
  rules.add("Fill", fill);
}

}  // namespace hekla
