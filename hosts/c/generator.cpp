#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

struct hekla_generator {
  Generator generator;
  /// What the latest step or `hekla_generator_logits` has handed out.
  std::vector<GeneratedToken> stepped;
  std::vector<hekla_generated_token> list;
  Tensor logits;
};

namespace {

GenerationOptions generation_options(const hekla_generation_options* options) {
  const hekla_generation_options given = current(options);
  GenerationOptions own{.temperature = given.temperature,
                        .top_k = given.top_k,
                        .top_p = given.top_p == 0 ? 1 : given.top_p,
                        .min_p = given.min_p,
                        .repetition_penalty = given.repetition_penalty == 0 ? 1 : given.repetition_penalty,
                        .stops_at_end_tokens = given.ignores_end_tokens == 0,
                        .returns_logits = given.returns_logits != 0};
  if (given.max_tokens != 0) own.max_tokens = given.max_tokens;
  if (given.seed != nullptr) own.seed = *given.seed;
  return own;
}

hekla_generated_token token_of(const GeneratedToken& next) {
  const std::span<const float> logits = next.logits.values<float>();
  return {next.sequence, next.token, static_cast<std::int32_t>(next.finish), logits.empty() ? nullptr : logits.data(),
          logits.size()};
}

}  // namespace

hekla_status hekla_generator_create(const hekla_model* model, const hekla_device* device,
                                    const hekla_generator_options* options, hekla_generator** generator) {
  return create(generator, [&] {
    const hekla_generator_options given = current(options);
    GeneratorOptions own{.storage = choice_of(given.storage, Storage::image, "storage")};
    if (given.precision != nullptr) own.precision = choice_of(*given.precision, Precision::fp16, "precision");
    if (given.context_length != 0) own.context_length = given.context_length;
    if (given.end_tokens != nullptr) own.end_tokens.emplace(given.end_tokens, given.end_tokens + given.end_token_count);
    if (given.chunk_tokens != 0) own.chunk_tokens = given.chunk_tokens;
    if (given.batch_sequences != 0) own.batch_sequences = given.batch_sequences;
    if (given.is_interrupted != nullptr)
      own.is_interrupted = [given] { return given.is_interrupted(given.context) != 0; };
    return hekla_generator{
        Generator(required(model, "model").model, required(device, "device").device, std::move(own))};
  });
}

hekla_status hekla_generator_generate(hekla_generator* generator, const int32_t* prompt, size_t count,
                                      const hekla_generation_options* options,
                                      int (*on_token)(void* context, const hekla_generated_token* token),
                                      void* context) {
  return guarded([&] {
    if (on_token == nullptr) throw std::invalid_argument("on_token is null");
    const auto pass_on = [&](const GeneratedToken& next) {
      const hekla_generated_token token = token_of(next);
      return on_token(context, &token) != 0;
    };
    required(generator, "generator")
        .generator.generate(list_of(prompt, count, "prompt"), generation_options(options), pass_on);
  });
}

hekla_status hekla_generator_logits(hekla_generator* generator, const int32_t* tokens, size_t count,
                                    hekla_tensor* logits) {
  return guarded([&] {
    hekla_generator& own = required(generator, "generator");
    required(logits, "logits") = {};
    own.logits = own.generator.logits(list_of(tokens, count, "tokens"));
    *logits = {"logits", HEKLA_FLOAT32, 2, own.logits.shape().data(), own.logits.bytes().data()};
  });
}

hekla_status hekla_generator_add_sequence(hekla_generator* generator, uint64_t* sequence) {
  return guarded([&] {
    std::uint64_t& result = required(sequence, "sequence");
    result = required(generator, "generator").generator.add_sequence();
  });
}

hekla_status hekla_generator_remove_sequence(hekla_generator* generator, uint64_t sequence) {
  return guarded([&] { required(generator, "generator").generator.remove_sequence(sequence); });
}

hekla_status hekla_generator_start(hekla_generator* generator, uint64_t sequence, const int32_t* prompt, size_t count,
                                   const hekla_generation_options* options, int64_t* reused) {
  return guarded([&] {
    const std::int64_t prefix =
        required(generator, "generator")
            .generator.start(sequence, list_of(prompt, count, "prompt"), generation_options(options));
    if (reused != nullptr) *reused = prefix;
  });
}

hekla_status hekla_generator_stop(hekla_generator* generator, uint64_t sequence) {
  return guarded([&] { required(generator, "generator").generator.stop(sequence); });
}

hekla_status hekla_generator_step(hekla_generator* generator, const hekla_generated_token** tokens, size_t* count) {
  return guarded([&] {
    hekla_generator& own = required(generator, "generator");
    required(tokens, "tokens") = nullptr;
    required(count, "count") = 0;
    own.stepped = own.generator.step();
    own.list.resize(own.stepped.size());
    std::ranges::transform(own.stepped, own.list.begin(), token_of);
    *tokens = own.list.data();
    *count = own.list.size();
  });
}

int hekla_generator_is_running(const hekla_generator* generator) {
  bool running = false;
  guarded([&] { running = required(generator, "generator").generator.is_running(); });
  return running ? 1 : 0;
}

void hekla_generator_free(hekla_generator* generator) { delete generator; }
