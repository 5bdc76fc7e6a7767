#include "ops/attention/blockings.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "ops/matmul/fragments.hpp"

namespace hekla {
namespace {

constexpr auto register_blockings = std::to_array<Blocking>({
    {{4}, {2, 4}, true},
    {{8}, {1, 4}, true, true},
    {{8}, {1, 2}, true},
    {{8}, {1, 1}, true},
    {{6, 2}, {1, 4}, true},
    {{4}, {1, 2}, true, true},
    {{4, 2}, {1, 2}, true, true},
    {{2, 4}, {1, 2}, true, true},
    {{2, 2}, {1, 2}, true, true},
    {{2, 2}, {1, 1}, true, true},
    {{1, 8}, {1, 1}, true, true},
    {{1, 4}, {1, 1}, true, true},
});

// Those with the most rows first, and among them the likeliest.
constexpr auto cooperative_blockings = std::to_array<Blocking>({
    {{4, 2}, {1, 2}},
    {{4, 1}, {1, 2}},
    {{2, 4}, {1, 1}},
    {{2, 2}, {1, 1}},
    {{1, 8}, {1, 1}},
    {{1, 4}, {1, 2}},
    {{1, 4}, {1, 1}},
    {{1, 2}, {1, 1}},
    {{1, 1}, {1, 2}},
});

constexpr auto scalar_blockings = std::to_array<Blocking>({
    {{16, 8}, {2, 1}},
    {{16, 8}, {1, 1}},
    {{16, 4}, {1, 1}},
    {{8, 4}, {1, 1}},
});

constexpr std::int64_t most_key_splits = 32;
/// A second dispatch takes about as long as so many keys do.
constexpr std::int64_t least_split_keys = 256;

/// What a lane holds for a whole iteration, in words of 32 bits.
std::int64_t registers_of(const Blocking& blocking, const Workload& work) {
  const std::int64_t rows = blocking.fragments.m * blocking.tier.fragment.m;
  const std::int64_t held = rows * (work.head_size / 2 + work.value_head_size +
                                    (work.biased ? 2 : 1) * blocking.keys() / blocking.subgroups.n);
  const std::int64_t fetched =
      blocking.ahead ? work.head_size + work.value_head_size : std::max(work.head_size, work.value_head_size);
  return held / blocking.tier.subgroup_threads + blocking.keys() * fetched / 2 / blocking.threads();
}

std::int64_t pitch_of(std::int64_t size, std::int64_t multiple, const Tier& tier) {
  return round_up(size, multiple) / tier.word_lanes + 1;
}

/// The shared memory for a block's keys and values.
std::int64_t block_words(const Blocking& blocking, const Workload& work) {
  const Tier& tier = blocking.tier;
  return blocking.keys() *
         (pitch_of(work.head_size, tier.fragment.k, tier) + pitch_of(work.value_head_size, tier.fragment.n, tier));
}

/// The shared memory for so many fragments of each subgroup's results.
std::int64_t result_words(const Blocking& blocking, std::int64_t fragments) {
  const Extent& each = blocking.tier.fragment;
  return blocking.subgroups.m * blocking.subgroups.n * each.m * (fragments * each.n / 4 + 1);
}

bool fits(const Blocking& blocking, const Workload& work, const Capabilities& capabilities) {
  const Tier& tier = blocking.tier;
  const std::int64_t rows = blocking.rows();
  const std::int64_t keys = blocking.keys();
  const std::int64_t threads = blocking.threads();
  const std::int64_t head_pitch = pitch_of(work.head_size, tier.fragment.k, tier);
  const std::int64_t value_size = round_up(work.value_head_size, tier.fragment.n);
  if (std::cmp_greater(threads, capabilities.invocations) || keys % tier.fragment.k != 0) return false;
  if (blocking.in_registers) {
    return capabilities.registers.hold(registers_of(blocking, work), threads) &&
           16 * std::max(block_words(blocking, work), result_words(blocking, 1)) + 4 <= capabilities.shared_bytes;
  }
  const std::int64_t words = rows * head_pitch + std::max(keys * head_pitch, rows * pitch_of(keys, 1, tier)) +
                             keys * pitch_of(value_size, 1, tier) + rows * (keys / 4 + 1);
  const std::int64_t partials = blocking.row_threads() > capabilities.subgroup_size ? 8 * threads : 0;
  return blocking.row_threads() >= 1 && blocking.row_threads() <= keys / tier.word_lanes &&
         threads % std::max(capabilities.subgroup_size, 1U) == 0 &&
         16 * std::max(words, rows * (value_size / 4 + 1)) + partials <= capabilities.shared_bytes;
}

std::vector<Blocking> fitting(std::span<const Blocking> blockings, const Tier& tier, const Workload& work,
                              const Capabilities& capabilities) {
  std::vector<Blocking> fitted;
  for (Blocking blocking : blockings) {
    blocking.tier = tier;
    if (!blocking.in_registers) blocking.subgroups = widened(blocking.subgroups, tier, capabilities);
    if (fits(blocking, work, capabilities)) fitted.push_back(blocking);
  }
  return fitted;
}

/// Whether the accumulators and scores of a staged blocking are too many for scarce registers.
bool spills(const Blocking& blocking, const Workload& work, const Registers& registers) {
  const std::int64_t columns = round_up(work.value_head_size, blocking.subgroups.n * blocking.tier.fragment.n);
  const std::int64_t held = blocking.rows() * (columns + blocking.keys()) / blocking.threads();
  const std::int64_t for_fragments = blocking.tier.cooperative ? 48 : 16;
  return registers.scarce && !registers.hold(2 * held + for_fragments, blocking.threads());
}

/// Splits long rows of keys while that leaves cores idle.
Blocking with_splits(Blocking blocking, const Workload& work, std::int64_t cores) {
  if (work.keys <= least_split_keys || 2 * blocking.workgroups(work) > cores) return blocking;
  while (blocking.splits < most_key_splits && blocking.workgroups(work) <= cores &&
         work.keys >= 2 * blocking.splits * blocking.keys()) {
    blocking.splits *= 2;
  }
  return blocking;
}

/// Takes fewer rows while each workgroup still has a core to itself, or while a workgroup is half empty.
void put_usual_staged_first(std::vector<Blocking>& blockings, const Workload& work, std::int64_t cores) {
  for (Blocking& other : blockings) {
    const std::int64_t rows = blockings[0].rows();
    if (other.rows() < rows && (other.workgroups(work) <= cores || 2 * work.rows <= rows))
      std::swap(blockings[0], other);
  }
}

// The constants were fitted to an H100's times for 23 shapes, from decoding to diffusion.
double register_cycles(const Blocking& blocking, const Workload& work, const Capabilities& capabilities) {
  constexpr double products = 1020;  // In a cycle.
  constexpr double fetched_elements = 10.6;
  constexpr double wait = 780;
  constexpr double second_wait = 560;
  constexpr double second_launch = 12000;

  const auto rows = static_cast<double>(blocking.rows());
  const auto keys = static_cast<double>(blocking.keys());
  const auto sizes = static_cast<double>(round_up(work.head_size, blocking.tier.fragment.k) +
                                         round_up(work.value_head_size, blocking.tier.fragment.n));
  const double sums = rows * sizes * static_cast<double>(blocking.subgroups.n);
  const double block =
      timing::overlapped(rows * keys * (sizes / products + 0.049) + 0.007 * sums, keys * sizes / fetched_elements);
  auto blocks = static_cast<double>(divide_up(work.keys, blocking.splits * blocking.keys()));
  // Causal queries are the last of the keys, and see all those before the first.
  if (work.causal)
    blocks -= (blocks - 1) / 2 * std::min(1.0, static_cast<double>(work.queries) / static_cast<double>(work.keys));
  const double ending = 0.23 * sums;
  const double working =
      timing::cycles_of({.count = blocking.workgroups(work),
                         .threads = blocking.threads(),
                         .held_words = registers_of(blocking, work) * blocking.threads(),
                         .busy = blocks * block + ending,
                         .alone = blocks * (block + wait + (blocking.ahead ? 0 : second_wait)) + ending},
                        capabilities);
  const double partials = static_cast<double>(work.heads * work.rows) * static_cast<double>(work.value_head_size);
  const double each_split = 540 + partials / 2.6 / capabilities.compute_units;
  return working + (blocking.splits > 1 ? second_launch + static_cast<double>(blocking.splits) * each_split : 0);
}

/// Every blocking in registers that fits, and each with its keys split while the device has room for that.
std::vector<Blocking> in_registers(const Fragments& matrices, const Workload& work, const Capabilities& capabilities) {
  std::vector<Blocking> all;
  for (Blocking blocking : fitting(register_blockings, matrices.tier(), work, capabilities)) {
    // A driver for the CPU takes a second to compile a dozen multiplications.
    if (!capabilities.unrolls) blocking.fragments.n = 1;
    do {
      all.push_back(blocking);
      blocking.splits *= 2;
    } while (blocking.splits <= most_key_splits && work.keys > least_split_keys &&
             work.keys >= blocking.splits * blocking.keys() &&
             blocking.workgroups(work) <= 2 * std::int64_t{capabilities.compute_units});
  }
  std::ranges::stable_sort(all, {}, [&](const Blocking& own) { return register_cycles(own, work, capabilities); });
  return all;
}

/// Up to so many keys, each head is best given a workgroup of its own, although a group's heads then all read the same.
constexpr std::int64_t most_lone_keys = 512;
constexpr std::int64_t most_decoding_rows = 4;

/// For one query. Nothing if the device has no shuffles, or a head is not whole runs.
std::optional<Blocking> for_decoding(const Workload& work, const Capabilities& capabilities) {
  constexpr std::int64_t run = 8;
  constexpr std::int64_t cluster_keys = 2;
  const std::int64_t subgroup = capabilities.subgroup_size;
  const std::int64_t cores = capabilities.compute_units;
  if (work.queries > 1 || subgroup == 0 || work.head_size % run != 0 || work.value_head_size % run != 0 ||
      work.value_head_size == 0 || !capabilities.trusts("attention_decoding.comp"))
    return std::nullopt;
  const std::int64_t runs = std::max(work.head_size, work.value_head_size) / run;
  Blocking blocking{.fragments = {1, cluster_keys}, .cluster_size = std::min(next_power_of_two(runs), subgroup)};
  std::int64_t& rows = blocking.fragments.m;
  std::int64_t& threads = blocking.subgroups.n;
  const auto held = [&] { return (rows + cluster_keys) * 2 * run * divide_up(runs, blocking.cluster_size); };
  const auto has_room = [&] {
    return std::cmp_less_equal(threads, capabilities.invocations) && capabilities.registers.hold(held(), threads) &&
           threads / subgroup * rows * (work.value_head_size + 2) * 4 <= capabilities.shared_bytes;
  };
  if (work.keys > most_lone_keys)
    rows = std::min(next_power_of_two(work.rows), most_decoding_rows / (capabilities.registers.scarce ? 2 : 1));
  while (rows > 1 && !capabilities.registers.hold(held(), subgroup)) rows /= 2;
  // A CPU has no waits to fill.
  threads = subgroup * (!capabilities.unrolls ? 2 : blocking.workgroups(work) > cores ? 8 : 16);
  while (threads > subgroup && !has_room()) threads /= 2;
  while (work.keys > most_lone_keys && blocking.splits < most_key_splits && 2 * blocking.workgroups(work) <= cores &&
         work.keys >= 2 * blocking.splits * blocking.keys()) {
    blocking.splits *= 2;
  }
  return has_room() ? std::optional(blocking) : std::nullopt;
}

}  // namespace

// As many as fit where the keys and values were.
std::int64_t Blocking::pass_fragments(const Workload& work) const {
  const auto all = divide_up(work.value_head_size, tier.fragment.n);
  std::int64_t count = all;
  while (count > 1 && (all % count != 0 || result_words(*this, count) > block_words(*this, work))) --count;
  return count;
}

std::string_view Blocking::shader() const {
  if (cluster_size > 0) return "attention_decoding.comp";
  return in_registers ? "attention_registers.comp" : "attention.comp";
}

std::string Blocking::name() const {
  const std::string split = splits > 1 ? formatted(", keys split {}", splits) : "";
  if (cluster_size > 0) return formatted("decoding {}x{} by {} threads{}", rows(), keys(), threads(), split);
  return formatted("{} {}x{} by {}x{}{}{}", in_registers ? "registers" : tier.name(), rows(), keys(), subgroups.m,
                   subgroups.n, ahead ? ", ahead" : "", split);
}

std::vector<Blocking> blockings_for(const Workload& work, const Capabilities& capabilities, bool halves) {
  const std::int64_t cores = capabilities.compute_units;
  const Tier tier = Tier::of(capabilities, halves);
  std::vector<Blocking> staged;
  if (!capabilities.trusts("attention.comp")) return staged;
  if (tier.cooperative) staged = fitting(cooperative_blockings, tier, work, capabilities);
  const auto spilling = [&](const Blocking& blocking) { return spills(blocking, work, capabilities.registers); };
  std::erase_if(staged, spilling);
  if (staged.empty()) staged = fitting(scalar_blockings, Tier(), work, capabilities);
  if (!std::ranges::all_of(staged, spilling)) std::erase_if(staged, spilling);
  put_usual_staged_first(staged, work, cores);
  for (Blocking& blocking : staged) blocking = with_splits(blocking, work, cores);

  const std::optional<Fragments> fragments = Fragments::chaining(capabilities);
  std::vector<Blocking> all;
  if (halves && fragments && !capabilities.registers.scarce && capabilities.trusts("attention_registers.comp"))
    all = in_registers(*fragments, work, capabilities);
  // A lane would read its queries from an image one by one.
  all.insert(capabilities.unrolls && !work.in_images ? all.end() : all.begin(), staged.begin(), staged.end());
  if (const std::optional<Blocking> decoding = for_decoding(work, capabilities)) {
    // A large group of heads fills a matrix's rows.
    const bool fills_matrices = tier.cooperative && work.keys > most_lone_keys && work.rows > most_decoding_rows;
    all.insert(fills_matrices ? all.end() : all.begin(), *decoding);
  }
  return all;
}

}  // namespace hekla
