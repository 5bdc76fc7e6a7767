#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Copies some of 12 channels into a tensor of `channels`, between two operators that keep both in images.
Network channel_blit(std::int64_t first, std::int64_t count, std::int64_t channels) {
  Network n;
  const Attributes window{{"kernel_shape", Shape{2, 2}}};
  const std::string x = n.add("MaxPool", {n.add(random({1, 12, 6, 8}))}, window);
  const Attributes box{
      {"shape", Shape{1, channels, 5, 7}}, {"size", Shape{1, count, 5, 7}}, {"source_start", Shape{0, first, 0, 0}}};
  n.add("MaxPool", {n.add("hekla.Blit", {x}, box)}, window);
  return n;
}

/// The dispatches between the two pools of a `channel_blit`, and how many of them are direct blits.
std::pair<std::int64_t, std::int64_t> copies_of(const Network& network) {
  check(network);
  const Plan plan = plan_of(network, {.capabilities = {.storage_buffers = 16}, .storage = Storage::image});
  const auto is_direct = [](const Dispatch& dispatch) { return dispatch.label.find("direct") != std::string::npos; };
  return {std::ssize(plan.encoding.dispatches) - 2, std::ranges::count_if(plan.encoding.dispatches, is_direct)};
}

}  // namespace

TEST_CASE("hekla.Raster copies regions in order, and leaves zeros elsewhere", "[ops]") {
  const Attributes regions{{"shape", Shape{2, 4}},
                           {"sizes", Shape{2, 2, 1, 2}},
                           {"sources", Shape{0, 1}},
                           {"source_offsets", Shape{0, 1}},
                           {"target_offsets", Shape{0, 5}},
                           {"source_strides", Shape{1, 2, 0, -1}},
                           {"target_strides", Shape{4, 1, 0, 1}}};
  using enum DataType;
  for (const DataType type : {int8, uint8, float16, int16, float32, int32, float64, int64}) {
    CAPTURE(name_of(type));
    expect("hekla.Raster", regions, {values({4}, {1, 2, 3, 4}, type), values({2}, {8, 9}, type)},
           values({2, 4}, {1, 3, 0, 0, 2, 9, 8, 0}, type));
  }
}

TEST_CASE("hekla.Blit copies a box, and hekla.Fill repeats a value", "[ops]") {
  expect("hekla.Blit",
         {{"shape", Shape{2, 3}}, {"size", Shape{1, 2}}, {"source_start", Shape{1, 0}}, {"target_start", Shape{0, 1}}},
         {values({2, 2}, {1, 2, 3, 4})}, values({2, 3}, {0, 3, 4, 0, 0, 0}));
  expect("hekla.Fill", {{"shape", Shape{3}}}, {values({}, {7}, DataType::int8)},
         values({3}, {7, 7, 7}, DataType::int8));
}

TEST_CASE("copies keep all bits of 8-byte elements", "[ops]") {
  for (const DataType type : {DataType::float64, DataType::int64}) {
    const Tensor x = Tensor::of<std::uint64_t>(type, {2}, {0x7FE1'2345'6789'ABCD, 0x0123'4567'89AB'CDEF});
    const Graph graph = single_node("hekla.Blit", {{"shape", Shape{3}}}, {{x}}).graph();
    const Tensor y = Context(graph, registry(), gpu(), {.storage = Storage::image}).run(std::array{x})[0];
    CHECK(std::ranges::equal(y.bytes().first(16), x.bytes()));
  }
}

TEST_CASE("whole groups of channels are a direct blit, and only gaps are filled", "[ops]") {
  using Counts = std::pair<std::int64_t, std::int64_t>;
  CHECK(copies_of(channel_blit(4, 8, 8)) == Counts{1, 1});
  CHECK(copies_of(channel_blit(3, 8, 8)) == Counts{1, 0});
  CHECK(copies_of(channel_blit(4, 4, 8)) == Counts{2, 1});
  // Part of a texel cannot be stored, so this goes through a buffer.
  CHECK(copies_of(channel_blit(4, 3, 8)) == Counts{3, 0});
}

TEST_CASE("regions that leave their tensors are refused", "[ops]") {
  const auto refusal_of = [](std::int64_t source_stride, std::int64_t target_stride) {
    const Attributes region{{"shape", Shape{4}},
                            {"sizes", Shape{3}},
                            {"target_offsets", Shape{0}},
                            {"source_strides", Shape{source_stride}},
                            {"target_strides", Shape{target_stride}}};
    return refusal(single_node("hekla.Raster", region, {random({4})}));
  };
  CHECK(refusal_of(1, 1).empty());
  CHECK_THAT(refusal_of(2, 1), ContainsSubstring("of its source"));
  CHECK_THAT(refusal_of(1, -1), ContainsSubstring("of its result"));
  CHECK_THAT(refusal_of(1, 0), ContainsSubstring("two elements"));
  CHECK_THAT(refusal(single_node("hekla.Blit", {{"shape", Shape{3}}}, {random({4})})),
             ContainsSubstring("has no 4 elements from 0 on"));
}

}  // namespace hekla::test
