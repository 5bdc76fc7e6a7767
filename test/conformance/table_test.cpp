#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <iterator>
#include <map>
#include <test_paths.hpp>

#include "backend/base/formatted.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

constexpr std::string_view table_head = "| Domain | Opsets | Operators |\n| --- | --- | --- |\n";

std::string stored_page() {
  std::ifstream page(operators_page);
  REQUIRE(page.is_open());
  return {std::istreambuf_iterator(page), {}};
}

/// The page, with the table at its end made from the registry.
std::string current_page() {
  std::map<std::string, std::string> rows;
  for (const auto& [key, entry] : registry().operators()) {
    const std::string domain = key.first.empty() ? "ai.onnx" : key.first;
    std::string& names = rows[formatted("| {} | {} to {} |", domain, entry.first_version, entry.last_version)];
    names += (names.empty() ? " " : ", ") + key.second;
  }
  std::string page = stored_page();
  page = page.substr(0, page.find(table_head)).append(table_head);
  for (const auto& [start, names] : rows) page.append(start).append(names).append(" |\n");
  return page;
}

}  // namespace

TEST_CASE("the manual lists the registry's operators", "[docs]") { CHECK(stored_page() == current_page()); }

TEST_CASE("Write the table of operators", "[.][record]") {
  const std::string page = current_page();
  REQUIRE(std::ofstream(operators_page) << page << std::flush);
}

}  // namespace hekla::test
