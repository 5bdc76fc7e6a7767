#include <catch2/catch_test_macros.hpp>

#include "test/ops/layers.hpp"

namespace hekla::test {
namespace {

Network convolution_of(const char* op, const Input& stored, const Shape& weights, const Attributes& attributes) {
  Network n;
  const std::string y = n.add(op, {channels_last(n, stored), n.add(weight(between(-0.5, 0.5, weights)))}, attributes);
  give_channels_last(n, n.add("Relu", {y}));
  return n;
}

bool is_direct(const Network& network) {
  check(network);
  const Plan plan = plan_of(network);
  return plan.encoding.dispatches.size() == 1 &&
         plan.encoding.dispatches[0].label.find("grouped strips") != std::string::npos;
}

std::string resized(Network& n, const std::string& x, double down, double across, const char* mode) {
  return n.add("Resize", {x, "", n.add(weight(values({4}, {1, 1, down, across})))}, {{"mode", mode}});
}

}  // namespace

TEST_CASE("narrow groups are convolved directly", "[ops]") {
  const Shape same{1, 1, 1, 1};
  CHECK(is_direct(convolution_of("Conv", random({2, 15, 19, 32}), {32, 4, 3, 3}, {{"group", 8}, {"pads", same}})));
  CHECK(is_direct(convolution_of("Conv", random({1, 6, 7, 16}), {16, 8, 3, 3},
                                 {{"group", 2}, {"pads", same}, {"strides", Shape{2, 2}}})));
  CHECK(is_direct(convolution_of("Conv", random({1, 5, 4, 12}), {8, 3, 1, 2}, {{"group", 4}})));
  CHECK(is_direct(convolution_of("Conv", random({1, 9, 11, 8}), {8, 1, 3, 3},
                                 {{"group", 8}, {"pads", Shape{4, 4, 4, 4}}, {"dilations", Shape{4, 4}}})));
}

TEST_CASE("an infinity stays in its group", "[ops]") {
  expect("Conv", {{"group", 2}}, {values({1, 4, 1}, {infinity, 1, 2, 3}), weight(values({2, 2, 1}, {1, 1, 1, 1}))},
         values({1, 2, 1}, {infinity, 5}));
}

TEST_CASE("a transposed convolution is a plain one for each phase", "[passes]") {
  const auto transposed = [](const Shape& taps, const Shape& strides, const Shape& pads) {
    return convolution_of("ConvTranspose", random({2, 4, 5, 8}), {8, 8, taps[0], taps[1]},
                          {{"strides", strides}, {"pads", pads}});
  };
  CHECK(checked_primitives(transposed({3, 4}, {2, 1}, {1, 0, 1, 2})) == Names(2, "convolution"));
  CHECK(checked_primitives(transposed({1, 3}, {1, 3}, {0, 4, 0, 0})) == Names(3, "convolution"));
  // One phase has no taps.
  CHECK(checked_primitives(transposed({1, 1}, {1, 2}, {0, 0, 0, 0})) == Names{"convolution"});
}

TEST_CASE("a convolution after nearest upsampling reads the small image", "[passes]") {
  Network n;
  const std::string large = resized(n, channels_last(n, random({1, 16, 17, 8})), 2, 2, "nearest");
  const std::string y = n.add("Conv", {large, n.add(weight(random({8, 8, 3, 3}))), n.add(weight(random({8})))},
                              {{"pads", Shape{1, 1, 1, 1}}});
  give_channels_last(n, n.add("Add", {y, channels_last(n, random({1, 32, 34, 8}))}));
  CHECK(checked_primitives(n) == Names(4, "convolution"));
  double arithmetic = 0;
  for (const Dispatch& dispatch : plan_of(n).encoding.dispatches) arithmetic += dispatch.arithmetic;
  CHECK(arithmetic == 2 * 32 * 34 * 8 * 8 * 4);
}

TEST_CASE("a pool over the whole image is a reduction", "[ops]") {
  CHECK(checked_primitives(single_node("AveragePool", {{"kernel_shape", Shape{7, 5}}}, {random({2, 3, 7, 5})})) ==
        Names{"reduce"});
}

TEST_CASE("linear and cubic resizing take one dispatch", "[ops]") {
  Network linear;
  resized(linear, channels_last(linear, random({2, 5, 7, 8})), 2, 1.5, "linear");
  CHECK(checked_primitives(linear) == Names{"resample"});
  Network cubic;
  resized(cubic, cubic.add(random({1, 3, 9, 6})), 0.6, 3, "cubic");
  CHECK(checked_primitives(cubic) == Names{"resample"});
}

}  // namespace hekla::test
