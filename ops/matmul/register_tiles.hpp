#pragma once

#include "ops/matmul/fragments.hpp"

namespace hekla {

/// Which operand passes through shared memory, for the subgroups that want the same of it. Any other goes straight
/// into the registers of each.
enum class Staged : std::uint8_t { neither, left, right };

/// How shaders/matmul_registers.comp divides a workgroup's work.
struct RegisterTile {
  Extent subgroups;
  Extent fragments;  ///< Of each subgroup in a step. K counts chunks.
  Staged staged = Staged::neither;
  /// Whether a step is fetched while the one before is multiplied. Otherwise other subgroups fill the wait.
  bool pipelined = false;
  std::int64_t splits = 1;

  bool operator==(const RegisterTile&) const = default;
  [[nodiscard]] Extent size(const Fragments& matrices) const;
  [[nodiscard]] std::int64_t subgroup_count() const { return subgroups.m * subgroups.n * subgroups.k; }
  /// How many steps have registers.
  [[nodiscard]] std::int64_t ring() const { return pipelined ? 2 : 1; }
  /// The accumulators and the fetched operands of all threads.
  [[nodiscard]] std::int64_t held_words(const Fragments& matrices) const;
  /// In how many passes the subgroups along K add up their accumulators, for lack of shared memory. 0 if the tile does
  /// not fit.
  [[nodiscard]] std::int64_t passes(const Fragments& matrices, const Capabilities& capabilities) const;
  [[nodiscard]] std::string name(const Fragments& matrices) const;
};

/// What a tile is chosen for.
struct MatmulWorkload {
  std::int64_t batch = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t taps = 1;
  std::int64_t terms = 0;  ///< Of the epilogue.
  /// Whether the right operand is quantized. Decoding it waits for memory, so no tile is then pipelined.
  bool decodes = false;
};

struct RatedTile {
  RegisterTile tile;
  double cycles = 0;  ///< The estimated time, in cycles of one core.
};

/// The tiles that fit the device, the quickest first.
std::vector<RatedTile> register_tiles_for(const MatmulWorkload& work, const Fragments& matrices,
                                          const Capabilities& capabilities);

}  // namespace hekla
