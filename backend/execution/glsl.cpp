#include "backend/execution/glsl.hpp"

#include <algorithm>
#include <bit>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

std::string glsl_offset(const std::string& coordinate, std::span<const Run> runs, Parameters& parameters) {
  std::string text;
  Size inner = 1;
  for (std::size_t run = runs.size(); run-- > 0; inner *= runs[run].size) {
    if (runs[run].stride == 0) continue;
    text.append(" + ").append(coordinate);
    if (inner != 1) text.append(" / ").append(parameters.add(inner));
    if (run != 0) text.append(" % ").append(parameters.add(runs[run].size));
    if (runs[run].stride != 1) text.append(" * ").append(parameters.add(runs[run].stride));
  }
  return text;
}

std::string glsl_literal(const Term& term, Parameters& parameters) {
  if (term.type == DataType::float64) {
    const auto bits = std::bit_cast<std::int64_t>(term.real);
    const std::string low = parameters.add(bits);
    return formatted("decode_float64(uvec2({}, {}))", low, parameters.add(bits >> 32));
  }
  if (is_float(term.type)) return parameters.add_real(term.real);
  std::string low = parameters.add(term.integer);
  if (bits_of(term.type) < 64) return low;
  if (!term.integer.is_fixed() && term.integer >= INT32_MIN && term.integer <= INT32_MAX) return "int(" + low + ")";
  return formatted("decode_uint64(uvec2({}, {}))", low, parameters.add(std::int64_t{term.integer} >> 32));
}

/// What `as_T` makes the result of a cast from.
std::string glsl_cast(std::string x, DataType from, DataType to) {
  if (from == DataType::float64) x = formatted("from_float64({})", x);
  if (to == DataType::float64) return formatted("to_float64({})", x);
  if (!is_float(from) || is_float(to) || to == DataType::boolean) return x;
  return formatted("truncated_{}({})", name_of(bits_of(to) < 32 ? DataType::int32 : to), x);
}

/// The prefix of a cheaper form of a term's function, where those that read the term cannot tell the two apart. Both
/// forms serve GELU: `offset_` for an erf or tanh that is only added to a literal, and `rough_` for the division before
/// an erf. See shaders/functions.glsl.
std::string_view cheaper_form(const Expression& expression, std::size_t index) {
  const std::vector<Term>& terms = expression.terms;
  const Term& term = terms[index];
  if (!is_float(term.type) || term.type == DataType::float64 || index + 1 == terms.size()) return {};
  const auto all_readers = [&](const auto& is_such) {
    return std::ranges::all_of(
        terms, [&](const Term& reader) { return std::ranges::count(reader.arguments, index) == 0 || is_such(reader); });
  };
  const auto is_near_one = [&](std::size_t other) {
    return terms[other].function == Function::literal && terms[other].real >= 1 && terms[other].real < 16;
  };
  const auto offsets = [&](const Term& reader) {
    return reader.function == Function::add && std::ranges::any_of(reader.arguments, is_near_one);
  };
  if ((term.function == Function::erf || term.function == Function::tanh) && all_readers(offsets)) return "offset_";
  const bool rough = term.function == Function::div && is_near_one(term.arguments[1]) &&
                     all_readers([](const Term& reader) { return reader.function == Function::erf; });
  return rough ? "rough_" : "";
}

std::string glsl_term(const Expression& expression, std::size_t index, Parameters& parameters) {
  const Term& term = expression.terms[index];
  if (term.function == Function::result) return "result";
  if (term.function == Function::operand) return "x" + std::to_string(term.operand);
  if (term.function == Function::literal) return glsl_literal(term, parameters);
  std::string arguments;
  for (const std::size_t argument : term.arguments) {
    arguments.append(arguments.empty() ? "t" : ", t").append(std::to_string(argument));
  }
  if (term.function == Function::cast) return glsl_cast(arguments, expression.terms[term.arguments[0]].type, term.type);
  if (term.function == Function::quantize) {
    const auto [lowest, highest] = code_range(term.type);
    arguments += formatted(", {}, {}", lowest, highest);
  }
  return std::string("apply_")
      .append(cheaper_form(expression, index))
      .append(name_of(term.function))
      .append("(")
      .append(arguments)
      .append(")");
}

}  // namespace

std::string Parameters::add(Size value) {
  const std::size_t index = words_.size();
  words_.push_back(static_cast<std::uint32_t>(value.present()));
  if (!value.is_fixed()) open_.emplace_back(index, value);
  // Short enough for a string to hold without allocating.
  return "given[" + std::to_string(index / 4) + "]." + "xyzw"[index % 4];
}

std::string Parameters::add_real(double value) {
  return "uintBitsToFloat(" + add(std::bit_cast<std::uint32_t>(static_cast<float>(value))) + ")";
}

std::string_view glsl_type(DataType type) {
  if (is_float(type)) return type == DataType::float64 ? "Double" : "float";
  if (type == DataType::int64) return "int64_t";
  if (type == DataType::uint64) return "uint64_t";
  return type == DataType::uint32 ? "uint" : "int";
}

std::string glsl_index(const Value& x, const Sizes& extents, Parameters& parameters) {
  std::string text = parameters.add(x.offset);
  text.reserve(text.size() * 2 * (extents.size() + 1));
  if (const auto axes = runs_by_axis(x, extents)) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::string coordinate = "c" + std::to_string(axis);
      const Runs& runs = (*axes)[axis];
      // With no text for an axis that only repeats, the compiler reads a bias once for all rows.
      if (runs.size() == 1 && always_equal(runs[0].stride, 0)) continue;
      // An axis of size 1 gets the text of any other size, and so needs no pipeline of its own.
      if (axis + 1 < extents.size() && runs.size() <= 1) {
        text.append(" + ")
            .append(coordinate)
            .append(" * ")
            .append(parameters.add(runs.empty() ? Size(0) : runs[0].stride));
      } else {
        text += glsl_offset(coordinate, runs.empty() ? Runs{Run{.stride = 1}} : runs, parameters);
      }
    }
    return text;
  }
  std::string position = "c0";
  for (std::size_t axis = 1; axis < extents.size(); ++axis) {
    position = formatted("({} * {} + c{})", position, parameters.add(extents[axis]), axis);
  }
  return text + glsl_offset(position, runs_of(x), parameters);
}

std::string glsl_function(std::string_view name, const Expression& expression, DataType result,
                          Parameters& parameters) {
  const DataType type = expression.terms.empty() ? result : expression.terms.back().type;
  std::string text = formatted("{} {}({} result", glsl_type(type), name, glsl_type(result));
  for (std::size_t index = 0; index < expression.operands.size(); ++index) {
    text += formatted(", {} x{}", glsl_type(expression.operands[index].type), index);
  }
  text += ") {\n";
  std::string last = "result";
  for (std::size_t index = 0; index < expression.terms.size(); ++index) {
    const Term& term = expression.terms[index];
    // Narrow integers wrap at every step. Narrow floats are rounded only where the model asks for it.
    const bool narrowed = !is_float(term.type) || term.function == Function::cast;
    last = "t" + std::to_string(index);
    const std::string value = glsl_term(expression, index, parameters);
    if (term.type == DataType::float64) {
      text += formatted("  precise const Double {} = {};\n", last, value);
      continue;
    }
    text.append("  const ").append(glsl_type(term.type)).append(" ").append(last).append(" = as_");
    const DataType held = term.function == Function::quantize ? DataType::int32 : code_type(term.type);
    text.append(narrowed ? name_of(held) : "float32").append("(").append(value).append(");\n");
  }
  return text + formatted("  return {};\n}}\n", last);
}

}  // namespace hekla
