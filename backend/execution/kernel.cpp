#include "backend/execution/kernel.hpp"

#include <algorithm>
#include <limits>

#include "backend/base/digest.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/shader_library.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

/// Whether `lanes` neighbouring elements always lie in one run with this stride.
bool lanes_have_stride(std::span<const Run> runs, std::int64_t lanes, std::int64_t stride) {
  return lanes > 1 && !runs.empty() && always_multiple(runs.back().size, lanes) && runs.back().stride == stride;
}

}  // namespace

bool fills_words(const Value& x, std::span<const Run> runs, std::int64_t lanes, std::int64_t bits) {
  return lanes * bits >= 32 && lanes_have_stride(runs, lanes, 1) && always_multiple(x.offset, lanes) &&
         std::ranges::all_of(runs.first(runs.size() - 1),
                             [&](const Run& run) { return always_multiple(run.stride, lanes); });
}

std::int64_t lanes_for(Size extent, std::int64_t most) {
  std::int64_t lanes = 1;
  while (lanes * 2 <= most && always_multiple(extent, lanes * 2)) lanes *= 2;
  return lanes;
}

void Kernel::define(std::string_view name, std::string_view text) {
  defines_.reserve(1024);
  defines_.append("#define ").append(name).append(" ").append(text).append("\n");
}

void Kernel::pass(std::string_view name, std::span<const std::int64_t> values, std::int64_t filler) {
  std::string components;
  for (std::size_t place = values.size(); place < 3; ++place) components += ", " + std::to_string(filler);
  for (const std::int64_t value : values) components += ", " + parameters_.add(value);
  define(name, "ivec3(" + components.substr(2) + ")");
}

void Kernel::read(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes) {
  add_operand(name, x, extents, lanes, false);
}

void Kernel::write(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes) {
  add_operand(name, x, extents, lanes, true);
}

void Kernel::apply(std::string_view name, const Expression& expression, DataType type, const Sizes& extents,
                   std::int64_t lanes) {
  DataType result = type;
  for (const Term& term : expression.terms) {
    if (term.function == Function::result) result = term.type;
    note_type(term.type);
  }
  for (std::size_t index = 0; index < expression.operands.size(); ++index) {
    read(std::string(name) + std::to_string(index), expression.operands[index], extents, lanes);
  }
  has_terms_ = has_terms_ || !expression.terms.empty();
  parts_.emplace_back(
      ExpressionPart{.signature = {std::string(name), type, extents.size(), lanes},
                     .result = result,
                     .operands = expression.operands.size(),
                     .function = glsl_function(std::string(name) + "_element", expression, result, parameters_)});
}

void Kernel::result(const Operation& operation, const Sizes& extents, std::int64_t lanes) {
  apply("epilogue", operation.epilogue, operation.outputs[0].type, extents, lanes);
  write("target", operation.outputs[0], extents, lanes);
  result_ = operation.outputs[0].tensor;
}

void Kernel::widen_range(TensorId range) {
  const std::size_t binding = declare(range, true);
  bindings_[binding].read = true;
  define("RANGE_BINDING", static_cast<std::int64_t>(binding));
  if (capabilities_.subgroup_arithmetic) define_flag("SUBGROUP_ARITHMETIC", true);
}

std::size_t Kernel::declared_count() const { return std::ranges::count_if(bindings_, &Binding::declared); }

bool Kernel::finds_result_range(std::int64_t threads) const {
  // Each subgroup ends with atomics on the same two words. Past a few waves they would hold the kernel up.
  constexpr std::int64_t most_threads_a_core = 4096;
  if (!result_ || !tensors_[*result_].range) return false;
  const auto is_overwritten = [&](const Binding& binding) { return binding.tensor == result_ && binding.read; };
  return threads <= capabilities_.compute_units * most_threads_a_core &&
         declared_count() < capabilities_.storage_buffers && std::ranges::none_of(bindings_, is_overwritten);
}

void Kernel::count_unread(const Value& x, std::int64_t elements) {
  traffic_ -= static_cast<double>(tensors_[x.tensor].bytes_up_to(elements));
}

void Kernel::use_subgroups() {
  subgroups_ = true;
  define("SUBGROUP_SIZE", capabilities_.subgroup_size);
}

void Kernel::follow(const Value& x) {
  const auto known = std::ranges::find(bindings_, held(x.tensor), &Binding::tensor);
  if (known == bindings_.end()) {
    bindings_.push_back({.tensor = held(x.tensor), .read = true, .declared = false});
  } else {
    known->read = true;
  }
}

std::size_t Kernel::declare(TensorId tensor, bool written, std::uint64_t start, std::size_t pages) {
  const auto holds_them = [&](std::size_t first) {
    const std::span rest = std::span(bindings_).subspan(first);
    return rest[0].tensor == tensor && rest[0].start == start && !rest[0].continues && rest.size() >= pages &&
           std::ranges::all_of(rest.subspan(1, pages - 1), &Binding::continues);
  };
  std::size_t first = 0;
  while (first < bindings_.size() && !holds_them(first)) ++first;
  for (std::size_t page = 0; bindings_.size() < first + pages; ++page) {
    bindings_.push_back({.tensor = tensor,
                         .start = start + page * page_bytes(capabilities_),
                         .continues = page > 0,
                         .declared = page > 0});
  }
  Binding& binding = bindings_[first];
  if (tensors_[tensor].image && binding.declared && binding.written != written) binding.needs_staging = true;
  (written ? binding.written : binding.read) = true;
  binding.declared = true;
  return first;
}

void Kernel::add_image(PartSignature signature, const Value& x, const Sizes& extents, bool written, bool whole_texels) {
  const ImageForm& form = tensors_[x.tensor].image.value();
  const std::size_t binding = declare(x.tensor, written);
  if (written && !whole_texels) bindings_[binding].needs_staging = true;
  const bool contiguous = whole_texels && lanes_have_stride(runs_of(x), signature.lanes, 1);
  ImagePart part{.signature = std::move(signature),
                 .index = glsl_index(x, extents, parameters_),
                 .written = written,
                 .binding = binding,
                 .halves = tensors_[x.tensor].storage == DataType::float16,
                 .whole_texels = whole_texels,
                 .contiguous = contiguous};
  for (const std::int64_t size : {form.geometry.channels, form.geometry.plane, form.width}) {
    part.sizes += (part.sizes.empty() ? "" : ", ") + parameters_.add(size);
  }
  parts_.emplace_back(std::move(part));
}

void Kernel::texels(std::string_view name, const Value& pixels, bool written) {
  add_image({std::string(name), DataType::float32, 1, 4}, pixels, {pixels.count()}, written, true);
}

void Kernel::note_type(DataType type) {
  float64_ = float64_ || type == DataType::float64;
  int64_ = int64_ || type == DataType::int64 || type == DataType::uint64;
}

void Kernel::add_bytes(std::string name, const Value& x, std::int64_t unit_bits) {
  const BoundWindow window = window_of(x, tensors_[x.tensor], capabilities_);
  const std::size_t pages = divide_up(window.bytes, page_bytes(capabilities_));
  // Without a start, a compiler sees which reads are neighbours.
  const std::string start = window.start == 0 ? "0" : parameters_.add(static_cast<std::int64_t>(window.start));
  parts_.emplace_back(AccessPart{.signature = {std::move(name), DataType::uint8, 1},
                                 .index = "c0 - " + start,
                                 .binding = declare(x.tensor, false, window.start, pages),
                                 .pages = pages,
                                 .page_units = page_bytes(capabilities_) * 8 / unit_bits,
                                 .unit_bits = unit_bits,
                                 .storage = DataType::uint8});
}

void Kernel::count_traffic(const Value& x, const DeviceTensor& tensor) {
  if (std::max(x.count().upper_bound(), tensor.count) > max_elements) {
    fail("a tensor of shape {} has more than {} elements", to_string(x.shape), max_elements);
  }
  traffic_ += static_cast<double>(tensor.bytes_up_to(std::min(distinct_count(x).upper_bound(), tensor.count)));
}

void Kernel::read_spans(std::string_view name, const Value& x, const Sizes& extents) {
  const DeviceTensor& tensor = tensors_[x.tensor];
  const std::string own(name);
  count_traffic(x, tensor);
  add_bytes(own + "_bytes", x, 32);
  add_bytes(own + "_vectors", x, tensor.format->block_bytes % 16 == 0 ? 128 : 64);
  pass(own + "_ZERO", 0);
  parts_.emplace_back(BlocksPart{.signature = {own, DataType::float32, extents.size(), SpanDecoder::span},
                                 .index = glsl_index(x, extents, parameters_),
                                 .format = tensor.format,
                                 .in_spans = true});
}

void Kernel::add_blocks(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes) {
  const DeviceTensor& tensor = tensors_[x.tensor];
  const WeightFormat& format = *tensor.format;
  const std::int64_t run = format.group_size % lanes == 0 && fills_words(x, runs_of(x), lanes, 32) ? lanes : 1;
  const bool pairs_of_words = run * bits_of(format.codes.type) > 32 && format.block_bytes % 8 == 0;
  add_bytes(std::string(name) + "_bytes", x, pairs_of_words ? 64 : 32);
  pass(std::string(name) + "_ZERO", 0);
  parts_.emplace_back(BlocksPart{.signature = {std::string(name), x.type, extents.size(), lanes},
                                 .index = glsl_index(x, extents, parameters_),
                                 .format = tensor.format,
                                 .run = run});
}

void Kernel::add_operand(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes,
                         bool written) {
  // Most kernels have no more, and parts are slow to move.
  parts_.reserve(8);
  bindings_.reserve(8);
  const TensorId id = held(x.tensor);
  const DeviceTensor& tensor = tensors_[id];
  count_traffic(x, tensor);
  if (x.count() != element_count(extents)) fail("{} cannot be seen as {}", to_string(x.shape), to_string(extents));
  note_type(x.type);
  const Runs runs = runs_of(x);
  const auto bits = static_cast<std::int64_t>(bits_of(tensor.storage));
  if (tensor.format) {
    add_blocks(name, x, extents, lanes);
    return;
  }
  if (tensor.image) {
    const bool whole_texels =
        lanes % 4 == 0 && tensor.image->geometry.channels % 4 == 0 && fills_words(x, runs, 4, bits);
    add_image({std::string(name), x.type, extents.size(), lanes}, x, extents, written, whole_texels);
    return;
  }
  const BoundWindow window = window_of(x, tensor, capabilities_);
  const std::size_t pages = divide_up(window.bytes, page_bytes(capabilities_));
  const std::size_t binding = declare(id, written, window.start, pages);
  Value bound = x;
  bound.offset -= static_cast<std::int64_t>(window.start * 8 / bits);
  const bool vectorized = fills_words(x, runs, lanes, bits);
  const bool narrow_store =
      written && ((bits == 8 && capabilities_.storage8) || (bits == 16 && capabilities_.storage16));
  std::int64_t unit_bits = narrow_store ? bits : std::max<std::int64_t>(bits, 32);
  if (vectorized) unit_bits = std::min<std::int64_t>(lanes * bits, 128);

  parts_.emplace_back(AccessPart{.signature = {std::string(name), x.type, extents.size(), lanes},
                                 .index = glsl_index(bound, extents, parameters_),
                                 .written = written,
                                 .binding = binding,
                                 .pages = pages,
                                 .page_units = page_bytes(capabilities_) * 8 / unit_bits,
                                 .unit_bits = unit_bits,
                                 // A copy keeps the bits of a float64 by seeing it as an integer.
                                 .storage = tensor.storage == DataType::float64 ? x.type : tensor.storage,
                                 .saturate = tensor.saturate,
                                 .vectorized = vectorized,
                                 .uniform = lanes_have_stride(runs, lanes, 0)});
}

Dispatch Kernel::finish(std::int64_t threads, Size workgroups) && {
  const bool finds_range = finds_result_range(threads * workgroups.upper_bound());
  if (finds_range) widen_range(tensors_[result_.value()].range.value());
  const std::size_t count = declared_count();
  if (count > capabilities_.storage_buffers) {
    throw TooManyBindings(formatted("its tensors take {} bindings of up to {} MiB, and the device has {}", count,
                                    page_bytes(capabilities_) >> 20, capabilities_.storage_buffers));
  }
  define("THREADS", threads);
  pass("WORKGROUPS", workgroups);
  const bool doubles = float64_ && capabilities_.float64 && !capabilities_.narrows_float64;
  define_flag("INT64", (int64_ || doubles) && capabilities_.int64);
  define_flag("PAIRED_INT64", int64_ && !capabilities_.int64);
  define_flag("FLOAT16", capabilities_.float16);
  define_flag("FLOAT64", doubles);
  define_flag("NARROWS_FLOAT64", float64_ && capabilities_.narrows_float64);
  define_flag("ROUNDS_HALVES", capabilities_.rounds_halves);
  define("PRESERVED_WIDTHS", capabilities_.preserved_widths);
  define_flag("ROUNDS_TO_EVEN", capabilities_.rounds_to_even);
  if (!capabilities_.packs_infinity) define_flag("MISPACKS_INFINITY", true);
  if (!capabilities_.exp_keeps_nan) define_flag("EXP_LOSES_NAN", true);
  define_flag("STORAGE8", capabilities_.storage8);
  define_flag("STORAGE16", capabilities_.storage16);
  std::vector<std::uint32_t> words = parameters_.words();
  words.resize(round_up(words.size(), 4));
  define("PARAMETER_VECTORS", std::ssize(words) / 4);

  const auto rows =
      static_cast<std::uint32_t>(divide_up<std::int64_t>(workgroups.upper_bound(), capabilities_.workgroups));
  const auto columns =
      static_cast<std::uint32_t>(divide_up<std::int64_t>(workgroups.upper_bound(), std::max(rows, 1U)));
  // A plan keeps its keys, and a digest is a hundredth of the size.
  const Digest digest = digest_of(key_of(parts_).append(defines_).append(file_));
  std::string key(reinterpret_cast<const char*>(digest.data()), sizeof digest);
  auto source = [defines = std::move(defines_), parts = std::move(parts_), file = file_, functions = has_terms_,
                 result = result_.has_value(), finds_range] {
    return "#version 460\n#extension GL_GOOGLE_cpp_style_line_directive : require\n" + defines +
           shader_text("prelude.glsl") + (functions ? shader_text("functions.glsl") : "") + glsl_of(parts) +
           (finds_range ? shader_text("result_range.glsl") : "") + (result ? shader_text("result.glsl") : "") +
           shader_text(file);
  };
  return {.shader = {.name = std::string(file_),
                     .key = std::move(key),
                     .source = std::move(source),
                     // Push constants are part of a recording, and a uniform buffer is not.
                     .push_constant_bytes = parameters_.open().empty() ? capabilities_.push_constant_bytes : 0,
                     .full_subgroups = subgroups_},
          .bindings = std::move(bindings_),
          .parameters = std::move(words),
          .open_parameters = parameters_.open(),
          .workgroups = {columns, rows, 1},
          .arithmetic = arithmetic_,
          .traffic = traffic_};
}

}  // namespace hekla
