// Only the public API, because `./dev soak` builds this file alone under ThreadSanitizer.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <numeric>
#include <thread>

#include "hekla/hekla.hpp"

namespace hekla::test {
namespace {

constexpr int thread_count = 8;
constexpr std::int64_t width = 64;

/// Each output is the sum of its row.
Model row_sums() {
  return Model::from_graph(
      {.inputs = {{.name = "x"}},
       .outputs = {{.name = "y"}},
       .initializers = {{"w", Tensor::of(DataType::float32, {width, width}, std::vector(width * width, 1.0F))}},
       .nodes = {{.op = "MatMul", .version = 18, .inputs = {"x", "w"}, .outputs = {"y"}}}});
}

Tensors rows_of(float value, std::int64_t rows) {
  return {{"x", Tensor::of(DataType::float32, {rows, width}, std::vector(rows * width, value))}};
}

bool is_right(const Tensors& outputs, float value, std::int64_t rows) {
  return std::ranges::count(outputs.at("y").values<float>(), value * width) == rows * width;
}

/// The right results among the runs that each thread makes, with shapes and values of its own.
int count_right(const std::function<Session&(int thread)>& session_of) {
  std::vector<std::future<int>> threads(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads[thread] = std::async(std::launch::async, [&, thread] {
      Session& session = session_of(thread);
      int right = 0;
      for (int run = 0; run < 20; ++run) {
        const auto value = static_cast<float>(100 * thread + run);
        // The larger outputs are lent, and so are given back while other threads run.
        const std::int64_t rows = 1 + (thread + run) % 3 * 70;
        const Tensors outputs =
            run % 2 == 0 ? session.run(rows_of(value, rows)) : session.start(rows_of(value, rows)).get();
        right += is_right(outputs, value, rows) && session.statistics().plans > 0 ? 1 : 0;
      }
      return right;
    });
  }
  return std::transform_reduce(threads.begin(), threads.end(), 0, std::plus(), std::mem_fn(&std::future<int>::get));
}

}  // namespace

TEST_CASE("eight threads share a device, with a session each", "[session][threads]") {
  const Model model = row_sums();
  const Device device = Device::open();
  std::vector<std::optional<Session>> sessions(thread_count);
  CHECK(count_right([&](int thread) -> Session& {
          if (thread == 0) device.drop_caches();
          return sessions[thread].emplace(model, device);
        }) == 20 * thread_count);
}

TEST_CASE("eight threads share a session", "[session][threads]") {
  Session session(row_sums(), Device::open());
  CHECK(count_right([&](int /*thread*/) -> Session& { return session; }) == 20 * thread_count);
}

TEST_CASE("objects may be destroyed in any order, and on any thread", "[session][threads]") {
  for (std::array order{0, 1, 2, 3}; const int first : {0, 1, 2, 3}) {
    std::optional model = row_sums();
    std::optional device = Device::open();
    std::optional<Session> session(std::in_place, *model, *device);
    std::optional held = std::pair(session->run(rows_of(1, 100)), session->allocate(DataType::float32, {9}));
    std::future<Tensors> started = session->start(rows_of(2, 100));
    const std::array<std::function<void()>, 4> ends{[&] { model.reset(); }, [&] { device.reset(); },
                                                    [&] { session.reset(); }, [&] { held.reset(); }};
    std::swap(order[0], *std::ranges::find(order, first));
    for (const int index : order) std::jthread(ends.at(index)).join();
    CHECK(is_right(started.get(), 2, 100));
  }
}

}  // namespace hekla::test
