#include "converter/checkpoint/settings.hpp"

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla::checkpoint {
namespace {

constexpr double most_size = 1 << 24;

bool is_count(const Json& value) {
  return value.is_number_integer() && value.get<double>() >= 0 && value.get<double>() <= most_size;
}

}  // namespace

Json parse_object(std::span<const std::byte> text) {
  const std::string_view letters(reinterpret_cast<const char*>(text.data()), text.size());
  Json object = Json::parse(letters, nullptr, false);
  if (!object.is_object()) fail("its JSON is damaged, or is not an object");
  return object;
}

const Json* Settings::find(std::string_view key) {
  const auto found = object_->find(*asked_.insert(prefix_ + std::string(key)).first);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

void Settings::fail_for(std::string_view key, std::string_view wanted) const {
  fail("the setting \"{}{}\" must be {}", prefix_, key, wanted);
}

template <class T, class Fits>
T Settings::get(std::string_view key, std::optional<T> otherwise, std::string_view wanted, const Fits& fits) {
  const Json* const value = find(key);
  if (value == nullptr) {
    if (!otherwise) fail("the setting \"{}{}\" is missing", prefix_, key);
    return *std::move(otherwise);
  }
  if (!fits(*value)) fail_for(key, wanted);
  return value->get<T>();
}

template <class T>
std::vector<T> Settings::list(std::string_view key, std::string_view wanted, bool (Json::*fits)() const noexcept) {
  std::vector<T> values;
  // A value that is no array iterates as itself.
  if (const Json* const found = find(key)) {
    for (const Json& value : *found) {
      if (!(value.*fits)()) fail_for(key, wanted);
      values.push_back(value.get<T>());
    }
  }
  return values;
}

std::int64_t Settings::size(std::string_view key, std::optional<std::int64_t> otherwise) {
  const auto fits = [](const Json& value) { return is_count(value) && value != 0; };
  return get(key, otherwise, "one whole number from 1 to 16777216", fits);
}

std::int64_t Settings::count(std::string_view key) {
  return get<std::int64_t>(key, 0, "one whole number from 0 to 16777216", is_count);
}

double Settings::positive(std::string_view key, std::optional<double> otherwise) {
  const auto fits = [](const Json& value) { return value.is_number() && value > 0 && value.get<double>() < 1e30; };
  return get(key, otherwise, "a positive number", fits);
}

bool Settings::flag(std::string_view key, bool otherwise) {
  return get<bool>(key, otherwise, "true or false", [](const Json& value) { return value.is_boolean(); });
}

std::string Settings::text(std::string_view key, std::optional<std::string> otherwise) {
  return get(key, std::move(otherwise), "a string", [](const Json& value) { return value.is_string(); });
}

std::vector<double> Settings::numbers(std::string_view key) { return list<double>(key, "numbers", &Json::is_number); }

std::vector<std::string> Settings::texts(std::string_view key) {
  return list<std::string>(key, "strings", &Json::is_string);
}

Settings Settings::within(std::string_view key) {
  static const Json nothing = Json::object();
  const Json* const value = find(key);
  if (value != nullptr && !value->is_object()) fail_for(key, "an object");
  return Settings(value == nullptr ? nothing : *value);
}

void Settings::refuse_unread(Refusals& refusals) const {
  for (const auto& [key, value] : object_->items()) {
    if (key.starts_with(prefix_) && !asked_.contains(key) && !value.is_null())
      refusals.add("Hekla does not know the setting", formatted("\"{}\"", key));
  }
}

}  // namespace hekla::checkpoint
