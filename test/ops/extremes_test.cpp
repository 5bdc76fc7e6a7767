// Numbers from a model that would overflow a sum, a product or a cast while it is planned.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/execution/host_tensor.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();

void check_refused(std::string op, Attributes attributes, const std::vector<Input>& inputs, const std::string& cause) {
  CHECK_THAT(refusal(single_node(std::move(op), std::move(attributes), inputs)), ContainsSubstring(cause));
}

}  // namespace

TEST_CASE("a float outside the integers becomes the nearest of them", "[ops]") {
  CHECK(truncated(0x1p63) == most);
  CHECK(truncated(-1e30) == least);
  CHECK(truncated(std::numeric_limits<double>::quiet_NaN()) == 0);
  CHECK(truncated(-2.9) == -2);
}

TEST_CASE("extreme sizes are refused", "[ops]") {
  const std::int64_t extreme = GENERATE(most, least, most / 2);
  for (const std::string mode : {"constant", "edge"}) {
    check_refused("Pad", {{"mode", mode}}, {random({3}), list({extreme, extreme})}, "add or cut more than");
  }
  check_refused("OneHot", {}, {list({1}), list({extreme}), random({2})}, "the depth cannot be");
}

}  // namespace hekla::test
