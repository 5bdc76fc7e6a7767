#include "backend/plan/bands.hpp"

#include <algorithm>
#include <ranges>

#include "backend/plan/arena.hpp"

namespace hekla {
namespace {

// Whichever ends the halving first. Both keep planning within seconds.
constexpr std::size_t most_bands_of_a_chain = 4096;
constexpr std::size_t most_parts_of_a_chain = 100'000;

/// Gives a band's operations tensors that hold only what it needs.
class BandWriter {
 public:
  BandWriter(Program& program, Work& work, const Band& band) : program_(program), work_(work), band_(band) {
    for (const auto& [tensor, interval] : band.held) {
      const TensorId own = program.add_tensor(program.slot(tensor).type, {interval.size()}).tensor;
      // Even one that is made from constants alone is held as the whole would be.
      program.slot(own).constant = false;
      program.slot(own).residence = Residence::arena;
      DeviceTensor part = work.tensors[tensor];
      part.count = interval.size();
      work.tensors.push_back(std::move(part));
      tensors_[tensor] = own;
    }
  }

  void write(std::size_t stage) {
    for (Operation part : band_.operations) {
      for (std::vector<Value>* const values : {&part.inputs, &part.outputs, &part.epilogue.operands}) {
        for (Value& x : *values) move(x);
      }
      work_.live.push_back(program_.operation_count());
      work_.stages.push_back(stage);
      program_.add(std::move(part));
    }
  }

 private:
  void move(Value& x) const {
    const auto own = tensors_.find(x.tensor);
    if (own == tensors_.end()) return;
    x.offset -= band_.held.at(x.tensor).first;
    x.tensor = own->second;
  }

  Program& program_;
  Work& work_;
  const Band& band_;
  std::map<TensorId, TensorId> tensors_;
};

}  // namespace

Banding::Banding(const Program& program, const Work& work, Chains chains, std::uint64_t room,
                 std::uint64_t buffer_bytes)
    : program_(program),
      work_(work),
      chains_(std::move(chains)),
      buffer_bytes_(buffer_bytes),
      bands_(chains_.chains.size()),
      bytes_(chains_.most_whole_bytes()) {
  const std::uint64_t whole = bytes_;
  for (std::size_t number = 0; number < bands_.size(); ++number) {
    const Chain& chain = chains_.chains[number];
    if (chain.inner.empty()) continue;
    std::vector<Operation> last;
    last.reserve(chain.last.size());
    for (const std::size_t index : chain.last) last.push_back(program.operation(index));
    // Half of what is left, since kernels have scratch and the arena has gaps. Beside the tensors that are whole, bands
    // of less than an eighth would save little.
    const std::uint64_t allowed = std::max((std::max(room, whole) - chain.whole_bytes) / 2, whole / 8);
    const std::size_t most_bands = std::min(most_parts_of_a_chain / chain.inner.size(), most_bands_of_a_chain);
    divide(number, band_of(chain, last), last.size(), allowed, most_bands);
  }
}

Band Banding::band_of(const Chain& chain, std::vector<Operation> last) const {
  Band band{.operations = std::move(last)};
  std::map<TensorId, Interval> wanted;
  const auto want = [&](const Value& x) {
    if (chains_.banded[x.tensor] && x.count() > 0) wanted[x.tensor].add(interval_of(x));
  };
  for (const Operation& operation : band.operations) operation.for_each_read(want);
  for (const std::size_t index : chain.inner | std::views::reverse) {
    const Operation& whole = program_.operation(index);
    const auto asked = wanted.find(whole.outputs[0].tensor);
    if (asked == wanted.end()) continue;
    for (Operation& part : parts_that_write(whole, asked->second)) {
      part.for_each_read(want);
      band.held[asked->first].add(interval_of(part.outputs[0]));
      band.operations.push_back(std::move(part));
    }
  }
  for (const auto& [tensor, interval] : wanted) band.held[tensor].add(interval);
  std::ranges::reverse(band.operations);
  measure(band);
  return band;
}

void Banding::measure(Band& band) const {
  std::map<TensorId, Lifetime> lifetimes;
  for (std::size_t step = 0; step < band.operations.size(); ++step) {
    const auto use = [&](const Value& x) { lifetimes.try_emplace(x.tensor, 0, step).first->second.last = step; };
    band.operations[step].for_each_read(use);
    use(band.operations[step].outputs[0]);
  }
  std::vector<Lifetime> held;
  for (const auto& [tensor, interval] : band.held) {
    DeviceTensor form = work_.tensors[tensor];
    form.count = interval.size();
    held.emplace_back(lifetimes.at(tensor)).bytes = form.padded_bytes();
    band.oversized = band.oversized || is_oversized(form, buffer_bytes_);
  }
  band.bytes = peak_bytes(held);
}

void Banding::divide(std::size_t number, Band band, std::size_t last_count, std::uint64_t allowed,
                     std::size_t most_bands) {
  const Chain& chain = chains_.chains[number];
  if ((band.bytes > allowed || band.oversized) && most_bands > 1) {
    std::array<std::vector<Operation>, 2> last;
    for (const Operation& operation : std::span(band.operations).last(last_count)) {
      const std::optional<Halves> halves = halves_for_bands(operation, chains_.banded);
      last[0].push_back(halves ? (*halves)[0] : operation);
      if (halves) last[1].push_back((*halves)[1]);
    }
    std::array halves{band_of(chain, last[0]), band_of(chain, last[1])};
    // Once the halo is twice the band, halving saves a sixth of the memory for two thirds more work.
    const std::uint64_t larger = std::max(halves[0].bytes, halves[1].bytes);
    if (band.oversized ? larger < band.bytes : larger <= band.bytes / 6 * 5) {
      for (const std::size_t half : {0, 1}) {
        divide(number, std::move(halves.at(half)), last.at(half).size(), allowed, most_bands / 2);
      }
      return;
    }
  }
  bytes_ = std::max(bytes_, chain.whole_bytes + band.bytes);
  bands_[number].push_back(std::move(band));
}

Work Banding::add_to(Program& copy) const {
  Work work{.tensors = work_.tensors, .stages = std::vector<std::size_t>(copy.operation_count())};
  std::size_t stage = 0;
  for (std::size_t number = 0; number < bands_.size(); ++number) {
    const Chain& chain = chains_.chains[number];
    if (chain.inner.empty()) {
      work.live.push_back(chain.last[0]);
      work.stages[chain.last[0]] = stage;
      continue;
    }
    auto& producers = copy.slot(copy.operation(chain.last[0]).outputs[0].tensor).producers;
    for (const std::size_t index : chain.last) producers.erase(std::ranges::find(producers, index));
    for (const Band& band : bands_[number]) BandWriter(copy, work, band).write(++stage);
    work.bands += bands_[number].size();
    ++stage;
  }
  return work;
}

}  // namespace hekla
