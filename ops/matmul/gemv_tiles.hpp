#pragma once

#include "ops/matmul/fragments.hpp"

namespace hekla {

/// What a tile of `GemvRows` is chosen for.
struct GemvWorkload {
  MatmulSize most;            ///< At the end of the plan's range.
  std::int64_t products = 1;  ///< Two in a gated unit.
  std::int64_t lanes = 1;     ///< The most elements of K that can be read at once.
  bool normalizes = false;
  std::int64_t span_words = 0;  ///< See `SpanDecoder`.
};

/// What a workgroup of shaders/gemv_rows.comp or shaders/gemv_spans.comp takes.
struct GemvTile {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t threads = 1;
  std::int64_t lanes = 1;  ///< The elements of a left row that a thread reads at once.
  /// With spans, the subgroups that stand side by side and stage the left rows together. Otherwise 0.
  std::int64_t sharers = 0;

  bool operator==(const GemvTile&) const = default;
  [[nodiscard]] bool has_spans() const { return sharers > 0; }
  [[nodiscard]] std::string name() const;
};

/// Both give the tiles that fit the device, the likeliest to be quickest first.
std::vector<GemvTile> scalar_gemv_tiles(const GemvWorkload& work, const Capabilities& capabilities);
std::vector<GemvTile> span_gemv_tiles(const GemvWorkload& work, const Capabilities& capabilities);

/// What a subgroup of shaders/gemv_spans.comp takes of K at once.
std::int64_t span_step(const Fragments& matrices);

/// Whether the device could run shaders/gemv_spans.comp on these weights.
bool has_spans(const Value& weights, const WeightFormat* format, const Capabilities& capabilities);

}  // namespace hekla
