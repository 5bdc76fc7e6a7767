#include "hekla/generator.hpp"

#include <algorithm>
#include <mutex>
#include <random>
#include <ranges>

#include "backend/base/forks.hpp"
#include "backend/execution/host_tensor.hpp"
#include "generation/sampling.hpp"
#include "generation/steps.hpp"
#include "runtime/context.hpp"

namespace hekla {
namespace {

const Gpu& gpu_of(const Device& device) {
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) throw Error("a generator needs a Vulkan device, not the reference", Cause::unsupported);
  return *gpu;
}

GeneratorOptions checked(GeneratorOptions options) {
  constexpr std::int64_t most = 1 << 16;
  if (options.chunk_tokens < 1 || options.chunk_tokens > most)
    fail("chunk_tokens must be from 1 to {}, not {}", most, options.chunk_tokens);
  if (options.batch_sequences < 1 || options.batch_sequences > most)
    fail("batch_sequences must be from 1 to {}, not {}", most, options.batch_sequences);
  if (options.context_length.value_or(1) < 1)
    fail("context_length must be at least 1, not {}", *options.context_length);
  return options;
}

}  // namespace

struct Generator::Parts {
  struct Sequence {
    std::vector<Token> tokens;
    /// How many of them its cache holds, and whether with the angles of a long sequence.
    std::int64_t cached = 0;
    bool cached_as_long = false;
    /// While it runs.
    std::optional<GenerationOptions> options;
    std::int64_t prompt_length = 0;
    /// Prompts are computed in the order of these numbers.
    std::uint64_t turn = 0;

    [[nodiscard]] std::int64_t waiting() const { return std::ssize(tokens) - cached; }
  };

  Parts(Model given, const Device& device, GeneratorOptions chosen)
      : model(std::move(given)),
        options(checked(std::move(chosen))),
        steps(*ModelAccess::graph(model), gpu_of(device), options) {
    const std::optional<std::int64_t> own = steps.planner().context_length();
    if (own && options.context_length > own)
      fail("a context of {} tokens is more than the model's {}", *options.context_length, *own);
    if (!options.context_length) options.context_length = own;
    end_tokens = options.end_tokens.value_or(steps.planner().decoder().end_tokens);
  }

  Model model;
  GeneratorOptions options;
  std::vector<Token> end_tokens;
  Steps steps;
  std::map<SequenceId, Sequence> sequences;
  /// Numbers both sequences and turns.
  std::uint64_t counter = 0;
  /// The one that `generate` uses.
  std::optional<SequenceId> own_sequence;
  /// What the next step returns.
  std::vector<GeneratedToken> ready;
  Origin origin;
  /// Recursive, since `generate` calls back.
  std::recursive_mutex mutex;
  bool is_stepping = false;

  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() {
    origin.check();
    std::unique_lock held(mutex);
    if (is_stepping) fail("a callback cannot use the generator whose run it has interrupted");
    return held;
  }

  Sequence& find(SequenceId id) {
    const auto found = sequences.find(id);
    if (found == sequences.end()) fail("the generator has no sequence {}", id);
    return found->second;
  }

  [[nodiscard]] bool is_long(std::span<const Token> tokens) const {
    const std::optional<std::int64_t> limit = steps.planner().decoder().long_after;
    return limit && std::ssize(tokens) > *limit;
  }

  void check_prompt(std::span<const Token> prompt) const {
    if (prompt.empty()) fail("a prompt needs at least one token");
    if (options.context_length && std::ssize(prompt) > *options.context_length)
      fail("the prompt has {} tokens, and the context holds {}", prompt.size(), *options.context_length);
    for (const Token token : prompt) {
      if (token < 0 || token >= steps.planner().vocabulary())
        fail("the token {} is outside the vocabulary of {}", token, steps.planner().vocabulary());
    }
  }

  /// How much of a prompt a sequence's cache holds. The last token is left, since its logits are needed.
  [[nodiscard]] std::int64_t prefix_in(const Sequence& sequence, std::span<const Token> prompt) const {
    if (sequence.cached_as_long != is_long(prompt)) return 0;
    const std::span held = std::span(sequence.tokens).first(sequence.cached);
    return std::ranges::mismatch(held, prompt.first(prompt.size() - 1)).in1 - held.begin();
  }

  void halt(SequenceId id) {
    find(id).options.reset();
    std::erase_if(ready, [&](const GeneratedToken& token) { return token.sequence == id; });
  }

  Steps::Result run(std::span<const StepRow> rows, bool as_long, StepOutput output, const std::stop_token& stop) {
    const auto checkpoint = [&] { check_cancellation(stop, options.is_interrupted); };
    const std::unique_ptr<bool, void (*)(bool*)> stepping(&is_stepping, [](bool* flag) { *flag = false; });
    is_stepping = true;
    return steps.run(rows, as_long, output, checkpoint);
  }

  void accept(SequenceId id, Token token, Tensor logits) {
    Sequence& sequence = find(id);
    sequence.tokens.push_back(token);
    const std::int64_t length = std::ssize(sequence.tokens);
    const GenerationOptions own = sequence.options.value();
    Finish finish = Finish::none;
    if (options.context_length && length >= *options.context_length) finish = Finish::context_length;
    if (length - sequence.prompt_length == own.max_tokens) finish = Finish::max_tokens;
    if (own.stops_at_end_tokens && std::ranges::count(end_tokens, token) > 0) finish = Finish::end_token;
    if (finish != Finish::none) sequence.options.reset();
    if (is_long(sequence.tokens) != sequence.cached_as_long) sequence.cached = 0;
    ready.push_back({.sequence = id, .token = token, .finish = finish, .logits = std::move(logits)});
  }

  /// Computes the next `count` tokens of each sequence, and samples for those that then have none waiting.
  void advance(std::span<const SequenceId> ids, std::int64_t count, const std::stop_token& stop) {
    std::vector<StepRow> rows;
    bool with_logits = false;
    for (const SequenceId id : ids) {
      Sequence& sequence = find(id);
      make_room(id, sequence);
      rows.push_back(
          {id, std::span(sequence.tokens).first(sequence.cached + count), sequence.cached, &sequence.options.value()});
      with_logits = with_logits || rows.back().options->returns_logits;
    }
    const bool as_long = is_long(find(ids[0]).tokens);
    const Steps::Result result =
        run(rows, as_long, with_logits ? StepOutput::tokens_and_logits : StepOutput::tokens, stop);
    std::optional<SequenceId> failed;
    for (std::int64_t row = 0; row < std::ssize(ids); ++row) {
      Sequence& sequence = find(ids[row]);
      sequence.cached += count;
      sequence.cached_as_long = as_long;
      if (sequence.waiting() > 0) continue;
      if (result.tokens[row] == no_token) {
        failed = ids[row];
        sequence.options.reset();
        sequence.cached = 0;
        continue;
      }
      const Value all = dense_view(0, DataType::float32, {std::ssize(ids), steps.planner().vocabulary()});
      accept(ids[row], result.tokens[row],
             rows[row].options->returns_logits ? read_view(result.logits, pick(all, 0, row)).clone() : Tensor());
    }
    if (failed) {
      fail("the logits of sequence {} are not finite{}", *failed,
           options.precision == Precision::fp32 ? "" : "; if an activation has overflowed, the precision fp32 will do");
    }
  }

  /// A sequence for which there is no memory is stopped, so that the others can go on.
  void make_room(SequenceId id, Sequence& sequence) {
    try {
      steps.pool().reserve(id, std::ssize(sequence.tokens), sequence.cached);
    } catch (const Error&) {
      sequence.options.reset();
      throw;
    }
  }

  void step(const std::stop_token& stop) {
    steps.begin_step();
    std::optional<SequenceId> prompting;
    std::array<std::vector<SequenceId>, 2> decoding;  // The short ones, and the long ones.
    for (const auto& [id, sequence] : sequences) {
      if (!sequence.options) continue;
      if (sequence.waiting() == 1) {
        decoding.at(is_long(sequence.tokens) ? 1 : 0).push_back(id);
      } else if (!prompting || sequence.turn < find(*prompting).turn) {
        prompting = id;
      }
    }
    const std::size_t batch = steps.planner().decoder().batches ? options.batch_sequences : 1;
    for (const std::span<const SequenceId> ids : decoding) {
      for (std::size_t first = 0; first < ids.size(); first += batch)
        advance(ids.subspan(first, std::min(batch, ids.size() - first)), 1, stop);
    }
    if (prompting) advance({&*prompting, 1}, std::min(find(*prompting).waiting(), options.chunk_tokens), stop);
  }
};

Generator::Generator(const Model& model, const Device& device, GeneratorOptions options)
    : parts_(owned_by_process(new Parts(model, device, std::move(options)))) {}

SequenceId Generator::add_sequence() {
  const auto lock = parts_->lock();
  return parts_->sequences.try_emplace(++parts_->counter).first->first;
}

void Generator::remove_sequence(SequenceId sequence) {
  const auto lock = parts_->lock();
  parts_->halt(sequence);
  parts_->sequences.erase(sequence);
  if (parts_->own_sequence == sequence) parts_->own_sequence.reset();
  parts_->steps.pool().release(sequence);
}

std::int64_t Generator::start(SequenceId sequence, std::span<const Token> prompt, const GenerationOptions& options) {
  const auto lock = parts_->lock();
  Parts::Sequence& own = parts_->find(sequence);
  check_options(options);
  parts_->check_prompt(prompt);
  std::int64_t prefix = parts_->prefix_in(own, prompt);
  CachePool& pool = parts_->steps.pool();
  pool.reserve(sequence, std::ssize(prompt), prefix);
  parts_->halt(sequence);
  own.cached = prefix;
  const auto& [donor, other] = *std::ranges::max_element(
      parts_->sequences, {}, [&](const auto& entry) { return parts_->prefix_in(entry.second, prompt); });
  if (const std::int64_t longer = parts_->prefix_in(other, prompt); longer > prefix) {
    pool.copy(donor, sequence, longer);
    prefix = longer;
  }
  GenerationOptions seeded = options;
  if (!seeded.seed) {
    std::random_device entropy;
    seeded.seed = std::uniform_int_distribution<std::uint64_t>()(entropy);
  }
  own = {.tokens = {prompt.begin(), prompt.end()},
         .cached = prefix,
         .cached_as_long = parts_->is_long(prompt),
         .options = seeded,
         .prompt_length = std::ssize(prompt),
         .turn = ++parts_->counter};
  return prefix;
}

void Generator::stop(SequenceId sequence) {
  const auto lock = parts_->lock();
  parts_->halt(sequence);
}

std::vector<Token> Generator::tokens(SequenceId sequence) const {
  const auto lock = parts_->lock();
  return parts_->find(sequence).tokens;
}

std::vector<GeneratedToken> Generator::step(const std::stop_token& stop) {
  const auto lock = parts_->lock();
  parts_->step(stop);
  return std::exchange(parts_->ready, {});
}

bool Generator::is_running() const {
  const auto lock = parts_->lock();
  return std::ranges::any_of(std::views::keys(parts_->sequences), [&](SequenceId id) { return is_running(id); });
}

bool Generator::is_running(SequenceId sequence) const {
  const auto lock = parts_->lock();
  return parts_->find(sequence).options || std::ranges::count(parts_->ready, sequence, &GeneratedToken::sequence) > 0;
}

std::vector<Token> Generator::generate(std::span<const Token> prompt, const GenerationOptions& options,
                                       const std::function<bool(const GeneratedToken&)>& on_token,
                                       const std::stop_token& stop) {
  const auto lock = parts_->lock();
  if (is_running()) fail("other sequences are running, whose tokens only `step` returns");
  if (!parts_->own_sequence) parts_->own_sequence = add_sequence();
  const SequenceId own = parts_->own_sequence.value();
  start(own, prompt, options);
  std::vector<Token> fresh;
  try {
    while (parts_->find(own).options) {
      for (const GeneratedToken& next : step(stop)) {
        if (next.sequence != own) fail("a callback of `generate` cannot start another sequence");
        fresh.push_back(next.token);
        if (on_token && !on_token(next)) parts_->halt(own);
      }
    }
  } catch (...) {
    if (parts_->own_sequence == own) parts_->halt(own);
    throw;
  }
  return fresh;
}

Tensor Generator::logits(std::span<const Token> tokens, const std::stop_token& stop) {
  const auto lock = parts_->lock();
  parts_->check_prompt(tokens);
  const std::int64_t count = std::ssize(tokens);
  const std::int64_t vocabulary = parts_->steps.planner().vocabulary();
  // The logits of a chunk fit one binding on any device.
  constexpr std::int64_t most_logits = 1 << 24;
  const std::int64_t chunk = std::clamp<std::int64_t>(most_logits / vocabulary, 1, parts_->options.chunk_tokens);
  std::vector<float> all;
  all.reserve(count * vocabulary);
  const SequenceId id = ++parts_->counter;
  parts_->steps.begin_step();
  parts_->steps.pool().reserve(id, count, 0);
  try {
    for (std::int64_t past = 0; past < count; past += chunk) {
      const StepRow row{.sequence = id, .tokens = tokens.first(std::min(past + chunk, count)), .past = past};
      const Tensor part = parts_->run({&row, 1}, parts_->is_long(tokens), StepOutput::all_logits, stop).logits;
      all.insert(all.end(), part.values<float>().begin(), part.values<float>().end());
    }
  } catch (...) {
    parts_->steps.pool().release(id);
    throw;
  }
  parts_->steps.pool().release(id);
  return Tensor::of(DataType::float32, {count, vocabulary}, std::move(all));
}

std::optional<std::int64_t> Generator::context_length() const { return parts_->options.context_length; }

const std::vector<Token>& Generator::end_tokens() const { return parts_->end_tokens; }

GeneratorStatistics Generator::statistics() const {
  const auto lock = parts_->lock();
  return parts_->steps.statistics();
}

StepProfile GeneratorAccess::profile(const Generator& generator) {
  const auto lock = generator.parts_->lock();
  return generator.parts_->steps.profile();
}

}  // namespace hekla
