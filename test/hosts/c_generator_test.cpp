#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "hekla/hekla.h"
#include "hosts/c/handles.hpp"

namespace hekla::test {
namespace {

/// After the token `t` of 4, the likeliest is `t + 1`. The token 0 ends a text.
Model counting_decoder() {
  const auto node = [](const char* op, std::vector<std::string> inputs, const char* output,
                       Attributes attributes = {}) {
    return Node{
        .op = op, .version = 18, .inputs = std::move(inputs), .outputs = {output}, .attributes = std::move(attributes)};
  };
  const std::vector<float> table{0, 9, 0, 0, 0, 0, 9, 0, 0, 0, 0, 9, 9, 0, 0, 0};
  return Model::from_graph(
      {.inputs = {{"input_ids", DataType::int32}, {"past_key_values.0", DataType::float32, {{{1}, {1}, {}, {4}}}}},
       .outputs = {{"logits"}, {"present.0"}},
       .initializers = {{"table", Tensor::of(DataType::float32, {4, 4}, table)},
                        {"axis", Tensor::of(DataType::int64, {1}, std::vector<std::int64_t>{1})},
                        {"generation.end_tokens", Tensor::of(DataType::int64, {1}, std::vector<std::int64_t>{0})}},
       .nodes = {node("Gather", {"table", "input_ids"}, "logits"), node("Unsqueeze", {"logits", "axis"}, "fresh"),
                 node("Concat", {"past_key_values.0", "fresh"}, "both", {{"axis", 2}}),
                 node("Identity", {"both"}, "present.0")}});
}

}  // namespace

TEST_CASE("a generator through C", "[c]") {
  const hekla_model model(counting_decoder());
  const hekla_device device{Device::open()};
  bool interrupts = false;
  const hekla_generator_options options{.size = sizeof options,
                                        .is_interrupted = [](void* flag) { return *static_cast<bool*>(flag) ? 1 : 0; },
                                        .context = &interrupts};
  hekla_generator* generator = nullptr;
  REQUIRE(hekla_generator_create(&model, &device, &options, &generator) == HEKLA_OK);
  const std::unique_ptr<hekla_generator, void (*)(hekla_generator*)> owner(generator, hekla_generator_free);
  const std::array<std::int32_t, 2> prompt{3, 1};

  std::vector<std::int32_t> tokens;
  const auto collect = [](void* list, const hekla_generated_token* next) {
    static_cast<std::vector<std::int32_t>*>(list)->push_back(next->token);
    return 1;
  };
  REQUIRE(hekla_generator_generate(generator, prompt.data(), 2, nullptr, collect, &tokens) == HEKLA_OK);
  CHECK(tokens == std::vector{2, 3, 0});

  std::uint64_t sequence = 0;
  std::int64_t reused = 0;
  const hekla_generation_options once{.size = sizeof once, .max_tokens = 1, .returns_logits = 1};
  REQUIRE(hekla_generator_add_sequence(generator, &sequence) == HEKLA_OK);
  REQUIRE(hekla_generator_start(generator, sequence, prompt.data(), 2, &once, &reused) == HEKLA_OK);
  CHECK(reused == 1);
  const hekla_generated_token* made = nullptr;
  std::size_t count = 0;
  interrupts = true;
  CHECK(hekla_generator_step(generator, &made, &count) == HEKLA_CANCELLED);
  interrupts = false;
  REQUIRE(hekla_generator_is_running(generator) == 1);
  REQUIRE(hekla_generator_step(generator, &made, &count) == HEKLA_OK);
  REQUIRE(count == 1);
  CHECK(std::tuple(made->sequence, made->token, made->finish) == std::tuple(sequence, 2, HEKLA_FINISH_MAX_TOKENS));
  CHECK(std::vector(made->logits, made->logits + made->logit_count) == std::vector<float>{0, 0, 9, 0});
  CHECK(hekla_generator_is_running(generator) == 0);

  hekla_tensor logits{};
  REQUIRE(hekla_generator_logits(generator, prompt.data(), 2, &logits) == HEKLA_OK);
  CHECK(std::ranges::equal(c::view_of(logits).values<float>(), std::vector<float>{9, 0, 0, 0, 0, 0, 9, 0}));

  REQUIRE(hekla_generator_remove_sequence(generator, sequence) == HEKLA_OK);
  CHECK(hekla_generator_stop(generator, sequence) == HEKLA_FAILED);
  CHECK_THAT(hekla_last_error(), Catch::Matchers::ContainsSubstring("has no sequence"));
  CHECK(hekla_generator_step(nullptr, &made, &count) == HEKLA_INVALID_ARGUMENT);
}

}  // namespace hekla::test
