#include "backend/execution/shader_parts.hpp"

#include <array>

#include "backend/base/formatted.hpp"
#include "backend/execution/glsl.hpp"
#include "backend/execution/shader_library.hpp"

namespace hekla {
namespace {

std::string replace_all(std::string_view text, std::string_view token, std::string_view replacement) {
  std::string result;
  for (std::size_t found = text.find(token); found != std::string_view::npos; found = text.find(token)) {
    result.append(text.substr(0, found)).append(replacement);
    text.remove_prefix(found + token.size());
  }
  return result.append(text);
}

/// `pattern` for each number below `count`, which takes the place of its "#".
std::string repeat(std::size_t count, std::string_view pattern, std::string_view separator) {
  std::string text;
  for (std::size_t index = 0; index < count; ++index) {
    text.append(index == 0 ? "" : separator).append(replace_all(pattern, "#", std::to_string(index)));
  }
  return text;
}

/// A file in which OPERAND stands for a part's name, after the macros that it expects.
class Instance {
 public:
  explicit Instance(const PartSignature& signature) : name_(signature.name) {
    define("TYPE", glsl_type(signature.type));
    define("LANES", signature.lanes);
    define("COORDINATES", repeat(signature.coordinates, "uint c#", ", "));
    define("ARGUMENTS", repeat(signature.coordinates, "c#", ", "));
  }

  void define(std::string_view key, const auto& value) { text_ += formatted("#define {}_{} {}\n", name_, key, value); }
  void flag(std::string_view key, bool on) { define(key, on ? 1 : 0); }

  [[nodiscard]] std::string of(std::string_view file) const {
    return text_ + replace_all(shader_text(file), "OPERAND", name_);
  }

 private:
  std::string_view name_;
  std::string text_;
};

std::string glsl_of_part(const AccessPart& part) {
  Instance instance(part.signature);
  const std::string_view format = part.saturate ? "saturated" : name_of(code_type(part.storage));
  instance.define("BINDING", part.binding);
  instance.define("EACH_PAGE(DO)", repeat(part.pages, "DO(#)", " "));
  instance.define("PAGE_UNITS", formatted("{}u", part.page_units));
  instance.define("UNIT", formatted("Unit{}", part.unit_bits));
  instance.define("UNIT_BITS", part.unit_bits);
  instance.define("BITS", bits_of(part.storage));
  instance.define(part.written ? "ENCODE" : "DECODE", formatted("{}_{}", part.written ? "encode" : "decode", format));
  instance.flag("VECTORIZED", part.vectorized);
  instance.flag("UNIFORM", part.uniform);
  instance.flag("HALVES", part.vectorized && part.unit_bits == 128 && part.storage == DataType::float16);
  instance.flag("HALF_PAIRS", part.vectorized && part.storage == DataType::float16);
  instance.define("INDEX", part.index);
  return instance.of(part.written ? "store.glsl" : "load.glsl");
}

std::string glsl_of_part(const ImagePart& part) {
  Instance instance(part.signature);
  instance.define("BINDING", part.binding);
  instance.define("BITS", part.halves ? 16 : 32);
  instance.define("SIZES", part.sizes);
  instance.flag("WHOLE_TEXELS", part.whole_texels);
  instance.flag("HALVES", part.halves && part.contiguous && part.signature.lanes == 8);
  instance.define("INDEX", part.index);
  return instance.of(part.written ? "store_image.glsl" : "load_image.glsl");
}

std::string glsl_of_part(const ExpressionPart& part) {
  Instance instance(part.signature);
  instance.define("RESULT", glsl_type(part.result));
  instance.define("EACH_EXTRA(DO)", repeat(part.operands, "DO(" + part.signature.name + "#)", " "));
  return part.function + instance.of("expression.glsl");
}

std::string glsl_of_part(const BlocksPart& part) {
  const WeightFormat& format = *part.format;
  Instance instance(part.signature);
  const auto define_field = [&](const std::string& key, const std::optional<WeightFormat::Field>& field) {
    if (!field) return;
    instance.define(key + "_START", field->start);
    instance.define(key + "_BITS", bits_of(field->type));
    instance.define(key + "_DECODE", formatted("decode_{}", name_of(field->type)));
  };
  define_field("CODES", format.codes);
  define_field("SCALES", format.scales);
  define_field("ZERO_POINTS", format.zero_points);
  instance.define("BLOCK_SIZE", formatted("{}u", format.block_size));
  instance.define("BLOCK_BYTES", formatted("{}u", format.block_bytes));
  instance.define("GROUP_SIZE", formatted("{}u", format.group_size));
  instance.define("RUN", part.run);
  instance.define("ROUND", formatted("as_{}", name_of(part.signature.type)));
  instance.flag("HALVES", false);
  instance.define("INDEX", part.index);
  const std::string_view decoder = part.in_spans ? format.spans()->shader : format.decoder->shader;
  return instance.of(part.in_spans ? "load_spans.glsl" : "load_blocks.glsl") +
         replace_all(shader_text(decoder), "OPERAND", part.signature.name);
}

// Every dispatch of every plan gets a key, so numbers go in as bytes.
void add_numbers(std::string& key, auto... numbers) {
  const std::array words{static_cast<std::uint32_t>(numbers)...};
  key.append(reinterpret_cast<const char*>(words.data()), sizeof words);
}

void add_key(std::string& key, const AccessPart& part) {
  add_numbers(key, part.written, part.binding, part.pages, part.page_units, part.unit_bits, part.storage, part.saturate,
              part.vectorized, part.uniform);
  key += part.index;
}
void add_key(std::string& key, const ImagePart& part) {
  add_numbers(key, part.written, part.binding, part.halves, part.whole_texels, part.contiguous);
  key.append(part.sizes).append(" ").append(part.index);
}
void add_key(std::string& key, const ExpressionPart& part) { key += part.function; }
void add_key(std::string& key, const BlocksPart& part) {
  add_numbers(key, part.signature.type, part.run, part.in_spans);
  key.append(part.format->describe()).append(part.index);
}

}  // namespace

std::string key_of(const std::vector<ShaderPart>& parts) {
  std::string key;
  key.reserve(4096);
  const auto add = [&](const auto& part) {
    const auto& [name, type, coordinates, lanes] = part.signature;
    key.append("\n").append(name).append(" ").append(glsl_type(type));
    add_numbers(key, coordinates, lanes);
    add_key(key, part);
  };
  for (const ShaderPart& part : parts) {
    add_numbers(key, part.index());
    std::visit(add, part);
  }
  return key;
}

std::string glsl_of(const std::vector<ShaderPart>& parts) {
  std::string text;
  for (const ShaderPart& part : parts) text += std::visit([](const auto& kind) { return glsl_of_part(kind); }, part);
  return text;
}

}  // namespace hekla
