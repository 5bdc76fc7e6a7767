#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/base/formatted.hpp"
#include "generation/steps.hpp"
#include "hekla/onnx.hpp"
#include "tools/stopwatch.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void generate(const SessionArguments& arguments, const GenerateArguments& options) {
  const Stopwatch since_start;
  ProgressLine progress;
  const Model model = load_decoder(arguments.model);
  const Device device = arguments.open_device();
  Generator generator(model, device,
                      {.precision = arguments.precision,
                       .storage = arguments.storage,
                       .context_length = options.context_length,
                       .progress = progress.callback()});
  const double loading = since_start.milliseconds() / 1000;

  std::vector<double> times;
  Finish finish = Finish::none;
  const std::vector<Token> tokens =
      generator.generate(options.tokens, options.generation, [&](const GeneratedToken& next) {
        progress.erase();
        times.push_back(since_start.milliseconds() / 1000);
        finish = next.finish;
        return options.json ||
               static_cast<bool>(std::cout << next.token << (finish == Finish::none ? ',' : '\n') << std::flush);
      });
  const double rate = static_cast<double>(times.size() - 1) / (times.back() - times.front());
  const StepProfile profile = options.profile ? GeneratorAccess::profile(generator) : StepProfile();
  if (!options.json) {
    std::cerr << formatted("the first token after {:.2f} s", times.front())
              << (times.size() > 1 ? formatted(", then {:.1f} a second\n", rate) : "\n");
    std::cerr << to_string(profile);
    return;
  }
  constexpr std::array reasons{"", "end_token", "max_tokens", "context_length"};
  const GeneratorStatistics statistics = generator.statistics();
  nlohmann::ordered_json report{{"device", device.info().name},
                                {"tokens", tokens},
                                {"finish", reasons.at(static_cast<std::size_t>(finish))},
                                {"load_seconds", loading},
                                {"first_token_seconds", times.front()},
                                {"tokens_per_second", times.size() > 1 ? nlohmann::ordered_json(rate) : nullptr},
                                {"dispatches", statistics.dispatches},
                                {"submits", statistics.submits},
                                {"plans", statistics.plans},
                                {"weight_bytes", statistics.weight_bytes},
                                {"cache_bytes", statistics.cache_bytes},
                                {"activation_bytes", statistics.activation_bytes}};
  for (const auto& [label, count, seconds] : profile)
    report["profile"].push_back({{"label", label}, {"count", count}, {"seconds", seconds}});
  std::cout << report.dump(2) << '\n';
}

}  // namespace hekla::tools
