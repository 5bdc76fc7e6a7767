#pragma once

#include <vector>

#include "backend/execution/kernel.hpp"

namespace hekla {

/// `batch` products, each of an M by K matrix and a K by N one.
struct ProductSize {
  std::int64_t batch = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;

  [[nodiscard]] double arithmetic() const { return 2 * static_cast<double>(batch * m * n) * static_cast<double>(k); }
};

struct Extent {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  bool operator==(const Extent&) const = default;
  void define(Kernel& kernel, const std::string& name) const;
};

/// What shaders/fragments.glsl multiplies at once, and with how many threads.
struct Tier {
  Extent fragment{1, 4, 4};
  std::int64_t team_threads = 1;
  std::int64_t word_lanes = 4;

  /// Matrix units where `halves` allows them and the device has them, and otherwise scalars.
  static Tier of(const Capabilities& capabilities, bool halves);

  bool operator==(const Tier&) const = default;
  [[nodiscard]] bool is_cooperative() const { return word_lanes == 8; }
  [[nodiscard]] std::string_view name() const { return is_cooperative() ? "cooperative" : "scalar"; }
  void define(Kernel& kernel) const;
};

/// How shaders/product.comp divides a workgroup's work.
struct Tile {
  Extent teams;
  Extent fragments;  ///< Of each team.
  /// Among how many workgroups K is split, at the cost of a second dispatch.
  std::int64_t parts = 1;
  /// How many of a team's rows of fragments pass through shared memory at once, at the end.
  std::int64_t pass_fragments = 1;
  Tier tier;

  bool operator==(const Tile&) const = default;
  [[nodiscard]] Extent size() const;
  [[nodiscard]] std::int64_t threads() const { return teams.m * teams.n * teams.k * tier.team_threads; }
  [[nodiscard]] std::int64_t shared_bytes() const;
  [[nodiscard]] std::int64_t workgroups(const ProductSize& product) const;
  [[nodiscard]] std::string name() const;
};

/// A tile that fits the device and suits the product.
Tile usual_tile(const ProductSize& size, const Capabilities& capabilities, const Tier& tier);

/// Those that are worth measuring against it, in no order.
std::vector<Tile> other_tiles(const ProductSize& size, const Capabilities& capabilities, const Tier& tier);

}  // namespace hekla
