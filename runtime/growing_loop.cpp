// A Loop whose state changes shape is a decoder in small: a context of its own runs the body once for each iteration,
// with the state bound. So its plans serve ranges of sizes, and what it appends to is not copied.

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/control/loop_body.hpp"
#include "runtime/context.hpp"

namespace hekla {
namespace {

/// One output of a body, from all iterations.
class CollectedRows {
 public:
  void add(const Tensor& row) {
    if (count_++ == 0) first_ = row.clone();
    if (row.shape() != first_.shape()) {
      fail("the shapes {} and {} cannot be stacked", to_string(first_.shape()), to_string(row.shape()));
    }
    bytes_.insert(bytes_.end(), row.bytes().begin(), row.bytes().end());
  }

  Tensor stacked() && {
    std::vector<std::int64_t> shape = first_.shape();
    shape.insert(shape.begin(), count_);
    return Tensor::of(first_.type(), std::move(shape), std::move(bytes_));
  }

 private:
  Tensor first_;
  std::int64_t count_ = 0;
  Bytes bytes_;
};

}  // namespace

std::vector<Tensor> Context::run_loop(const GrowingLoop& loop, std::vector<Tensor> operands) {
  // The body takes the iteration's number and the condition first, and gives the condition first.
  constexpr std::size_t first_state = 2;
  const std::size_t first_collected = 1 + loop.states;
  const std::size_t first_around = first_collected + loop.collected.size();

  Context body(model_, *loop.body);
  body.random_state_ = random_state_;
  std::vector<bool> wanted(loop.body->outputs.size());
  wanted[0] = loop.conditional;
  for (std::size_t index = 0; index < loop.collected.size(); ++index)
    wanted[first_collected + index] = loop.collected[index];
  for (std::size_t index = 0; index < operands.size(); ++index) {
    // A large value from around the body is state that never changes, and so is sent once.
    if (index >= loop.states && element_count(operands[index].shape()) <= small_constant) continue;
    const std::size_t output = index < loop.states ? 1 + index : first_around + index - loop.states;
    body.bind({.input = first_state + index, .output = output}, operands[index]);
  }
  const auto truths = std::vector<std::uint8_t>(element_count(loop.condition_shape), 1);
  operands.insert(operands.begin(), {Tensor(), Tensor::of(DataType::boolean, loop.condition_shape, truths)});

  std::vector<CollectedRows> collected(loop.collected.size());
  for (std::int64_t iteration = loop.first; iteration < loop.limit; ++iteration) {
    check_iterations(iteration + 1);
    operands[0] = Tensor::of(DataType::int64, {}, std::vector{iteration});
    const std::vector<Tensor> outputs = body.run(operands, stop_, wanted);
    const RunStatistics own = body.statistics();
    loops_.dispatches += own.dispatches;
    loops_.submits += own.submits;
    loops_.activation_bytes = std::max(loops_.activation_bytes, own.activation_bytes);
    loops_.live_bytes = std::max(loops_.live_bytes, own.live_bytes);
    add_seconds(loops_.device_seconds, own.device_seconds);
    for (std::size_t index = 0; index < collected.size(); ++index) {
      if (loop.collected[index]) collected[index].add(outputs[first_collected + index]);
    }
    if (loop.conditional && integers_of(outputs[0])[0] == 0) break;
  }

  std::vector<Tensor> results;
  results.reserve(loop.states + collected.size());
  for (std::size_t index = 0; index < loop.states; ++index) results.push_back(body.state().read(index));
  for (CollectedRows& rows : collected) results.push_back(std::move(rows).stacked());
  return results;
}

}  // namespace hekla
