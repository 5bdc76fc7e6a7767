#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <set>
#include <test_paths.hpp>

#include "backend/base/formatted.hpp"
#include "backend/base/parallel.hpp"
#include "test/conformance/node_case.hpp"

namespace hekla::test {
namespace {

using Outcomes = std::map<std::string, Outcome>;

// In onnx 1.22. These are pinned so that no test drops out unseen.
constexpr std::size_t all_cases = 1882;
constexpr std::ptrdiff_t skipped_cases = 89;

std::vector<std::filesystem::path> case_folders() {
  const char* const given = std::getenv("HEKLA_NODE_TESTS");
  const std::filesystem::path root = given == nullptr ? installed_node_tests : given;
  INFO("set HEKLA_NODE_TESTS to the folder onnx/backend/test/data/node; looked in " << root);
  REQUIRE(std::filesystem::is_directory(root));
  std::vector<std::filesystem::path> folders;
  for (const char* const suite : {".", "../pytorch-converted", "../pytorch-operator"}) {
    for (const auto& entry : std::filesystem::directory_iterator(root / suite)) {
      if (std::filesystem::exists(entry.path() / "model.onnx")) folders.push_back(entry.path());
    }
  }
  CHECK(folders.size() == all_cases);
  return folders;
}

/// Prints the counts, and fails for each wrong result.
Outcomes run_all_cases(Limits limits = Limits::device) {
  const std::vector<std::filesystem::path> folders = case_folders();
  const Device device = Device::open({}, {.limits = limits});
  std::vector<Outcome> results(folders.size());
  for_each_in_parallel(folders.size(),
                       [&](std::size_t index) { results[index] = run_node_case(folders[index], device); });
  const auto count = [&](Verdict verdict) { return std::ranges::count(results, verdict, &Outcome::verdict); };
  std::cout << formatted(
      "Node tests on {}{}: {} passed, {} only in fp32, {} refused, {} wrong; {} of other types skipped\n",
      device.info().name, limits == Limits::minimum ? " under minimum limits" : "", count(Verdict::passed),
      count(Verdict::narrowed), count(Verdict::refused), count(Verdict::wrong), count(Verdict::skipped));
  CHECK(count(Verdict::skipped) == skipped_cases);
  Outcomes outcomes;
  for (std::size_t index = 0; index < folders.size(); ++index)
    outcomes[folders[index].filename().string()] = results[index];
  REQUIRE(outcomes.size() == folders.size());
  for (const auto& [name, outcome] : outcomes) {
    if (outcome.verdict == Verdict::wrong) FAIL_CHECK(name << " is wrong: " << outcome.reason);
  }
  return outcomes;
}

void check_against_list(Limits limits) {
  std::ifstream list(refused_node_tests);
  REQUIRE(list.is_open());
  std::set<std::string> listed(std::istream_iterator<std::string>(list), {});
  for (const auto& [name, outcome] : run_all_cases(limits)) {
    if (outcome.verdict != Verdict::refused) continue;
    if (listed.erase(name) == 0) FAIL_CHECK(name << " is refused: " << outcome.reason);
  }
  for (const std::string& name : listed) FAIL_CHECK(name << " is not refused; take it off " << refused_node_tests);
}

TEST_CASE("ONNX's node tests pass, except for the listed refusals", "[conformance]") {
  check_against_list(Limits::device);
}

// The soak runs this one.
TEST_CASE("Under minimum limits the same node tests pass", "[.][minimum]") { check_against_list(Limits::minimum); }

TEST_CASE("Write the list of refused node tests", "[.][record]") {
  const Outcomes outcomes = run_all_cases();
  std::ofstream list(refused_node_tests);
  for (const auto& [name, outcome] : outcomes) {
    if (outcome.verdict != Verdict::refused) continue;
    list << name << '\n';
    std::cout << name << ": " << outcome.reason << '\n';
  }
  REQUIRE(list.flush());
}

}  // namespace
}  // namespace hekla::test
