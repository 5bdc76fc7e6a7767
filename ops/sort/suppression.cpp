#include "ops/sort/suppression.hpp"

#include <algorithm>
#include <bit>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

constexpr std::int64_t threads = 128;

// The kernel holds a bit for each box in shared memory, of which every device has 16 KiB.
constexpr std::int64_t most_boxes = std::int64_t{16384} * 8;

class Suppress final : public Primitive {
 public:
  Suppress(double threshold, std::int64_t most) : threshold_(static_cast<float>(threshold)), most_(most) {}

  [[nodiscard]] std::string describe() const override { return formatted("suppress over {} to {}", threshold_, most_); }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const std::int64_t count = operation.inputs[1].size(1);
    // In single precision, which decides an overlap that is right at the threshold.
    const Eigen::ArrayXf corners = reals_of(inputs[0]).cast<float>();
    Integers kept = integers_of(inputs[1]);
    std::vector<std::int64_t> chosen;
    for (std::int64_t box = 0; box < kept.size(); ++box) {
      if (box % count == 0) chosen.clear();
      const auto hides = [&](std::int64_t other) {
        return overlaps(corners.segment<4>(4 * box), corners.segment<4>(4 * other));
      };
      if (std::ssize(chosen) == most_ || (kept[box] != 0 && std::ranges::any_of(chosen, hides))) kept[box] = 0;
      if (kept[box] != 0) chosen.push_back(box);
    }
    return {make_tensor(DataType::boolean, inputs[1].shape(), kept)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& eligible = operation.inputs[1];
    const std::int64_t count = eligible.size(1);
    Kernel kernel = encoder.kernel("suppress.comp");
    kernel.read("boxes", operation.inputs[0], operation.inputs[0].shape, 4);
    kernel.read("eligible", eligible, eligible.shape);
    kernel.result(operation, eligible.shape);
    kernel.define("WORDS", static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(divide_up(count, 1024)) * 32));
    kernel.pass("BOXES", count);
    kernel.pass("MOST", most_);
    kernel.pass_real("THRESHOLD", threshold_);
    encoder.dispatch(std::move(kernel), threads, eligible.size(0));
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

Value suppress(Builder& b, const Value& boxes, const Value& eligible, double threshold, std::int64_t most) {
  const std::int64_t count = eligible.size(1);
  if (count > most_boxes) fail("there are {} boxes, and at most {} can be suppressed", count, most_boxes);
  const auto primitive = std::make_shared<Suppress>(threshold, std::clamp<std::int64_t>(most, 0, count));
  return b.emit(primitive, {boxes, eligible}, DataType::boolean, eligible.shape);
}

}  // namespace hekla
