#include "backend/plan/chains.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

/// An operation is local if, for a sixteenth of its result, it needs at most half of a tensor.
constexpr int probe_halvings = 4;
constexpr std::uint64_t never_cut = std::numeric_limits<std::uint64_t>::max();

Interval middle_of(const Interval& whole) {
  const std::int64_t size = std::max<std::int64_t>(whole.size() >> probe_halvings, 1);
  const std::int64_t first = whole.first + (whole.size() - size) / 2;
  return {first, first + size};
}

bool has_parts(const Program& program, const Operation& operation) {
  bool fixed = is_fixed(operation.outputs[0]);
  operation.for_each_read([&](const Value& x) { fixed = fixed && is_fixed(x); });
  return fixed && operation.outputs.size() == 1 && program.loop_of(operation) == 0 &&
         program.edge(operation) == nullptr;
}

/// Adds to the steps from `first` up to `end`, in a list of the differences between neighbouring steps.
void add_between(std::vector<std::uint64_t>& changes, std::size_t first, std::size_t end, std::uint64_t amount) {
  changes[first] += amount;
  changes[end] -= amount;
}

}  // namespace

std::uint64_t Chains::most_whole_bytes() const {
  return chains.empty() ? 0 : std::ranges::max(chains | std::views::transform(&Chain::whole_bytes));
}

bool is_oversized(const DeviceTensor& tensor, std::uint64_t buffer_bytes) {
  return tensor.count > max_elements || tensor.padded_bytes() > buffer_bytes;
}

std::optional<Halves> halves_for_bands(const Operation& operation, const std::vector<bool>& banded) {
  std::vector<SplitAxis> axes = operation.primitive->split_axes(operation);
  // Such parts each store some elements all over the result, which must not be taken for a band of it.
  std::erase_if(axes, [](const SplitAxis& axis) { return axis.inner == 0; });
  return best_split(operation, axes, [&](const Operation& part) {
    std::uint64_t elements = 0;
    part.for_each_read([&](const Value& x) { elements += banded[x.tensor] ? interval_of(x).size() : 0; });
    return elements;
  });
}

ChainFinder::ChainFinder(const Program& program, const Work& work, std::uint64_t buffer_bytes)
    : program_(program), work_(work), bandable_(program.tensor_count()), places_(program.operation_count()) {
  for (std::size_t place = 0; place < work.live.size(); ++place) {
    places_[work.live[place]] = place;
    const Operation& operation = program.operation(work.live[place]);
    for (const Value& y : operation.outputs) spans_.try_emplace(y.tensor, place).first->second.last = place;
    operation.for_each_read([&](const Value& x) { spans_[x.tensor].last = place; });
  }
  for (const Value& y : program.outputs) spans_[y.tensor].last = work.live.size();
  std::erase_if(spans_, [&](const auto& span) { return program.slot(span.first).residence != Residence::arena; });
  find_bandable();
  check_whole_tensors();
  find_passing_bytes(buffer_bytes);
}

void ChainFinder::find_bandable() {
  for (const TensorId tensor : std::views::keys(spans_)) bandable_[tensor] = !program_.slot(tensor).producers.empty();
  for (const Value& y : program_.outputs) bandable_[y.tensor] = false;
  for (const std::size_t index : work_.live) {
    const Operation& operation = program_.operation(index);
    if (!has_parts(program_, operation)) {
      operation.for_each_read([&](const Value& x) { bandable_[x.tensor] = false; });
      for (const Value& y : operation.outputs) bandable_[y.tensor] = false;
      continue;
    }
    const Value& y = operation.outputs[0];
    rule_out_if_wide(y.tensor, written_by(parts_that_write(operation, middle_of(interval_of(y)))));
  }
  // Backwards, since how an operation is divided depends on whether its own result can be in bands.
  for (const std::size_t index : work_.live | std::views::reverse) {
    if (has_parts(program_, program_.operation(index))) rule_out_wide_reads(program_.operation(index));
  }
}

void ChainFinder::rule_out_if_wide(TensorId tensor, const Interval& needed) {
  if (2 * needed.size() > work_.tensors[tensor].count) bandable_[tensor] = false;
}

void ChainFinder::rule_out_wide_reads(const Operation& operation) {
  std::vector parts{operation};
  if (const Value& y = operation.outputs[0]; bandable_[y.tensor]) {
    parts = parts_that_write(operation, middle_of(interval_of(y)));
  } else {
    for (int step = 0; step < probe_halvings; ++step) {
      if (std::optional<Halves> halves = halves_for_bands(parts[0], bandable_)) parts[0] = (*halves)[0];
    }
  }
  std::map<TensorId, Interval> needed;
  for (const Operation& part : parts) part.for_each_read([&](const Value& x) { needed[x.tensor].add(interval_of(x)); });
  for (const auto& [tensor, interval] : needed) rule_out_if_wide(tensor, interval);
}

// Its kernel would refuse it too, but only after everything else has been divided into bands.
void ChainFinder::check_whole_tensors() const {
  for (const std::size_t index : work_.live) {
    const Operation& operation = program_.operation(index);
    for (const Value& y : operation.outputs) {
      if (bandable_[y.tensor] || work_.tensors[y.tensor].count <= max_elements) continue;
      const std::string cause = formatted("a tensor has more than {} elements, and cannot be in bands", max_elements);
      if (operation.sources.empty()) throw Error(cause);
      fail_in(describe(*operation.sources[0]), Error(cause));
    }
  }
}

void ChainFinder::find_passing_bytes(std::uint64_t buffer_bytes) {
  passing_bytes_.resize(work_.live.size() + 1);
  std::vector<std::uint64_t> oversized(passing_bytes_.size());
  for (const auto& [tensor, span] : spans_) {
    const DeviceTensor& form = work_.tensors[tensor];
    add_between(passing_bytes_, span.first, span.last, form.padded_bytes());
    if (bandable_[tensor] && is_oversized(form, buffer_bytes)) add_between(oversized, span.first, span.last, 1);
  }
  std::partial_sum(passing_bytes_.begin(), passing_bytes_.end(), passing_bytes_.begin());
  std::partial_sum(oversized.begin(), oversized.end(), oversized.begin());
  for (std::size_t place = 0; place < oversized.size(); ++place) {
    if (oversized[place] > 0) passing_bytes_[place] = never_cut;
  }
}

std::vector<std::uint64_t> ChainFinder::thresholds() const {
  // Steps of an eighth, down to where what passes no longer matters.
  constexpr std::uint64_t range = 256;
  std::vector<std::uint64_t> sorted = passing_bytes_;
  std::erase(sorted, never_cut);
  std::ranges::sort(sorted, std::greater());
  std::vector<std::uint64_t> kept{sorted[0]};
  for (const std::uint64_t bytes : sorted) {
    if (bytes < kept.back() - kept.back() / 8 && bytes > sorted[0] / range) kept.push_back(bytes);
  }
  kept.push_back(0);
  return kept;
}

Chains ChainFinder::cut(std::uint64_t threshold) const {
  // The cuts before each place.
  std::vector<std::size_t> pieces{0};
  for (const std::uint64_t bytes : passing_bytes_) pieces.push_back(pieces.back() + (bytes <= threshold ? 1 : 0));
  Chains found{.banded = bandable_};
  for (const auto& [tensor, span] : spans_) {
    if (pieces[span.first] != pieces[span.last]) found.banded[tensor] = false;
  }

  // The writers of a tensor within one piece share their bands, and so run where the last of them stands.
  std::map<std::pair<TensorId, std::size_t>, std::size_t> begun;
  for (std::size_t place = work_.live.size(); place-- > 0;) {
    const Operation& operation = program_.operation(work_.live[place]);
    const TensorId made = operation.outputs[0].tensor;
    if (found.banded[made]) continue;
    bool reads_bands = false;
    operation.for_each_read([&](const Value& x) { reads_bands = reads_bands || found.banded[x.tensor]; });
    std::size_t number = found.chains.size();
    if (reads_bands) number = begun.try_emplace({made, pieces[place]}, number).first->second;
    if (number == found.chains.size()) found.chains.emplace_back();
    found.chains[number].last.push_back(work_.live[place]);
  }
  std::ranges::reverse(found.chains);
  for (Chain& chain : found.chains) find_inner(chain, found.banded);
  count_whole_bytes(found);
  return found;
}

void ChainFinder::find_inner(Chain& chain, const std::vector<bool>& banded) const {
  std::set<TensorId> seen;
  std::vector<std::size_t> unvisited = chain.last;
  while (!unvisited.empty()) {
    const Operation& operation = program_.operation(unvisited.back());
    unvisited.pop_back();
    operation.for_each_read([&](const Value& x) {
      if (!banded[x.tensor] || !seen.insert(x.tensor).second) return;
      const auto& producers = program_.slot(x.tensor).producers;
      unvisited.insert(unvisited.end(), producers.begin(), producers.end());
      chain.inner.insert(chain.inner.end(), producers.begin(), producers.end());
    });
  }
  std::ranges::sort(chain.inner, {}, [&](std::size_t index) { return places_[index]; });
}

void ChainFinder::count_whole_bytes(Chains& chains) const {
  std::map<TensorId, Span> spans;
  for (const Value& x : program_.inputs) spans[x.tensor] = {};
  for (std::size_t number = 0; number < chains.chains.size(); ++number) {
    const auto use = [&](const Value& x) { spans.try_emplace(x.tensor, number).first->second.last = number; };
    for (const auto* const indices : {&chains.chains[number].inner, &chains.chains[number].last}) {
      for (const std::size_t index : *indices) {
        program_.operation(index).for_each_read(use);
        std::ranges::for_each(program_.operation(index).outputs, use);
      }
    }
  }
  for (const Value& y : program_.outputs) spans[y.tensor].last = chains.chains.size();
  std::vector<std::uint64_t> changes(chains.chains.size() + 2);
  for (const auto& [tensor, span] : spans) {
    if (spans_.contains(tensor) && !chains.banded[tensor]) {
      add_between(changes, span.first, span.last + 1, work_.tensors[tensor].padded_bytes());
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  for (std::size_t number = 0; Chain& chain : chains.chains) chain.whole_bytes = changes[number++];
}

}  // namespace hekla
