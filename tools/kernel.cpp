#include <algorithm>
#include <charconv>
#include <iostream>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "tools/npy.hpp"
#include "tools/phrases.hpp"
#include "tools/staged_folder.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {
namespace {

/// Takes a number off the front of `text`, with the `separator` after it. Without one, it must be all of the text.
template <class Number>
bool take(std::string_view& text, Number& number, std::string_view separator) {
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || (separator.empty() ? !text.empty() : !text.starts_with(separator))) return false;
  text.remove_prefix(separator.size());
  return true;
}

void add_constant(const std::string& argument, Shader& shader) {
  std::string_view rest = argument;
  std::uint32_t id = 0;
  double value = 0;
  const bool has_id = take(rest, id, "=");
  if (rest == "true" || rest == "false") rest = rest == "true" ? "1" : "0";
  if (!has_id || !take(rest, value, "")) fail("--spec takes ID=VALUE, not \"{}\"", argument);
  if (!shader.constants.emplace(id, value).second) fail("specialization constant {} is given twice", id);
}

void add_binding(const std::string& argument, KernelCall& call) {
  std::string_view rest = argument;
  std::uint32_t set = 0;
  std::uint32_t binding = 0;
  if (!take(rest, set, ":") || !take(rest, binding, "="))
    fail("--bind takes SET:BINDING=FILE.npy, not \"{}\"", argument);
  if (!call.bindings.emplace(std::pair(set, binding), read_npy(rest)).second)
    fail("binding {}:{} is given twice", set, binding);
}

}  // namespace

void kernel(const KernelArguments& arguments) {
  Shader shader = Shader::load(arguments.shader);
  shader.entry = arguments.entry;
  for (const std::string& constant : arguments.constants) add_constant(constant, shader);
  KernelCall call{.filter = arguments.filter == "linear" ? Filter::linear : Filter::nearest};
  std::ranges::copy(arguments.groups, call.groups.begin());
  for (const std::string& binding : arguments.bindings) add_binding(binding, call);
  if (!arguments.push.empty()) call.push = read_npy(arguments.push);

  const Device device = Device::open(arguments.device, {.limits = arguments.limits});
  const KernelResult result = run_kernel(device, shader, call);
  StagedFolder folder(arguments.output);
  for (const auto& [place, tensor] : result.written) {
    folder.stage(formatted("{}_{}.npy", place.first, place.second),
                 [written = tensor](const std::filesystem::path& path) { write_npy(path, written); });
  }
  folder.commit();
  const auto milliseconds = [](double seconds) { return formatted("{:.3f} ms", seconds * 1000); };
  std::cout << formatted("{}: device {}, submit {}, wait {}\n", device_phrase(device.info()),
                         result.device_seconds ? milliseconds(*result.device_seconds) : "without timestamps",
                         milliseconds(result.submit_seconds), milliseconds(result.wait_seconds));
}

}  // namespace hekla::tools
