#include "ops/raster/regions.hpp"

#include <algorithm>
#include <limits>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// Copies each input to a view of the output, where some may overwrite others.
class OverlappingCopies final : public Primitive {
 public:
  explicit OverlappingCopies(Values targets) : targets_(std::move(targets)) {}

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::moved; }
  [[nodiscard]] std::string describe() const override {
    std::string text = "raster";
    for (const Value& to : targets_) text += formatted(" {}+{}", to.offset, to_string(to.strides));
    return text;
  }

  [[nodiscard]] Doubles doubles() const override { return Doubles::moved; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& y = operation.outputs[0];
    std::vector<std::byte> whole(size_of(y.type, y.count()));
    for (std::size_t index = 0; index < targets_.size(); ++index) write_view(inputs[index], targets_[index], whole);
    return {Tensor::of(y.type, y.shape, std::move(whole))};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& y = operation.outputs[0];
    const DataType type = targets_[0].type;
    const bool direct = operation.epilogue.terms.empty() && is_contiguous(y) && y.count() == encoder.tensor(y).count;
    const Value whole = direct ? y : encoder.scratch({.storage = type, .count = y.count()}, type, {y.count()});
    for (std::size_t index = 0; index < targets_.size(); ++index) {
      Value to = targets_[index];
      to.tensor = whole.tensor;
      encode_copy(encoder, operation.inputs[index], {.outputs = {to}}, index > 0);
    }
    if (!direct) encode_copy(encoder, whole, operation);
  }

 private:
  Values targets_;
};

/// The least and the greatest place that a walk reaches. In doubles, since a model's numbers may overflow integers.
std::pair<double, double> reach_of(const Walk& walk, const Shape& size) {
  std::pair<double, double> reach{walk.offset, walk.offset};
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const double distance = static_cast<double>(size[axis] - 1) * static_cast<double>(walk.strides[axis]);
    (distance < 0 ? reach.first : reach.second) += distance;
  }
  return reach;
}

void check_inside(const Walk& walk, const Shape& size, std::int64_t count, std::string_view what) {
  const auto [first, last] = reach_of(walk, size);
  if (first < 0 || last >= static_cast<double>(count)) {
    fail("a region reaches from element {} to {} of its {}, which has {}", first, last, what, count);
  }
}

/// The view of `x` that a walk takes. Nothing if it wraps around an axis that does not lie in order in memory.
std::optional<Value> view_of(const Value& x, const Walk& walk, const Shape& size) {
  Value view{.tensor = x.tensor, .type = x.type, .shape = size, .strides = Shape(size.size()), .offset = x.offset};
  const Runs runs = runs_of(x);
  std::int64_t unit = x.count();
  for (const Run& run : runs) {
    unit /= run.size;
    Walk along{.offset = walk.offset / unit % run.size, .strides = Shape(size.size())};
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
      if (size[axis] > 1) along.strides[axis] = walk.strides[axis] / unit % run.size;
      view.strides[axis] += along.strides[axis] * run.stride;
    }
    const auto [first, last] = reach_of(along, size);
    if (first < 0 || last >= static_cast<double>(run.size)) return std::nullopt;
    view.offset += along.offset * run.stride;
  }
  return view;
}

/// Notes which region last wrote each element of the result.
class Coverage {
 public:
  explicit Coverage(std::int64_t count) : writers_(count) {}

  void add(const Region& region) {
    if (++latest_ == 0) fail("there are more than {} regions", std::numeric_limits<std::uint16_t>::max());
    visit(region, 0, region.to.offset);
  }

  [[nodiscard]] bool has_gaps() const { return std::ranges::count(writers_, 0) > 0; }
  [[nodiscard]] bool has_overlaps() const { return overlaps_; }

 private:
  void visit(const Region& region, std::size_t axis, std::int64_t place) {
    if (axis == region.size.size()) {
      if (writers_[place] == latest_) fail("a region puts two elements at place {} of the result", place);
      overlaps_ = std::exchange(writers_[place], latest_) != 0 || overlaps_;
      return;
    }
    for (std::int64_t step = 0; step < region.size[axis]; ++step) {
      visit(region, axis + 1, place + step * region.to.strides[axis]);
    }
  }

  std::vector<std::uint16_t> writers_;
  std::uint16_t latest_ = 0;
  bool overlaps_ = false;
};

}  // namespace

Value raster(Builder& b, std::span<const Region> regions, const Value& like, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  if (count > std::numeric_limits<std::int32_t>::max()) fail("a result of shape {} is too large", to_string(shape));
  Coverage coverage(count);
  std::vector<Region> kept;
  for (const Region& region : regions) {
    if (region.source.type != like.type)
      fail("the types {} and {} differ", name_of(like.type), name_of(region.source.type));
    if (element_count(region.size) == 0) continue;
    check_inside(region.from, region.size, region.source.count(), "source");
    check_inside(region.to, region.size, count, "result");
    coverage.add(region);
    kept.push_back(region);
  }
  if (kept.empty()) return b.filled(shape, 0, like.type);

  // Laid out like the source if the regions allow, so that channels that lie together stay together.
  Value y = like.rank() == std::ssize(shape) ? b.blank(like, shape) : Value();
  const auto fits = [&](const Region& region) { return view_of(y, region.to, region.size).has_value(); };
  if (y.shape != shape || shape.empty() || !std::ranges::all_of(kept, fits))
    y = b.program().add_tensor(like.type, shape);
  const Value stored = permute(y, memory_order(y));
  Values sources;
  Values targets;
  if (coverage.has_gaps()) {
    sources.push_back(b.filled(stored.shape, 0, y.type));
    targets.push_back(stored);
  }
  for (const Region& region : kept) {
    std::optional<Value> from = view_of(region.source, region.from, region.size);
    if (!from) from = view_of(b.contiguous(region.source), region.from, region.size);
    const Value to = view_of(y, region.to, region.size).value();
    sources.push_back(permute(from.value(), memory_order(to)));
    targets.push_back(permute(to, memory_order(to)));
  }
  if (targets.size() > kept.size() || coverage.has_overlaps()) {
    b.program().add(
        {.primitive = std::make_shared<OverlappingCopies>(targets), .inputs = sources, .outputs = {stored}});
  } else {
    for (std::size_t index = 0; index < targets.size(); ++index) b.copy(sources[index], targets[index]);
  }
  return y;
}

}  // namespace hekla
