#include "backend/execution/shader_library.hpp"

#include <map>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

using Files = std::map<std::string_view, std::string_view>;

std::string expand(const Files& files, std::string_view name) {
  constexpr std::string_view directive = "#include \"";
  if (files.at(name).starts_with("#version")) return std::string(files.at(name));
  std::string text = formatted("#line 1 \"{}\"\n", name);
  int number = 0;
  for (const auto part : std::views::split(files.at(name), '\n')) {
    const std::string_view line(part.begin(), part.end());
    ++number;
    if (line.starts_with(directive)) {
      text += expand(files, line.substr(directive.size(), line.size() - directive.size() - 1));
      text += formatted("#line {} \"{}\"\n", number + 1, name);
    } else {
      text.append(line).append("\n");
    }
  }
  return text;
}

std::map<std::string_view, std::string> expand_all() {
  const Files files{
#include "shaders.inc"
  };
  std::map<std::string_view, std::string> texts;
  for (const std::string_view name : std::views::keys(files)) texts[name] = expand(files, name);
  return texts;
}

}  // namespace

const std::string& shader_text(std::string_view name) {
  static const auto texts = expand_all();
  const auto found = texts.find(name);
  if (found == texts.end()) fail("there is no shader \"{}\"", name);
  return found->second;
}

}  // namespace hekla
