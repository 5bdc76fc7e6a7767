// The measurements that need many runs of one session with changing inputs. Each prints one JSON object.

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "benchmark/measurements.hpp"
#include "hekla/onnx.hpp"

namespace hekla::benchmark {

void require_close(const Tensor& got, const Tensor& wanted, std::string_view name) {
  constexpr double tolerance = 1e-2;
  if (got.shape() != wanted.shape()) fail("{} has the wrong shape", name);
  const Reals right = reals_of(wanted);
  const double error = std::sqrt((reals_of(got) - right).square().sum() / right.square().sum());
  if (std::isnan(error) || error > tolerance) fail("{} has a relative error of {:.2g}", name, error);
}

namespace {

int run(int count, char** words) {
  CLI::App app("Measures Hekla in fp16, after checking its outputs", "hekla_benchmark");
  app.require_subcommand(1);
  std::filesystem::path path;
  std::string selector;
  const auto add = [&](const std::string& name, const std::string& description) {
    CLI::App* const command = app.add_subcommand(name, description);
    command->add_option("model", path, "An ONNX file; for generate and check, any decoder")->required();
    command->add_option("--device", selector, "An index or a part of a name");
    return command;
  };
  std::int64_t longest = 512;
  CLI::App* const lengths = add("lengths", "The extra cost of each new length of a text encoder");
  lengths->add_option("--longest", longest, "The last length")->check(CLI::PositiveNumber);
  std::int64_t tokens = 256;
  CLI::App* const decode = add("decode", "Greedy decoding with the key-value cache bound on the device");
  decode->add_option("--tokens", tokens, "How many")->check(CLI::PositiveNumber);
  GenerationTests tests;
  CLI::App* const generate = add("generate", "A generator's tokens a second");
  generate->add_option("--depth", tests.depth, "The tokens of the long prompt")->check(CLI::PositiveNumber);
  generate->add_flag("--only-decoding", tests.only_decoding, "Of one sequence, with no prompt");
  generate->add_flag("--profile", tests.profiles, "Show the dispatches of each test's last step");
  std::vector<Token> prompt;
  std::filesystem::path expected;
  CLI::App* const check = add("check", "Compare a generator's logits");
  check->add_option("--tokens", prompt, "The prompt")->required()->delimiter(',');
  check->add_option("--expected", expected, "A file of nothing but float32")->required();
  CLI11_PARSE(app, count, words);

  const Model model = generate->parsed() || check->parsed() ? load_decoder(path) : load_onnx(path);
  const Device device = Device::open(selector);
  nlohmann::json json{{"device", device.info().name}};
  Figures figures;
  if (lengths->parsed()) figures = measure_lengths(model, device, longest);
  if (decode->parsed()) figures = measure_decoding(model, device, tokens);
  if (generate->parsed()) figures = measure_generation(model, device, tests);
  if (check->parsed()) figures = check_generation(model, device, prompt, expected);
  for (const auto& [name, figure] : figures) {
    json[name] = std::visit([](auto number) { return nlohmann::json(number); }, figure);
  }
  std::cout << json.dump(2) << '\n';
  return 0;
}

}  // namespace
}  // namespace hekla::benchmark

int main(int count, char** words) {
  try {
    return hekla::benchmark::run(count, words);
  } catch (const std::exception& error) {
    std::cerr << "hekla_benchmark: " << error.what() << '\n';
    return 1;
  }
}
