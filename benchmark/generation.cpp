#include <algorithm>
#include <iostream>
#include <random>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "benchmark/measurements.hpp"
#include "generation/steps.hpp"
#include "tools/stopwatch.hpp"

namespace hekla::benchmark {
namespace {

constexpr std::int64_t new_tokens = 128;
constexpr std::int64_t prompt_tokens = 512;
constexpr std::int64_t together = 16;
constexpr int repetitions = 3;

class Timer {
 public:
  Timer(const Model& model, const Device& device, bool profiles) : generator_(model, device), profiles_(profiles) {}

  /// Tokens a second, of all sequences, once each is past its prompt. They share all but its last token.
  double decode(std::int64_t sequences, std::int64_t depth, GenerationOptions options = {}) {
    options.stops_at_end_tokens = false;
    std::vector<Token> prompt = fresh_prompt(depth + 1);
    const std::vector<SequenceId> ids = add(sequences);
    generator_.start(ids[0], prompt, {.max_tokens = 1});
    finish();
    options.max_tokens = new_tokens;
    const double rate = median([&] {
      for (const SequenceId id : ids) {
        prompt.back() = fresh_prompt(1)[0];
        generator_.start(id, prompt, options);
      }
      return static_cast<double>(sequences * new_tokens) / finish();
    });
    statistics = generator_.statistics();
    remove(ids);
    return rate;
  }

  /// Tokens a second, up to the first new one.
  double prompt() {
    const std::vector<SequenceId> ids = add(1);
    const double rate = median([&] {
      std::vector<Token> tokens = fresh_prompt(prompt_tokens);
      const std::int64_t reused = generator_.start(ids[0], tokens, {.max_tokens = 1});
      return static_cast<double>(prompt_tokens - reused) / finish();
    });
    remove(ids);
    return rate;
  }

  /// At the end of the latest `decode`.
  GeneratorStatistics statistics;
  /// The plans that were made during timed repetitions.
  std::uint64_t late_plans = 0;

 private:
  std::vector<Token> fresh_prompt(std::int64_t length) {
    constexpr Token least_vocabulary = 256;
    std::vector<Token> tokens(length);
    std::ranges::generate(tokens, [&] { return static_cast<Token>(random_() % least_vocabulary); });
    return tokens;
  }

  std::vector<SequenceId> add(std::int64_t count) {
    std::vector<SequenceId> ids(count);
    std::ranges::generate(ids, [&] { return generator_.add_sequence(); });
    return ids;
  }

  void remove(std::span<const SequenceId> ids) {
    for (const SequenceId id : ids) generator_.remove_sequence(id);
  }

  /// Returns the seconds that it took.
  double finish() {
    const tools::Stopwatch stopwatch;
    while (generator_.is_running()) generator_.step();
    return stopwatch.milliseconds() / 1000;
  }

  /// Of `repetitions` figures, after an untimed one.
  double median(const std::function<double()>& measure) {
    measure();
    const std::uint64_t plans = generator_.statistics().plans;
    std::array<double, repetitions> figures{};
    std::ranges::generate(figures, measure);
    late_plans += generator_.statistics().plans - plans;
    std::ranges::sort(figures);
    if (profiles_) std::cerr << to_string(GeneratorAccess::profile(generator_)) << '\n';
    return figures[repetitions / 2];
  }

  Generator generator_;
  bool profiles_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
};

}  // namespace

Figures check_generation(const Model& model, const Device& device, const std::vector<Token>& tokens,
                         const std::filesystem::path& expected) {
  Generator generator(model, device);
  const Tensor logits = generator.logits(tokens);
  const MappedFile file = copy_of_file(expected);
  require_close(logits, Tensor(DataType::float32, logits.shape(), file.bytes), "a prompt's logits");
  const std::size_t row_bytes = file.bytes.size() / tokens.size();
  generator.generate(tokens, {.max_tokens = 1});
  for (const std::int64_t sequences : {std::int64_t{1}, std::min(together, std::ssize(tokens))}) {
    for (std::int64_t shorter = 0; shorter < sequences; ++shorter) {
      generator.start(generator.add_sequence(), std::span(tokens).first(tokens.size() - shorter),
                      {.max_tokens = 1, .returns_logits = true});
    }
    for (const GeneratedToken& next : generator.step()) {
      const std::size_t row = generator.tokens(next.sequence).size() - 2;
      require_close(next.logits,
                    Tensor(DataType::float32, next.logits.shape(), file.bytes.subspan(row * row_bytes, row_bytes)),
                    "a decoded token's logits");
    }
  }
  return {{"checked_tokens", tokens.size()}};
}

Figures measure_generation(const Model& model, const Device& device, const GenerationTests& tests) {
  Timer timer(model, device, tests.profiles);
  Figures figures{{"decode", timer.decode(1, 0)},
                  {"dispatches", timer.statistics.dispatches},
                  {"submits", timer.statistics.submits},
                  {"device_ms", timer.statistics.device_seconds.value_or(0) * 1000}};
  if (!tests.only_decoding) {
    figures["decode_drawn"] = timer.decode(
        1, 0,
        {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F, .repetition_penalty = 1.1F, .seed = 1});
    figures["prompt"] = timer.prompt();
    figures["decode_together"] = timer.decode(together, 0);
    figures["decode_deep"] = timer.decode(1, tests.depth);
  }
  figures["late_plans"] = timer.late_plans;
  figures["weight_bytes"] = timer.statistics.weight_bytes;
  return figures;
}

}  // namespace hekla::benchmark
