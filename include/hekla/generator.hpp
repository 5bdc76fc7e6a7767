#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "hekla/session.hpp"

namespace hekla {

using Token = std::int32_t;
using SequenceId = std::uint64_t;

struct GeneratorOptions {
  Precision precision = Precision::fp16;
  Storage storage = Storage::buffer;
  /// The most tokens of one sequence. By default the model's own, which it may not pass.
  std::optional<std::int64_t> context_length;
  /// The tokens that end a generation. By default the model's own.
  std::optional<std::vector<Token>> end_tokens;
  /// The most tokens of a prompt that one run takes.
  std::int64_t chunk_tokens = 512;
  /// The most sequences that one run decodes.
  std::int64_t batch_sequences = 16;

  // As in `SessionOptions`.
  std::function<void(std::string_view task, std::size_t done, std::size_t total)> progress;
  std::function<bool()> is_interrupted;
};

/// How a prompt is continued. Logits pass the penalty, the temperature, top-k, top-p and min-p, in that order.
struct GenerationOptions {
  std::optional<std::int64_t> max_tokens;  ///< Without it, up to an end token or the context's end.
  float temperature = 0;                   ///< 0 takes the likeliest token.
  std::int64_t top_k = 0;                  ///< 0 keeps all.
  float top_p = 1;
  float min_p = 0;
  /// Divides the positive logits, and multiplies the negative ones, of all tokens that the sequence holds.
  float repetition_penalty = 1;
  std::optional<std::uint64_t> seed;  ///< Without it, one is drawn.
  bool stops_at_end_tokens = true;
  bool returns_logits = false;
};

/// Why a generation has ended.
enum class Finish : std::uint8_t { none, end_token, max_tokens, context_length };

struct GeneratedToken {
  SequenceId sequence = 0;
  Token token = 0;  ///< An end token is returned like any other.
  Finish finish = Finish::none;
  Tensor logits;  ///< With `returns_logits`: float32, as the model gives them.
};

struct GeneratorStatistics {
  // Of the latest step.
  std::uint64_t dispatches = 0;
  std::uint64_t submits = 0;
  std::optional<double> device_seconds;
  // Device memory.
  std::uint64_t weight_bytes = 0;
  std::uint64_t cache_bytes = 0;
  std::uint64_t activation_bytes = 0;
  // Since the generator began.
  std::uint64_t plans = 0;
  std::uint64_t computed_tokens = 0;
};

/// Tokens to tokens, for any number of sequences on one copy of a decoder. Calls from several threads take turns.
class Generator {
 public:
  /// Throws if the model is no decoder, has operators that Hekla lacks, or is larger than the device's memory.
  HEKLA_API Generator(const Model& model, const Device& device, GeneratorOptions options = {});

  /// Continues one prompt to its end, or until `on_token` returns false, and returns the new tokens. Its cache is kept
  /// for the next call. Not while other sequences are running.
  HEKLA_API std::vector<Token> generate(std::span<const Token> prompt, const GenerationOptions& options = {},
                                        const std::function<bool(const GeneratedToken&)>& on_token = {},
                                        const std::stop_token& stop = {});

  /// The float32 logits after each of the tokens: [token, vocabulary].
  HEKLA_API Tensor logits(std::span<const Token> tokens, const std::stop_token& stop = {});

  /// An empty sequence, which takes no memory yet.
  HEKLA_API SequenceId add_sequence();
  /// Frees its cache.
  HEKLA_API void remove_sequence(SequenceId sequence);
  /// Makes `prompt` the whole of a sequence, which then runs. The longest prefix that this or any other sequence has
  /// in its cache is not computed again. Returns the length of that prefix.
  HEKLA_API std::int64_t start(SequenceId sequence, std::span<const Token> prompt,
                               const GenerationOptions& options = {});
  /// Ends its generation, and keeps its cache.
  HEKLA_API void stop(SequenceId sequence);
  /// Its prompt, and the tokens since.
  [[nodiscard]] HEKLA_API std::vector<Token> tokens(SequenceId sequence) const;

  /// Computes one chunk of the oldest unfinished prompt, and a token for each running sequence that is past its prompt.
  /// May return none. A step that throws, as it does once `stop` is requested, loses no token: the next returns them.
  HEKLA_API std::vector<GeneratedToken> step(const std::stop_token& stop = {});
  /// Whether any sequence is running.
  [[nodiscard]] HEKLA_API bool is_running() const;
  /// Whether this one is. After a step that has thrown, that tells which sequences it has stopped.
  [[nodiscard]] HEKLA_API bool is_running(SequenceId sequence) const;

  /// Nothing if neither the model nor the options limit it.
  [[nodiscard]] HEKLA_API std::optional<std::int64_t> context_length() const;
  [[nodiscard]] HEKLA_API const std::vector<Token>& end_tokens() const;
  [[nodiscard]] HEKLA_API GeneratorStatistics statistics() const;

 private:
  friend struct GeneratorAccess;
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace hekla
