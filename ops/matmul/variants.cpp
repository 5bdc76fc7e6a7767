#include "ops/matmul/variants.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backend/base/formatted.hpp"
#include "ops/matmul/matmul.hpp"

namespace hekla {
namespace {

bool has_doubles(const MatmulTask& task) { return task.operand_type() == DataType::float64; }

bool is_gemm(const MatmulTask& task) { return !task.narrow_groups && !has_doubles(task); }

bool is_gemv(const MatmulTask& task) { return is_gemm(task) && task.size.m == 1 && !task.slides(); }

bool suits_cooperative_matrices(const MatmulTask& task) {
  if (task.has_bytes()) return is_gemm(task) && task.capabilities().byte_matrix();
  return is_gemm(task) && task.operand_type() == DataType::float16 && task.capabilities().half_matrix();
}

bool suits_registers(const MatmulTask& task) {
  return task.capabilities().fragments && !task.has_bytes() && !task.capabilities().registers.scarce &&
         suits_cooperative_matrices(task) && has_plain_words(task);
}

bool is_depthwise(const MatmulTask& task) {
  return task.narrow_groups && !has_doubles(task) && task.size.n == 1 && task.size.k == task.window->taps();
}

/// A strip's inputs along one line must fit a thread's registers.
bool suits_strips(const MatmulTask& task) {
  constexpr std::int64_t longest_line = 7;
  return is_depthwise(task) && !task.window->transposed && task.window->stride.back() <= 2 &&
         (task.window->size.back() - 1) * task.window->dilation.back() < longest_line;
}

bool suits_grouped_strips(const MatmulTask& task) {
  return task.narrow_groups && !has_doubles(task) && !suits_strips(task) &&
         has_short_lines(*task.window, task.size.k / task.window->taps());
}

// Among variants of equal cost the earliest is taken.
constexpr auto matmul_kernels = std::to_array<MatmulKernel>({
    {"", has_doubles, add_plain},
    {"gemv.comp", is_gemv, add_gemv},
    {"matmul_registers.comp", suits_registers, add_register_tiles, true},
    {"matmul.comp", suits_cooperative_matrices, add_cooperative_tiles},
    {"matmul.comp", is_gemm, add_scalar_tiles},
    {"depthwise_strips.comp", suits_strips, add_depthwise_strips},
    {"grouped_strips.comp", suits_grouped_strips, add_grouped_strips},
    {"depthwise.comp", is_depthwise, add_depthwise},
});

std::string sizes_of(const MatmulSize& size) { return formatted("{}x{}x{}x{}", size.batch, size.m, size.n, size.k); }

/// What tuning is stored under.
std::string name_of(const MatmulTask& task) {
  const std::shared_ptr<const WeightFormat> format = task.encoder.tensor(task.operation.inputs[1]).format;
  return formatted("{}{} {} {}, {} terms", name_of(task.operand_type()),
                   format ? formatted(" by {}", name_of(format->codes.type)) : "",
                   task.slides() || task.narrow_groups ? task.window->describe() : "matmul",
                   sizes_of(task.size.upper_bound()), task.operation.epilogue.terms.size());
}

}  // namespace

DataType MatmulTask::operand_type() const {
  if (!is_float(operation.inputs[0].type)) return has_bytes() ? DataType::int8 : DataType::int32;
  if (operation.inputs[0].type == DataType::float64 && !capabilities().narrows_float64) return DataType::float64;
  const bool halves = std::ranges::all_of(operation.inputs, [&](const Value& x) { return encoder.tensor(x).half; });
  return halves ? DataType::float16 : DataType::float32;
}

void MatmulTask::define_left_bytes(Kernel& kernel) const {
  if (!has_bytes()) return;
  kernel.define("LEFT_EXCESS", excess_of(operation.inputs[0].type));
  kernel.pass("LEFT_PADDING", padding & 0xFF);
}

Kernel MatmulTask::tiled_kernel(std::string_view file, const Extent& tile, std::int64_t word_lanes) const {
  const auto [batch, m, n, k] = size;
  Kernel kernel = encoder.kernel(file);
  Sizes left = extents(k);
  if (slides()) {
    const std::int64_t channels = k / window->taps();
    window->define(kernel);
    kernel.pass("CHANNELS", channels);
    left = window->input_extents(operation.inputs[0].size(0), {batch, channels});
  }
  kernel.read("left", operation.inputs[0], left, lanes_for(left.back(), word_lanes));
  const bool decodes_halves = operand_type() == DataType::float16 && encoder.tensor(operation.inputs[1]).format;
  const Value right = decodes_halves ? decoded_as_floats(operation.inputs[1]) : operation.inputs[1];
  kernel.read("right", right, {batch, n, k}, lanes_for(k, word_lanes));
  kernel.define_flag("GROUPS_INSIDE", window != nullptr);
  kernel.pass("M", m);
  kernel.pass("N", n);
  kernel.pass("K", k);
  kernel.pass("TILES_M", divide_up(m, tile.m));
  kernel.pass("TILES_N", divide_up(n, tile.n));
  kernel.count_arithmetic(size.arithmetic());
  return kernel;
}

std::string MatmulTask::tuned() const {
  const Tuning* const tuning = capabilities().tuning.get();
  if (tuning == nullptr) return {};
  const auto found = tuning->find(name_of(*this));
  return found == tuning->end() ? std::string() : found->second;
}

std::string MatmulTask::label(const std::string& variant) const {
  return window == nullptr ? variant : sizes_of(size) + ", " + variant;
}

void encode_best_variant(const MatmulTask& task) {
  Variants variants;
  bool superseded = false;
  std::string_view faulty;
  for (const MatmulKernel& kernel : matmul_kernels) {
    if (!kernel.supports(task)) continue;
    if (!task.capabilities().trusts(kernel.shader)) {
      faulty = kernel.shader;
      continue;
    }
    const std::size_t first = variants.size();
    kernel.add_variants(task, variants);
    for (Variant& variant : std::span(variants).subspan(first)) {
      if (superseded) variant.cycles = Variant::unknown;
    }
    superseded =
        superseded || (kernel.supersedes && variants.size() > first && variants[first].cycles < Variant::unknown);
    if (superseded && !task.capabilities().tuning) break;
  }
  if (variants.empty()) refuse_faulty(faulty);
  std::size_t best = std::ranges::min_element(variants, {}, &Variant::cycles) - variants.begin();
  if (task.capabilities().tuning) {
    std::vector<std::string> names;
    for (const Variant& variant : variants) names.push_back(variant.name());
    best = task.encoder.choose(name_of(task), std::move(names), best);
  }
  variants[best].encode(task);
}

}  // namespace hekla
