#include "tools/operator_files.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/graph/types.hpp"
#include "tools/file_kinds.hpp"
#include "tools/written_rule.hpp"

namespace hekla::tools {
namespace {

void check_keys(const nlohmann::json& object, const std::set<std::string>& known) {
  for (const auto& [key, value] : object.get_ref<const nlohmann::json::object_t&>()) {
    if (!known.contains(key)) fail("the key \"{}\" is unknown", key);
  }
}

std::string formula_of(const nlohmann::json& json) { return json.is_number() ? json.dump() : json.get<std::string>(); }

std::vector<std::string> formulas_of(const nlohmann::json& list) {
  std::vector<std::string> formulas;
  std::ranges::transform(list.get_ref<const nlohmann::json::array_t&>(), std::back_inserter(formulas), formula_of);
  return formulas;
}

DataType type_named(const std::string& name) {
  for (std::int64_t number = 0; number <= static_cast<std::int64_t>(DataType::int4); ++number) {
    if (const std::optional<DataType> type = data_type_of(number); type && name_of(*type) == name) return *type;
  }
  fail("there is no type \"{}\"", name);
}

std::vector<WrittenRule::Form> forms_of(const nlohmann::json& list) {
  std::vector<WrittenRule::Form> forms;
  for (const nlohmann::json& form : list.get_ref<const nlohmann::json::array_t&>()) {
    check_keys(form, {"type", "shape"});
    forms.push_back({.type = type_named(form.value("type", "float32")), .shape = formulas_of(form.at("shape"))});
  }
  return forms;
}

Operator read_operator(const std::filesystem::path& path) try {
  const MappedFile file = map_file(path);
  const nlohmann::json json =
      nlohmann::json::parse(std::string_view(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()));
  check_keys(json, {"domain", "name", "kernel", "inputs", "attributes", "outputs", "threads", "parameters"});
  WrittenRule rule{.inputs = forms_of(json.at("inputs")),
                   .outputs = forms_of(json.at("outputs")),
                   .threads = formulas_of(json.at("threads"))};
  if (rule.threads.empty() || rule.threads.size() > 3) fail("\"threads\" must have from one to three formulas");
  for (const auto& [name, usual] : json.value("attributes", nlohmann::json::object_t())) {
    rule.attributes[name] = usual.is_null() ? std::nullopt : std::optional(usual.get<double>());
  }
  for (const auto& [name, formula] : json.value("parameters", nlohmann::json::object_t()))
    rule.parameters[name] = formula_of(formula);
  return {.domain = json.at("domain"),
          .name = json.at("name"),
          .shader = Shader::load(path.parent_path() / json.at("kernel").get<std::string>()),
          .rule = std::move(rule)};
} catch (const nlohmann::json::exception& error) {
  // After the library's own name for the error.
  const std::string_view message = error.what();
  fail("{}", message.substr(message.find(' ') + 1));
}

}  // namespace

std::vector<Operator> read_operators(const std::filesystem::path& folder) {
  std::error_code error;
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder, error), {});
  if (error) fail("cannot read the folder {}: {}", utf8(folder), error.message());
  std::vector<Operator> operators;
  for (const std::filesystem::path& path : paths) {
    if (!has_extension(path, ".json") || utf8(path.filename()).starts_with('.')) continue;
    operators.push_back(in_context(utf8(path), [&] { return read_operator(path); }));
  }
  if (operators.empty()) fail("{} has no .json file of an operator", utf8(folder));
  return operators;
}

}  // namespace hekla::tools
