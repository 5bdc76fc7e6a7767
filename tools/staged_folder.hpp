#pragma once

#include <filesystem>
#include <functional>
#include <vector>

namespace hekla::tools {

/// Files that enter a folder together or not at all. Without `commit` nothing remains, not even the folders that had
/// to be made for them.
class StagedFolder {
 public:
  explicit StagedFolder(std::filesystem::path folder);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  StagedFolder(StagedFolder&&) = delete;
  StagedFolder& operator=(StagedFolder&&) = delete;
  ~StagedFolder();

  /// Has `write` make, at the path that it is given, the file that `commit` will put into the folder as `name`.
  void stage(const std::filesystem::path& name, const std::function<void(const std::filesystem::path&)>& write);

  void commit();

 private:
  void discard() noexcept;

  std::filesystem::path folder_;
  std::filesystem::path staging_;
  std::vector<std::filesystem::path> made_;  ///< Outermost first.
  std::vector<std::filesystem::path> names_;
};

}  // namespace hekla::tools
