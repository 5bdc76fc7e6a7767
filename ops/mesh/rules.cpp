#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/mesh/draw.hpp"

namespace hekla {
namespace {

// A triangle's number passes through a float.
constexpr std::int64_t most_triangles = 1 << 24;
constexpr std::int64_t longest_side = 16384;

std::int64_t side_of(const Call& call, std::string_view name) {
  const auto side = call.require<std::int64_t>(name);
  if (side < 1 || side > longest_side) fail("the {} must be from 1 to {}, not {}", name, longest_side, side);
  return side;
}

void check_mesh(const Value& positions, const Value& triangles, const Value& attributes) {
  require_float(positions);
  require_float(attributes);
  if (positions.rank() != 2 || positions.size(1) < 3 || positions.size(1) > 4) {
    fail("positions are [vertices, 3 or 4], not {}", to_string(positions.shape));
  }
  if (triangles.rank() != 2 || triangles.size(1) != 3 || triangles.size(0) > most_triangles) {
    fail("triangles are [up to {}, 3], not {}", most_triangles, to_string(triangles.shape));
  }
  if (attributes.rank() != 2 || attributes.size(0) != positions.size(0) || attributes.size(1) == 0) {
    fail("attributes are [{}, channels], not {}", positions.size(0), to_string(attributes.shape));
  }
}

Values rasterize(Builder& b, const Call& call) {
  const std::int64_t height = side_of(call, "height");
  const std::int64_t width = side_of(call, "width");
  const bool blend = call.flag("blend");
  const Value& positions = call.input(0);
  const Value& triangles = call.input(1);
  const Value& attributes = call.input(2);
  check_mesh(positions, triangles, attributes);
  const std::int64_t channels = attributes.size(1);
  if (blend && channels != 4) fail("blending takes 4 attributes, of which the last is alpha, not {}", channels);
  if (triangles.count() == 0) {
    return {b.filled({height, width, channels}, 0, attributes.type), b.filled({height, width}, -1, DataType::int32),
            b.filled({height, width}, 1, positions.type)};
  }

  // Halves would move a corner by up to a pixel.
  b.keep_node_in_fp32();
  const Value corners = b.reshape(triangles, {triangles.count()});
  const auto at_corners = [&](const Value& x) { return gather(b, b.cast(x, DataType::float32), corners, 0); };
  const Value places =
      at_corners(b.pad(positions, {0, 0}, {0, 4 - positions.size(1)}, b.filled({}, 1, positions.type)));
  const auto draw = [&](Draw::Result result, const Value& values, std::int64_t made) {
    return b.emit(std::make_shared<Draw>(result, height, width), {places, values}, DataType::float32,
                  {height, width, made});
  };
  Values parts;
  for (std::int64_t first = 0; first < channels; first += 4) {
    const Value part = at_corners(slice(attributes, 1, first, std::min<std::int64_t>(4, channels - first)));
    parts.push_back(draw(blend ? Draw::Result::blended : Draw::Result::attributes, part, part.size(1)));
  }
  const Value surface = draw(Draw::Result::surface, places, 2);
  return {b.cast(b.concat(parts, 2), attributes.type), b.cast(pick(surface, 2, 0), DataType::int32),
          b.cast(pick(surface, 2, 1), positions.type)};
}

}  // namespace

void add_mesh_rules(Rules& rules) {
  rules.add("Rasterize", rasterize)
      .checks([](const Call& call) { side_of(call, "height"); }, [](const Call& call) { side_of(call, "width"); });
}

}  // namespace hekla
