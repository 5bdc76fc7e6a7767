#include "ops/sort/suppression.hpp"

#include <algorithm>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

// A dispatch takes this many candidates for each thread, so that none is long however many there are.
constexpr std::int64_t threads = 128;
constexpr std::int64_t held = 8;

class Suppress final : public Primitive {
 public:
  Suppress(double threshold, std::int64_t most) : threshold_(static_cast<float>(threshold)), most_(most) {}

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::coordinates; }
  [[nodiscard]] std::string describe() const override { return formatted("suppress over {} to {}", threshold_, most_); }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& given = operation.inputs[1];
    const std::int64_t count = given.size(2);
    // In single precision, which decides an overlap that is right at the threshold.
    const Eigen::ArrayXf corners = reals_of(inputs[0]).cast<float>();
    const Integers candidates = integers_of(inputs[1]);
    Integers kept = Integers::Zero(candidates.size());
    std::vector<std::int64_t> chosen;
    for (std::int64_t place = 0; place < kept.size(); ++place) {
      if (place % count == 0) chosen.clear();
      const std::int64_t box = place / given.count(1, 3) * count + candidates[place];
      const auto hides = [&](std::int64_t other) {
        return overlaps(corners.segment<4>(4 * box), corners.segment<4>(4 * other));
      };
      if (std::ssize(chosen) == most_ || candidates[place] < 0 || std::ranges::any_of(chosen, hides)) continue;
      kept[place] = 1;
      chosen.push_back(box);
    }
    return {make_tensor(DataType::boolean, given.shape, kept)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& candidates = operation.inputs[1];
    const Shape rows{candidates.count(0, 2), candidates.size(2)};
    const Value chosen = encoder.scratch(DataType::uint32, {rows[0], 1 + most_});
    for (std::int64_t first = 0; first < rows[1]; first += threads * held) {
      Kernel kernel = encoder.kernel("suppress.comp");
      kernel.read("boxes", operation.inputs[0], operation.inputs[0].shape, 4);
      kernel.read("candidates", candidates, rows);
      kernel.write("chosen", chosen, chosen.shape);
      if (first > 0) kernel.follow(chosen);
      kernel.result(operation, rows);
      kernel.define("HELD", held);
      kernel.pass("FIRST", first);
      kernel.pass("CANDIDATES", rows[1]);
      kernel.pass("CLASSES", candidates.size(1));
      kernel.pass("MOST", most_);
      kernel.pass_real("THRESHOLD", threshold_);
      encoder.dispatch(std::move(kernel), threads, rows[0]);
    }
  }

 private:
  [[nodiscard]] bool overlaps(const Eigen::Array4f& a, const Eigen::Array4f& b) const {
    const auto area = [](const Eigen::Array4f& box) { return (box.tail<2>() - box.head<2>()).prod(); };
    const float common = (a.tail<2>().min(b.tail<2>()) - a.head<2>().max(b.head<2>())).max(0).prod();
    return common > 0 && common / (area(a) + area(b) - common) > threshold_;
  }

  float threshold_;
  std::int64_t most_;
};

}  // namespace

Value suppress(Builder& b, const Value& boxes, const Value& candidates, double threshold, std::int64_t most) {
  const auto primitive = std::make_shared<Suppress>(threshold, std::clamp<std::int64_t>(most, 0, candidates.size(2)));
  return b.emit(primitive, {boxes, candidates}, DataType::boolean, candidates.shape);
}

}  // namespace hekla
