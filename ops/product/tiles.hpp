#pragma once

#include "backend/vulkan/capabilities.hpp"

namespace hekla {

/// `batch` products, each of an M by K matrix and a K by N one.
struct ProductSize {
  std::int64_t batch = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
};

struct Extent {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
};

/// How shaders/product.comp divides a workgroup's work.
struct Tile {
  Extent teams;
  Extent fragments;  ///< Of each team.
  Extent fragment;   ///< In elements.
  std::int64_t team_threads = 1;
  std::int64_t word_lanes = 4;
  /// How many of a team's rows of fragments pass through shared memory at once, at the end.
  std::int64_t pass_fragments = 1;

  [[nodiscard]] Extent size() const {
    return {teams.m * fragments.m * fragment.m, teams.n * fragments.n * fragment.n, teams.k * fragments.k * fragment.k};
  }
  [[nodiscard]] std::int64_t threads() const { return teams.m * teams.n * teams.k * team_threads; }
  [[nodiscard]] std::int64_t shared_bytes() const;
};

/// A tile that fits the device and suits the product. The cooperative tier needs `Capabilities::matrix`.
Tile choose_tile(const ProductSize& size, const Capabilities& capabilities, bool cooperative);

}  // namespace hekla
