#include "converter/checkpoint/rotary.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/base/arithmetic.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/parallel.hpp"

namespace hekla::checkpoint {
namespace {

constexpr std::int64_t most_rotated_features = 4096;
constexpr std::int64_t most_angles = 1 << 26;
constexpr double full_turn = 2 * std::numbers::pi;

/// What multiplies a frequency of which the share `scaled` is divided by `factor`.
double blended(double scaled, double factor) {
  scaled = std::clamp(scaled, 0.0, 1.0);
  return scaled / factor + 1 - scaled;
}

}  // namespace

Rotary::Rotary(double theta, std::int64_t size, std::int64_t head_size) : base(theta) {
  if (size < 2 || size % 2 != 0 || size > std::min(head_size, most_rotated_features))
    fail("rotary embedding cannot turn {} of a head's {} features", size, head_size);
  for (std::int64_t feature = 0; feature < size; feature += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(feature) / static_cast<double>(size)));
}

void Rotary::scale_linearly(double factor) {
  for (double& frequency : frequencies) frequency /= factor;
}

void Rotary::divide(std::span<const double> divisors) {
  if (divisors.size() != frequencies.size() || !std::ranges::all_of(divisors, [](double x) { return x > 0; }))
    fail("rotary scaling needs {} positive factors", frequencies.size());
  std::ranges::transform(frequencies, divisors, frequencies.begin(), std::divides());
}

void Rotary::scale_slow_pairs(double factor, double trained_length, double few_turns, double many_turns) {
  for (double& frequency : frequencies) {
    const double turns = trained_length * frequency / full_turn;
    frequency *= blended((many_turns - turns) / std::max(many_turns - few_turns, 1e-9), factor);
  }
}

void Rotary::scale_by_yarn(double factor, double trained_length, double few_turns, double many_turns) {
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_with = [&](double turns) {
    return pairs * std::log(trained_length / (turns * full_turn)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_with(many_turns)), 0.0);
  const double last = std::min(std::ceil(pair_with(few_turns)), 2 * pairs - 1);
  for (double pair = 0; double& frequency : frequencies)
    frequency *= blended((pair++ - first) / std::max(last - first, 0.001), factor);
  if (factor > 1) magnitude *= 1 + 0.1 * std::log(factor);
}

std::array<Tensor, 2> Rotary::tables(std::int64_t positions) const {
  constexpr std::int64_t positions_a_task = 4096;
  const std::int64_t pairs = std::ssize(frequencies);
  if (positions * pairs > most_angles) {
    fail("a context of {} tokens takes {} rotary angles, and the limit is {}", positions, positions * pairs,
         most_angles);
  }
  std::vector<float> cosines(positions * pairs);
  std::vector<float> sines(positions * pairs);
  for_each_in_parallel(divide_up(positions, positions_a_task), [&](std::size_t task) {
    const auto first = static_cast<std::int64_t>(task) * positions_a_task;
    for (std::int64_t position = first; position < std::min(first + positions_a_task, positions); ++position) {
      for (std::int64_t pair = 0; pair < pairs; ++pair) {
        const double angle = static_cast<double>(position) * frequencies[pair];
        cosines[position * pairs + pair] = static_cast<float>(magnitude * std::cos(angle));
        sines[position * pairs + pair] = static_cast<float>(magnitude * std::sin(angle));
      }
    }
  });
  return {Tensor::of(DataType::float32, {positions, pairs}, std::move(cosines)),
          Tensor::of(DataType::float32, {positions, pairs}, std::move(sines))};
}

}  // namespace hekla::checkpoint
