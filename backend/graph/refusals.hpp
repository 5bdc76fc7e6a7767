#pragma once

#include <map>
#include <string>
#include <vector>

namespace hekla {

/// The parts of a model that cannot run, grouped by reason, so that a user learns of them all at once.
class Refusals {
 public:
  /// `part` is as in `node "/conv1/Conv" (Conv)`.
  void add(const std::string& reason, std::string part) { parts_[reason].push_back(std::move(part)); }

  [[nodiscard]] bool empty() const { return parts_.empty(); }
  /// A line for each reason and each part, of which a long list gives the first and counts the rest.
  [[nodiscard]] std::string text() const;

 private:
  std::map<std::string, std::vector<std::string>> parts_;
};

}  // namespace hekla
