#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "backend/base/watched_file.hpp"

namespace hekla {

/// The files in which a model keeps weights. Each is mapped once. A model without a path has none.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// `size` bytes from `offset` in the file at `location`. Throws if that lies outside the model's folder.
  MappedFile read(const std::string& location, std::uint64_t offset, std::size_t size);
  /// Those that have been read from.
  [[nodiscard]] std::vector<std::shared_ptr<const WatchedFile>> files() const;

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::string, std::shared_ptr<const WatchedFile>> files_;
};

}  // namespace hekla
