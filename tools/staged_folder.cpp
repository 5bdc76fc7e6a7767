#include "tools/staged_folder.hpp"

#include <random>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"

namespace hekla::tools {

namespace fs = std::filesystem;

StagedFolder::StagedFolder(fs::path folder)
    : folder_(folder.empty() ? "." : std::move(folder)),
      staging_(folder_ / formatted(".hekla-{:08x}.part", std::random_device{}())) {
  fs::path step;
  for (const fs::path& part : staging_) {
    step /= part;
    std::error_code error;
    if (fs::is_directory(step, error)) continue;
    if (fs::create_directory(step, error)) made_.push_back(step);
    if (!error) continue;
    discard();
    if (error == std::errc::file_exists) error = std::make_error_code(std::errc::not_a_directory);
    fail("cannot write into \"{}\": {}", utf8(folder_), error.message());
  }
}

StagedFolder::~StagedFolder() { discard(); }

void StagedFolder::discard() noexcept {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  // A folder that has received files is not empty, and so stays.
  for (const fs::path& made : made_ | std::views::reverse) fs::remove(made, ignored);
}

void StagedFolder::stage(const fs::path& name, const std::function<void(const fs::path&)>& write) {
  // Found only by `commit`, this would leave some of the files replaced.
  std::error_code ignored;
  if (fs::is_directory(folder_ / name, ignored)) fail("cannot write \"{}\": it is a folder", utf8(folder_ / name));
  try {
    write(staging_ / names_.emplace_back(name));
  } catch (const Error& error) {
    // The message should name the file that was asked for.
    std::string message = error.what();
    const std::string detour = utf8(staging_.filename() / "");
    if (const std::size_t at = message.find(detour); at != std::string::npos) message.erase(at, detour.size());
    throw Error(message);
  }
}

void StagedFolder::commit() {
  for (const fs::path& name : names_) {
    std::error_code error;
    fs::rename(staging_ / name, folder_ / name, error);
    if (error) fail("cannot write \"{}\": {}", utf8(folder_ / name), error.message());
  }
}

}  // namespace hekla::tools
