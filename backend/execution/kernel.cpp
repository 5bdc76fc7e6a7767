#include "backend/execution/kernel.hpp"

#include <algorithm>
#include <limits>

#include "backend/base/fail.hpp"
#include "backend/execution/shader_library.hpp"

namespace hekla {
namespace {

// Kernels count elements in 32 bits.
constexpr std::int64_t most_elements = std::numeric_limits<std::int32_t>::max();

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

/// Whether `lanes` neighbouring elements always lie in one run with this stride.
bool lanes_have_stride(std::span<const Run> runs, std::int64_t lanes, std::int64_t stride) {
  return runs.empty() ? lanes == 1 : runs.back().size % lanes == 0 && runs.back().stride == stride;
}

/// Whether `lanes` neighbouring elements are always whole, aligned words of memory.
bool fills_words(const Value& x, std::span<const Run> runs, std::int64_t lanes, std::int64_t bits) {
  return lanes > 1 && lanes * bits >= 32 && lanes_have_stride(runs, lanes, 1) && x.offset % lanes == 0 &&
         std::ranges::all_of(runs.first(runs.size() - 1), [&](const Run& run) { return run.stride % lanes == 0; });
}

}  // namespace

std::int64_t lanes_for(std::int64_t extent, std::int64_t most) {
  std::int64_t lanes = 1;
  while (lanes * 2 <= most && extent % (lanes * 2) == 0) lanes *= 2;
  return lanes;
}

void Kernel::define(std::string_view name, std::string_view text) {
  defines_.append("#define ").append(name).append(" ").append(text).append("\n");
}

void Kernel::pass(std::string_view name, std::span<const std::int64_t> values, std::int64_t filler) {
  std::string components = repeat(3 - values.size(), std::to_string(filler), ", ");
  for (const std::int64_t value : values) components += (components.empty() ? "" : ", ") + parameters_.add(value);
  define(name, "ivec3(" + components + ")");
}

void Kernel::read(std::string_view name, const Value& x, const Shape& extents, std::int64_t lanes) {
  add_operand(name, x, extents, lanes, false);
}

void Kernel::write(std::string_view name, const Value& x, const Shape& extents, std::int64_t lanes) {
  add_operand(name, x, extents, lanes, true);
}

void Kernel::result(const Operation& operation, const Shape& extents, std::int64_t lanes) {
  const Expression& epilogue = operation.epilogue;
  DataType type = operation.outputs[0].type;
  for (const Term& term : epilogue.terms) {
    if (term.function == Function::result) type = term.type;
    note_type(term.type);
  }
  for (std::size_t index = 0; index < epilogue.operands.size(); ++index) {
    read(std::format("extra{}", index), epilogue.operands[index], extents, lanes);
  }
  write("target", operation.outputs[0], extents, lanes);
  define("RESULT_TYPE", glsl_type(type));
  define("EACH_EXTRA(DO)", repeat(epilogue.operands.size(), "DO(extra#)", " "));
  if (!epilogue.terms.empty()) functions_ += shader_text("functions.glsl");
  functions_ += glsl_epilogue(epilogue, type, parameters_) + shader_text("result.glsl");
}

void Kernel::use_subgroups() {
  subgroups_ = true;
  define("SUBGROUP_SIZE", capabilities_.subgroup_size);
}

std::size_t Kernel::bind(TensorId tensor) {
  const auto first =
      static_cast<std::size_t>(std::ranges::find(bindings_, tensor, &Binding::tensor) - bindings_.begin());
  if (first < bindings_.size()) return first;
  const std::uint64_t pages = divide_up(tensors_[tensor].padded_bytes(), page_bytes(capabilities_));
  for (std::uint32_t page = 0; page < pages; ++page) bindings_.push_back({.tensor = tensor, .page = page});
  return first;
}

void Kernel::note_type(DataType type) { int64_ = int64_ || type == DataType::int64 || type == DataType::uint64; }

void Kernel::add_operand(std::string_view name, const Value& x, const Shape& extents, std::int64_t lanes,
                         bool written) {
  const DeviceTensor& tensor = tensors_[x.tensor];
  if (std::max(x.count(), tensor.count) > most_elements) {
    fail("a tensor of shape {} has more than {} elements", to_string(x.shape), most_elements);
  }
  if (x.count() != element_count(extents)) fail("{} cannot be seen as {}", to_string(x.shape), to_string(extents));
  note_type(x.type);
  const std::size_t binding = bind(x.tensor);
  (written ? bindings_[binding].written : bindings_[binding].read) = true;

  const std::vector<Run> runs = runs_of(x);
  const auto bits = static_cast<std::int64_t>(size_of(tensor.storage)) * 8;
  traffic_ += static_cast<double>(std::min(unbroadcast(x).count(), tensor.count) * bits) / 8;
  const bool wide = fills_words(x, runs, lanes, bits);
  const bool narrow_store =
      written && ((bits == 8 && capabilities_.storage8) || (bits == 16 && capabilities_.storage16));
  std::int64_t unit_bits = narrow_store ? bits : std::max<std::int64_t>(bits, 32);
  if (wide) unit_bits = std::min<std::int64_t>(lanes * bits, 128);

  const auto trait = [&](std::string_view key, const auto& value) { define(std::format("{}_{}", name, key), value); };
  trait("BINDING", static_cast<std::int64_t>(binding));
  trait("EACH_PAGE(DO)", repeat(std::ranges::count(bindings_, x.tensor, &Binding::tensor), "DO(#)", " "));
  trait("PAGE_UNITS", std::format("{}u", page_bytes(capabilities_) * 8 / unit_bits));
  trait("UNIT", std::format("Unit{}", unit_bits));
  trait("UNIT_BITS", unit_bits);
  trait("BITS", bits);
  trait("TYPE", glsl_type(x.type));
  trait(written ? "ENCODE" : "DECODE",
        std::format("{}_{}", written ? "encode" : "decode", tensor.saturate ? "saturated" : name_of(tensor.storage)));
  trait("LANES", lanes);
  trait("WIDE", wide ? "1" : "0");
  trait("UNIFORM", lanes_have_stride(runs, lanes, 0) ? "1" : "0");
  trait("HALVES", wide && unit_bits == 128 && tensor.storage == DataType::float16 ? "1" : "0");
  trait("COORDINATES", repeat(extents.size(), "uint c#", ", "));
  trait("ARGUMENTS", repeat(extents.size(), "c#", ", "));
  trait("INDEX", glsl_index(x, extents, parameters_));
  functions_ += replace_all(shader_text(written ? "store.glsl" : "load.glsl"), "OPERAND", name);
}

Dispatch Kernel::finish(std::int64_t threads, std::int64_t workgroups) && {
  if (int64_ && !capabilities_.int64) fail("the device has no 64-bit integers (shaderInt64)");
  if (bindings_.size() > capabilities_.storage_buffers) {
    fail("its tensors take {} bindings, and the device has {}", bindings_.size(), capabilities_.storage_buffers);
  }
  define("THREADS", threads);
  pass("WORKGROUPS", workgroups);
  define_flag("INT64", int64_);
  define_flag("FLOAT16", capabilities_.float16);
  define_flag("STORAGE8", capabilities_.storage8);
  define_flag("STORAGE16", capabilities_.storage16);
  std::vector<std::uint32_t> words = parameters_.words();
  words.resize(round_up(words.size(), 4));
  const bool uniform = std::span(words).size_bytes() > capabilities_.push_constant_bytes;
  define("PARAMETER_VECTORS", std::ssize(words) / 4);
  define_flag("UNIFORM_PARAMETERS", uniform);

  const auto rows = static_cast<std::uint32_t>(divide_up<std::int64_t>(workgroups, capabilities_.workgroups));
  const auto columns = static_cast<std::uint32_t>(divide_up<std::int64_t>(workgroups, std::max(rows, 1U)));
  return {.shader = {.source = "#version 460\n#extension GL_GOOGLE_cpp_style_line_directive : require\n" + defines_ +
                               shader_text("prelude.glsl") + functions_ + shader_text(file_),
                     .storage_buffers = static_cast<std::uint32_t>(bindings_.size()),
                     .uniform_parameters = uniform,
                     .full_subgroups = subgroups_},
          .bindings = std::move(bindings_),
          .parameters = std::move(words),
          .workgroups = {columns, rows, 1},
          .arithmetic = arithmetic_,
          .traffic = traffic_};
}

}  // namespace hekla
