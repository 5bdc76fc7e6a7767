#include "test/bands.hpp"

#include <catch2/catch_test_macros.hpp>

#include "backend/plan/bands.hpp"
#include "backend/plan/lowering.hpp"
#include "backend/plan/precision.hpp"
#include "runtime/reference.hpp"

namespace hekla::test {

std::uint64_t least_in(const std::string& refusal) {
  constexpr std::string_view start = "the activations need at least ";
  INFO(refusal);
  REQUIRE(refusal.starts_with(start));
  return std::stoull(refusal.substr(start.size()));
}

std::size_t check_all_bandings(const Network& network) {
  const Graph graph = network.graph();
  Program program;
  for (const Tensor& input : network.inputs()) program.add_input(input.type(), input.shape());
  program.outputs = lower(graph, program.inputs, registry(), program);
  for (const Pass& pass : registry().passes()) pass(program, {.storage_buffers = 16});
  Work work{.live = program.live_operations()};
  work.tensors = choose_storage(program, work.live, Precision::model);
  for (std::size_t index = 0; const Tensor& input : network.inputs()) {
    program.slot(program.inputs[index++].tensor).data = input;
  }
  const std::vector<Tensor> wanted = program.evaluate(program.outputs);
  const std::vector<Tensor> unfused = run_reference(graph, registry(), network.inputs());
  check_close(wanted, unfused, 1e-5);

  std::size_t most_bands = 0;
  const ChainFinder finder(program, work, MemoryLimits::none);
  for (const std::uint64_t threshold : finder.thresholds()) {
    CAPTURE(threshold);
    Program copy = program;
    const Work banded = Banding(program, work, finder.cut(threshold), 0, MemoryLimits::none).add_to(copy);
    if (banded.bands == 0) continue;
    most_bands = std::max(most_bands, banded.bands);
    const std::vector<Tensor> got = copy.evaluate(copy.outputs);
    check_close(got, wanted, 1e-6);
  }
  return most_bands;
}

std::size_t check_in_least_memory(const Network& network, const Gpu& device) {
  const Graph graph = network.graph();
  std::string refusal;
  try {
    Context(graph, registry(), device, {.memory_limit = 1}).run(network.inputs());
  } catch (const Error& error) {
    CHECK(error.cause() == Cause::out_of_memory);
    refusal = error.what();
  }
  const std::uint64_t least = least_in(refusal);
  Context context(graph, registry(), device, {.memory_limit = least});
  const std::vector<Tensor> got = context.run(network.inputs());
  CHECK(context.statistics().activation_bytes <= least);
  const std::vector<Tensor> wanted = run_reference(graph, registry(), network.inputs());
  check_close(got, wanted, 1e-4);
  return context.plans().back()->bands;
}

}  // namespace hekla::test
