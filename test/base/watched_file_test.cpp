#include "backend/base/watched_file.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>
#include <random>

#include "backend/base/formatted.hpp"

namespace hekla::test {

TEST_CASE("a watched file tells whether its bytes have changed", "[files]") {
  namespace fs = std::filesystem;
  constexpr std::size_t size = 2 * WatchedFile::most_copied_bytes;
  const fs::path folder = fs::temp_directory_path() / formatted("hekla-{}", std::random_device{}());
  const fs::path path = folder / "weights.data";
  fs::create_directory(folder);
  std::ofstream(path) << std::string(size, 'a');
  const WatchedFile file(path);
  const auto overwrite = [](const fs::path& place) { std::fstream(place) << 'b'; };
  const auto check_refused = [&] {
    CHECK_THROWS_WITH(file.check(), Catch::Matchers::ContainsSubstring("weights.data\" was changed while in use"));
  };

  SECTION("cut short while it is read") {
    fs::resize_file(path, 10);
    CHECK(file.contents().bytes.back() == std::byte{0});
    check_refused();
  }
  SECTION("written with its old time") {
    const fs::file_time_type time = fs::last_write_time(path);
    overwrite(path);
    fs::last_write_time(path, time);
    check_refused();
    check_refused();
  }
  SECTION("written under another name") {
    fs::rename(path, folder / "moved");
    file.check();
    overwrite(folder / "moved");
    check_refused();
  }
  SECTION("protected, linked and replaced") {
    fs::permissions(path, fs::perms::owner_read);
    file.check();
    fs::create_hard_link(path, folder / "link");
    file.check();
    std::ofstream(folder / "newer") << "b";
    fs::rename(folder / "newer", path);
    file.check();
    CHECK(file.contents().bytes.size() == size);
    CHECK(file.contents().bytes.back() == std::byte{'a'});
  }
  fs::remove_all(folder);
}

}  // namespace hekla::test
