#include "tools/written_rule.hpp"

#include <muParser.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "backend/base/fail.hpp"
#include "backend/graph/types.hpp"

namespace hekla::tools {
namespace {

constexpr std::string_view ellipsis = "...";
// Doubles hold every integer up to here.
constexpr double greatest_size = 1LL << 53;

bool is_group(const std::string& axis) { return axis.ends_with(ellipsis); }

class RuleSymbols {
 public:
  RuleSymbols() {
    parser_.DefineFun("floor", +[](double x) { return std::floor(x); });
    parser_.DefineFun("ceil", +[](double x) { return std::ceil(x); });
  }

  void define(const std::string& name, double value) { parser_.DefineConst(name, value); }

  double value_of(const std::string& formula) {
    parser_.SetExpr(formula);
    return parser_.Eval();
  }

  std::int64_t size_from(const std::string& formula) {
    const double size = value_of(formula);
    if (size != std::floor(size) || size < 0 || size > greatest_size)
      fail("\"{}\" is {}, which is no size", formula, size);
    return static_cast<std::int64_t>(size);
  }

  Shape shape_of(std::span<const std::string> axes) {
    Shape shape;
    for (const std::string& axis : axes) {
      if (is_group(axis) && !groups_.contains(axis)) fail("no input has the axes \"{}\"", axis);
      std::ranges::copy(is_group(axis) ? groups_[axis] : Shape{size_from(axis)}, std::back_inserter(shape));
    }
    return shape;
  }

  /// Gives the new names among `axes` their sizes, and says whether the shape is then theirs.
  bool match(std::span<const std::string> axes, const Shape& shape) {
    std::span<const std::int64_t> rest = shape;
    for (std::size_t index = 0; index < axes.size(); ++index) {
      const std::string& axis = axes[index];
      const std::size_t after = axes.size() - index - 1;
      if (rest.size() < (is_group(axis) ? after : 1)) return false;
      const std::span sizes = rest.first(is_group(axis) ? rest.size() - after : 1);
      rest = rest.subspan(sizes.size());
      const std::string name = axis.substr(0, axis.size() - (is_group(axis) ? ellipsis.size() : 0));
      if (!is_new_name(name)) continue;
      define(name, static_cast<double>(element_count(sizes)));
      if (is_group(axis)) groups_[axis].assign(sizes.begin(), sizes.end());
    }
    return shape_of(axes) == shape;
  }

 private:
  [[nodiscard]] bool is_new_name(const std::string& text) const {
    return text.find_first_not_of(parser_.ValidNameChars()) == std::string::npos && !text.empty() &&
           std::isdigit(static_cast<unsigned char>(text[0])) == 0 && !parser_.GetConst().contains(text);
  }

  mu::Parser parser_;
  std::map<std::string, Shape> groups_;
};

void define_attributes(const WrittenRule& rule, const OperatorCall& call, RuleSymbols& symbols) {
  for (const auto& [name, usual] : rule.attributes) {
    const auto given = call.attributes.find(name);
    if (given == call.attributes.end() && !usual) fail("the attribute \"{}\" is missing", name);
    if (given != call.attributes.end() && given->second.size() != 1)
      fail("the attribute \"{}\" must be one number", name);
    symbols.define(name, given == call.attributes.end() ? *usual : given->second[0]);
  }
}

}  // namespace

Launch WrittenRule::operator()(const OperatorCall& call) const try {
  if (call.inputs.size() != inputs.size()) fail("it takes {} inputs, not {}", inputs.size(), call.inputs.size());
  RuleSymbols symbols;
  define_attributes(*this, call, symbols);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto& [type, shape] = call.inputs[index];
    if (type == inputs[index].type && symbols.match(inputs[index].shape, shape)) continue;
    std::string axes;
    for (const std::string& axis : inputs[index].shape) axes += (axes.empty() ? "" : ", ") + axis;
    fail("input {} is {} {}, but the operator takes {} [{}]", index, name_of(type), to_string(shape),
         name_of(inputs[index].type), axes);
  }
  Launch launch;
  for (const Form& form : outputs) launch.outputs.push_back({form.type, symbols.shape_of(form.shape)});
  for (std::size_t axis = 0; axis < threads.size(); ++axis) launch.threads.at(axis) = symbols.size_from(threads[axis]);
  for (const auto& [name, formula] : parameters) launch.parameters[name] = symbols.value_of(formula);
  return launch;
} catch (const mu::ParserError& error) {
  fail("cannot work out \"{}\": {}", error.GetExpr().substr(0, error.GetExpr().find_last_not_of(' ') + 1),
       error.GetMsg());
}

}  // namespace hekla::tools
