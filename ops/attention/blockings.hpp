#pragma once

#include "ops/attention/attention.hpp"
#include "ops/matmul/tiles.hpp"

namespace hekla {

/// The most that a plan's inputs can ask for. A row is one query of one of the heads that share a key-value head.
struct Workload {
  std::int64_t heads = 0;  ///< Key-value heads, of all sequences.
  std::int64_t rows = 0;   ///< Of each of them.
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t head_size = 0;
  std::int64_t value_head_size = 0;
  bool causal = false;
  bool biased = false;  ///< Whether the scores read tensors, which then take as many registers as they do.
  bool in_images = false;
};

/// How a kernel of flash attention divides its work. M counts rows, and N keys.
struct Blocking {
  Extent subgroups;
  Extent fragments;
  /// Whether it is shaders/attention_registers.comp, and not attention.comp.
  bool in_registers = false;
  /// In registers: whether it fetches keys and values a whole iteration ahead.
  bool ahead = false;
  /// Among how many workgroups the keys of a row are split, at the cost of a second dispatch.
  std::int64_t splits = 1;
  Tier tier;
  /// For shaders/attention_decoding.comp, the lanes that share a key, and otherwise 0. `subgroups` then counts single
  /// threads, and `fragments` a cluster's rows and keys.
  std::int64_t cluster_size = 0;

  [[nodiscard]] std::int64_t rows() const { return subgroups.m * fragments.m * tier.fragment.m; }
  [[nodiscard]] std::int64_t keys() const {
    return subgroups.n * fragments.n * (cluster_size > 0 ? 1 : tier.fragment.n) /
           std::max<std::int64_t>(cluster_size, 1);
  }
  [[nodiscard]] std::int64_t threads() const { return subgroups.m * subgroups.n * tier.subgroup_threads; }
  [[nodiscard]] std::int64_t row_threads() const { return threads() / rows(); }
  [[nodiscard]] std::int64_t workgroups(const Workload& work) const {
    return splits * work.heads * divide_up(work.rows, rows());
  }
  /// In registers: how many fragments of a subgroup's results pass through shared memory at once.
  [[nodiscard]] std::int64_t pass_fragments(const Workload& work) const;
  [[nodiscard]] std::string_view shader() const;
  [[nodiscard]] std::string name() const;
};

/// Those that fit the device, the usual one first. The rest are for the tuner. Empty if a head is too large.
std::vector<Blocking> blockings_for(const Workload& work, const Capabilities& capabilities, bool halves);

}  // namespace hekla
