#include "hosts/onnxruntime/options.hpp"

#include <algorithm>
#include <charconv>
#include <regex>

#include "hekla/error.hpp"
#include "hosts/onnxruntime/translation.hpp"

namespace hekla::ort {
namespace {

// A session searches as much of a name: std::regex recurses for each character, and could overflow the stack.
constexpr std::size_t most_searched = 1024;

Precision precision_named(const std::string& name) {
  if (name == "model") return Precision::model;
  if (name == "fp32") return Precision::fp32;
  if (name == "fp16") return Precision::fp16;
  throw Error("the option `precision` must be model, fp32 or fp16, not " + name);
}

std::uint64_t bytes_in(const std::string& text) {
  std::uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), std::to_address(text.end()), bytes);
  if (error != std::errc() || end != std::to_address(text.end()) || bytes == 0)
    throw Error("the option `memory_limit` must be a number of bytes above zero, not " + text);
  return bytes;
}

std::regex expression_of(const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    throw Error("the option `keep_fp32` is not a regular expression: " + pattern);
  }
}

bool is_found(const std::regex& expression, const Ort::ConstGraph& graph) {
  return std::ranges::any_of(graph.GetNodes(), [&](const Ort::ConstNode& node) {
    std::string name = node.GetName();
    for (const std::string& output : names_of(node.GetOutputs())) name = name.empty() ? output : name;
    return std::regex_search(name.substr(0, most_searched), expression) ||
           std::ranges::any_of(node.GetSubgraphs(),
                               [&](const auto& held) { return is_found(expression, held.sub_graph); });
  });
}

}  // namespace

SessionOptions options_of(const OrtSessionOptions* given) {
  constexpr std::string_view prefix = "ep.heklaexecutionprovider.";
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(given, &entries));
  SessionOptions options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key == "ep.context_enable" && value == "1") {
      throw Error("`ep.context_enable` is not supported: Hekla keeps its compiled kernels in its own cache");
    }
    if (!key.starts_with(prefix)) continue;
    const std::string name = key.substr(prefix.size());
    if (name == "precision") {
      options.precision = precision_named(value);
    } else if (name == "keep_fp32") {
      expression_of(value);
      if (!value.empty()) options.keep_fp32 = {value};
    } else if (name == "memory_limit") {
      options.memory_limit = bytes_in(value);
    } else {
      throw Error("there is no option `" + name +
                  "`; Hekla's provider has `precision`, `keep_fp32` and `memory_limit`");
    }
  }
  return options;
}

bool names_a_node(std::span<const std::string> patterns, const Ort::ConstGraph& graph) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return is_found(expression_of(pattern), graph); });
}

}  // namespace hekla::ort
