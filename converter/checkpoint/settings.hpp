#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>

#include "backend/graph/refusals.hpp"

namespace hekla::checkpoint {

using Json = nlohmann::json;

/// Throws unless the bytes are a JSON object.
Json parse_object(std::span<const std::byte> text);

/// A JSON object's members whose keys have some prefix. A null counts as absent, and a wrong type throws. It notes
/// which keys have been asked for.
class Settings {
 public:
  /// `object` must outlive this.
  explicit Settings(const Json& object, std::string prefix = "") : object_(&object), prefix_(std::move(prefix)) {}

  /// Null if it is absent.
  const Json* find(std::string_view key);
  /// Without a default, these throw if it is absent. A size is from 1 to 2²⁴, so that two can be multiplied.
  std::int64_t size(std::string_view key, std::optional<std::int64_t> otherwise = {});
  /// A size or 0, and 0 if it is absent.
  std::int64_t count(std::string_view key);
  double positive(std::string_view key, std::optional<double> otherwise = {});
  bool flag(std::string_view key, bool otherwise);
  std::string text(std::string_view key, std::optional<std::string> otherwise = {});
  /// A list, or one value as a list of one. Empty if it is absent.
  std::vector<double> numbers(std::string_view key);
  std::vector<std::string> texts(std::string_view key);
  /// An object's members. None if it is absent.
  Settings within(std::string_view key);

  /// For settings of which any could change the result.
  void refuse_unread(Refusals& refusals) const;

 private:
  [[noreturn]] void fail_for(std::string_view key, std::string_view wanted) const;
  template <class T, class Fits>
  T get(std::string_view key, std::optional<T> otherwise, std::string_view wanted, const Fits& fits);
  template <class T>
  std::vector<T> list(std::string_view key, std::string_view wanted, bool (Json::*fits)() const noexcept);

  const Json* object_;
  std::string prefix_;
  std::set<std::string> asked_;
};

}  // namespace hekla::checkpoint
