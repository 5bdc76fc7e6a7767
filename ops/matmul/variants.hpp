#pragma once

#include <functional>
#include <limits>

#include "backend/execution/encoder.hpp"
#include "ops/matmul/tiles.hpp"
#include "ops/window.hpp"

namespace hekla {

/// A matmul or a convolution that is being encoded. A convolution is a matmul for each group, with a row for each
/// pixel.
struct MatmulTask {
  Encoder& encoder;
  const Operation& operation;
  MatmulSize size;
  const Window* window = nullptr;  ///< Of a convolution.
  bool narrow_groups = false;
  std::int64_t padding = 0;  ///< As `Convolution::padding`.

  [[nodiscard]] const Capabilities& capabilities() const { return encoder.capabilities(); }
  /// What the operands may be rounded to: float16, float32, float64, int8 or int32.
  [[nodiscard]] DataType operand_type() const;
  [[nodiscard]] bool has_bytes() const { return operation.inputs[1].type == DataType::int8; }
  /// For bytes, gives a kernel LEFT_EXCESS, which it takes off each of the left operand's, and LEFT_PADDING.
  void define_left_bytes(Kernel& kernel) const;
  /// Whether the left operand is gathered from under a window, which makes this an implicit GEMM.
  [[nodiscard]] bool slides() const { return window != nullptr && !window->is_pointwise(); }
  /// Of the left operand or the result. A convolution has its groups after M, where a matmul has its batch before.
  [[nodiscard]] Sizes extents(Size columns) const {
    return window == nullptr ? Sizes{size.batch, size.m, columns} : Sizes{size.m, size.batch, columns};
  }

  /// A kernel on shaders/matmul_order.glsl, with all but its result. Operands are read `word_lanes` at a time.
  [[nodiscard]] Kernel tiled_kernel(std::string_view file, const Extent& tile, std::int64_t word_lanes) const;
  /// The name of the variant that tuning has stored for it, if any.
  [[nodiscard]] std::string tuned() const;
  /// What a profile shows of such a kernel.
  [[nodiscard]] std::string label(const std::string& variant) const;
};

/// One kernel with one division of the work.
struct Variant {
  /// The cost of a variant that no estimate is trusted for. Only the tuner takes it, after measuring.
  static constexpr double unknown = std::numeric_limits<double>::infinity();

  /// Its estimated time, in cycles of one core.
  double cycles = unknown;
  /// Tells it from the task's other variants. Tuning is stored by this name.
  std::function<std::string()> name;
  std::function<void(const MatmulTask&)> encode;
};

using Variants = std::vector<Variant>;

/// A row of the table in variants.cpp.
struct MatmulKernel {
  std::string_view shader;  ///< The row is passed over where this is faulty.
  bool (*supports)(const MatmulTask& task);
  /// Adds its variants for a task that it supports. Those of unknown cost are needed only where the device has tuning.
  void (*add_variants)(const MatmulTask& task, Variants& variants);
  /// Whether later rows are left to the tuner once this one has a variant, since their estimates do not compare.
  bool supersedes = false;
};

void add_plain(const MatmulTask& task, Variants& variants);
void add_gemv(const MatmulTask& task, Variants& variants);
void add_scalar_tiles(const MatmulTask& task, Variants& variants);
void add_cooperative_tiles(const MatmulTask& task, Variants& variants);
void add_register_tiles(const MatmulTask& task, Variants& variants);
void add_depthwise(const MatmulTask& task, Variants& variants);
void add_depthwise_strips(const MatmulTask& task, Variants& variants);
void add_grouped_strips(const MatmulTask& task, Variants& variants);

/// Whether shaders/grouped_strips.comp can unroll a line of the window, with so many channels in a group.
bool has_short_lines(const Window& window, std::int64_t channels);

/// Whether shaders/matmul_registers.comp can read the operands: words of halves or quantized weights, under any window.
bool has_plain_words(const MatmulTask& task);

/// How a tiled kernel is run.
struct TileLaunch {
  Extent tile;
  std::int64_t threads = 0;
  std::int64_t splits = 1;
  std::int64_t most_lanes = 1;  ///< Of the results that it stores at once.
  std::string name;
};

/// Gives a tiled kernel its result and dispatches it. With split-K, a second dispatch adds up the partial results.
void dispatch_tiles(const MatmulTask& task, Kernel kernel, const TileLaunch& launch);

/// Encodes the variant that tuning has found fastest, or else the cheapest.
void encode_best_variant(const MatmulTask& task);

}  // namespace hekla
