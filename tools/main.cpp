#include <CLI/CLI.hpp>
#include <iostream>

#include "backend/base/system.hpp"
#include "hekla/error.hpp"
#include "tools/operator_files.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
constexpr std::string_view message_prefix = "hekla: ";

struct Arguments {
  SessionArguments session;
  RunArguments run;
  GenerateArguments generate;
  BenchArguments bench;
  ProfileArguments profile;
  KernelArguments kernel;
  SelftestArguments selftest{.version = HEKLA_VERSION};
  bool all_variants = false;
  bool plan = false;
  bool clear = false;
  std::filesystem::path output;
};

CLI::App& add_model_command(CLI::App& app, const std::string& name, const std::string& summary, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_option("MODEL", arguments.session.model, "An .onnx, .hekla or GGUF file, or a folder of safetensors")
      ->required()
      ->type_name("");
  return command;
}

void add_input_options(CLI::App& command, InputArguments& arguments) {
  command.add_option("-i,--input", arguments.files, "An input as .npy, .pb, PNG or JPEG, or an .npz archive of inputs")
      ->type_name("NAME=FILE");
  command.add_option("--resize", arguments.images.resize, "Stretch images, or scale their shorter side and crop them")
      ->type_name("WIDTHxHEIGHT|N");
  command.add_option("--mean", arguments.images.mean, "Subtract from pixels, which run from 0 to 1")
      ->delimiter(',')
      ->option_text("R,G,B");
  command.add_option("--std", arguments.images.deviation, "Then divide them by this")
      ->delimiter(',')
      ->option_text("R,G,B");
}

void add_operator_option(CLI::App& command, SessionArguments& arguments) {
  const auto read = [&arguments](const std::vector<std::filesystem::path>& folders) {
    for (const auto& folder : folders)
      std::ranges::move(read_operators(folder), std::back_inserter(arguments.operators));
  };
  command.add_option_function<std::vector<std::filesystem::path>>("--ops", read, "A folder of your own operators")
      ->allow_extra_args(false)
      ->option_text("DIR");
}

void add_limits_option(CLI::App& command, Limits& limits) {
  const auto set = [&limits](const std::string& name) {
    limits = name == "minimum" ? Limits::minimum : Limits::device;
  };
  command.add_option_function<std::string>("--limits", set, "Or treat it as the weakest that Vulkan allows [device]")
      ->check(CLI::IsMember({"device", "minimum"}))
      ->option_text("device|minimum");
}

void add_precision_option(CLI::App& command, SessionArguments& arguments, const std::string& help) {
  const auto set_precision = [&arguments](const std::string& name) {
    arguments.precision = name == "fp16" ? Precision::fp16 : Precision::fp32;
  };
  command.add_option_function<std::string>("--precision", set_precision, help)
      ->check(CLI::IsMember({"fp32", "fp16"}))
      ->option_text("fp32|fp16");
}

void add_device_options(CLI::App& command, SessionArguments& arguments) {
  const auto set_storage = [&arguments](const std::string& name) {
    arguments.storage = name == "image" ? Storage::image : Storage::buffer;
  };
  command.add_option_function<std::string>("--storage", set_storage, "Where to keep activations [buffer]")
      ->check(CLI::IsMember({"buffer", "image"}))
      ->option_text("buffer|image");

  command.add_option("--device", arguments.device, "One of `hekla devices` [the best]")
      ->type_name("INDEX|NAME|reference");
  add_limits_option(command, arguments.limits);
}

void add_session_options(CLI::App& command, SessionArguments& arguments) {
  add_input_options(command, arguments.inputs);
  add_precision_option(command, arguments, "How to store floats [as the model does]");
  add_operator_option(command, arguments);
  command.add_option("--keep-fp32", arguments.keep_fp32, "Keep in fp32 the nodes whose names match")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  add_device_options(command, arguments);
  command.add_option("--submission", arguments.submission_seconds, "Divide longer runs [0.5 on a GPU]")
      ->check(CLI::PositiveNumber)
      ->option_text("SECONDS");
  command.add_option("--memory-limit", arguments.memory_limit, "For activations, such as 2GiB [what is free]")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("BYTES");
}

void add_shape_option(CLI::App& command, std::vector<std::string>& shapes) {
  command.add_option("--shape", shapes, "The shape of an input to generate")->type_name("NAME=1x3x224x224");
}

void add_run(CLI::App& app, Arguments& arguments) {
  CLI::App& running = add_model_command(app, "run", "Run a model and write its outputs", arguments);
  add_session_options(running, arguments.session);
  running.add_option("-o,--output", arguments.run.output, "A folder for .npy files, one archive, or an image")
      ->type_name("DIR|FILE.npz|FILE.png");
  running.add_option("--output-names", arguments.run.output_names, "Compute only these outputs [all]")
      ->type_name("NAME");
  CLI::Option* const top = running.add_option("--top", arguments.run.top, "Print the N best classes")
                               ->check(CLI::Range(1, 100'000'000))
                               ->option_text("N");
  running.add_option("--labels", arguments.run.labels, "Their names, one a line")->needs(top)->option_text("FILE");
  running.callback([&] {
    if (arguments.run.output.empty() && arguments.run.top == 0) throw CLI::RequiredError("--output or --top");
    run(arguments.session, arguments.run);
  });
}

void add_generate(CLI::App& app, SessionArguments& session, GenerateArguments& arguments) {
  CLI::App& command = *app.add_subcommand("generate", "Continue a list of tokens with a language model");
  GenerationOptions& options = arguments.generation;
  command.add_option("MODEL", session.model, "A decoder's file or folder")->required()->type_name("");
  command.add_option("--tokens", arguments.tokens, "The prompt")
      ->required()
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("1,5,42");
  command.add_option("--max-tokens", options.max_tokens, "The most new tokens [up to an end token]")->option_text("N");
  command.add_option("--temperature", options.temperature, "Divides the logits [0: the likeliest]")->option_text("T");
  command.add_option("--top-k", options.top_k, "Draw from the K likeliest [all]")->option_text("K");
  command.add_option("--top-p", options.top_p, "And from the likeliest that add up to P [1]")->option_text("P");
  command.add_option("--min-p", options.min_p, "And from those at least P times as likely as the best [0]")
      ->option_text("P");
  command.add_option("--repetition-penalty", options.repetition_penalty, "Weakens the tokens so far [1]")
      ->option_text("R");
  command.add_option("--seed", options.seed, "Makes sampling repeatable [a new one]")->option_text("S");
  command.add_flag("--ignore-end{false}", options.stops_at_end_tokens, "Go on past end tokens")->option_text(" ");
  command.add_option("--context", arguments.context_length, "The most tokens in all [the model's]")->option_text("N");
  add_precision_option(command, session, "How to store floats [fp16]");
  add_device_options(command, session);
  command.add_flag("--profile", arguments.profile, "Also show the device time of the last run's dispatches");
  command.add_flag("--json", arguments.json, "Print the report as JSON");
  command.callback([&] {
    if (session.precision == Precision::model) session.precision = Precision::fp16;
    generate(session, arguments);
  });
}

void add_kernel(CLI::App& app, KernelArguments& arguments) {
  CLI::App& command = *app.add_subcommand("kernel", "Run a compute shader of your own");
  command.add_option("SHADER", arguments.shader, "A file of GLSL or SPIR-V")->required()->type_name("");
  command.add_option("--groups", arguments.groups, "The workgroups along each axis")
      ->required()
      ->delimiter(',')
      ->expected(1, 3)
      ->option_text("X,Y,Z");
  command.add_option("--bind", arguments.bindings, "The data of a buffer or an image")
      ->type_name("SET:BINDING=FILE.npy");
  command.add_option("--push", arguments.push, "The bytes of the push constants")->option_text("FILE.npy");
  command.add_option("--spec", arguments.constants, "A specialization constant")->type_name("ID=VALUE");
  command.add_option("--entry", arguments.entry, "The entry point [main]")->type_name("NAME");
  command.add_option("--filter", arguments.filter, "How samplers read [nearest]")
      ->check(CLI::IsMember({"nearest", "linear"}))
      ->option_text("nearest|linear");
  command.add_option("-o,--output", arguments.output, "A folder for the writable bindings")
      ->required()
      ->type_name("DIR");
  command.add_option("--device", arguments.device, "One of `hekla devices` [the best]")->type_name("INDEX|NAME");
  add_limits_option(command, arguments.limits);
  command.callback([&] { kernel(arguments); });
}

void add_selftest(CLI::App& app, SessionArguments& session, SelftestArguments& arguments) {
  CLI::App& command = *app.add_subcommand("selftest", "Check every kernel on a device, and measure its rates");
  command.add_option("-o,--output", arguments.output, "The report [hekla-selftest.json]")->type_name("FILE");
  command.add_option("--only", arguments.only, "Only the cases with this in their name")->type_name("TEXT");
  command.add_option("--device", session.device, "One of `hekla devices` [the best]")->type_name("INDEX|NAME");
  add_limits_option(command, session.limits);
  command.callback([&] { selftest(session, arguments); });
}

/// The Python package takes these two before this program starts.
void add_text_commands(CLI::App& app) {
  for (const auto& [name, summary] :
       {std::pair{"chat", "Talk to a language model"}, {"serve", "Serve OpenAI's protocol"}}) {
    CLI::App& command =
        *app.add_subcommand(name, std::string(summary) + "; needs the Python package")->prefix_command();
    command.callback(
        [&command] { throw Error(command.get_name() + " is part of the Python package: pip install 'hekla[text]'"); });
  }
}

void add_subcommands(CLI::App& app, Arguments& arguments) {
  add_run(app, arguments);
  add_generate(app, arguments.session, arguments.generate);
  add_text_commands(app);

  CLI::App& converting = add_model_command(app, "convert", "Write a model as a .hekla file", arguments);
  converting.add_option("-o,--output", arguments.output, "The file to write")->required()->type_name("MODEL.hekla");
  converting.callback([&] { convert(arguments.session.model, arguments.output); });

  CLI::App& benching = add_model_command(app, "bench", "Measure a model's time and memory", arguments);
  add_session_options(benching, arguments.session);
  add_shape_option(benching, arguments.bench.shapes);
  benching.add_option("--runs", arguments.bench.runs, "Timed runs [those that fit in a second, at least 5]")
      ->check(CLI::Range(1, 100'000'000))
      ->option_text("N");
  benching.add_option("--warmup", arguments.bench.warmup_seconds, "Run this long before timing")
      ->check(CLI::Range(0.0, 86'400.0))
      ->option_text("SECONDS");
  benching.add_flag("--json", arguments.bench.json, "Print the report as JSON");
  benching.callback([&] { bench(arguments.session, arguments.bench); });

  CLI::App& profiling = add_model_command(app, "profile", "Show the device time of each dispatch", arguments);
  add_session_options(profiling, arguments.session);
  add_shape_option(profiling, arguments.bench.shapes);
  profiling.add_flag("--json", arguments.profile.json, "Print the report as JSON");
  profiling.add_option("--trace", arguments.profile.trace, "Also write a trace for Perfetto")->type_name("FILE");
  profiling.callback([&] { profile(arguments.session, arguments.bench.shapes, arguments.profile); });

  CLI::App& tuning = add_model_command(app, "tune", "Find and store this device's fastest kernels", arguments);
  add_session_options(tuning, arguments.session);
  add_shape_option(tuning, arguments.bench.shapes);
  tuning.add_flag("--all", arguments.all_variants, "Print the time of every variant that was tried");
  tuning.callback([&] { tune(arguments.session, arguments.bench.shapes, arguments.all_variants); });

  CLI::App& comparing = add_model_command(app, "compare", "Show each node's error against the reference", arguments);
  add_session_options(comparing, arguments.session);
  add_shape_option(comparing, arguments.bench.shapes);
  comparing.callback([&] { compare(arguments.session, arguments.bench.shapes); });

  CLI::App& checking = add_model_command(app, "check", "List the nodes that Hekla cannot run", arguments);
  add_operator_option(checking, arguments.session);
  checking.callback([&] { check(arguments.session); });

  CLI::App& inspecting = add_model_command(app, "inspect", "Show what a model holds, or its plan", arguments);
  inspecting.add_flag("--plan", arguments.plan,
                      "Show each tensor's storage and each dispatch, under the options below");
  add_session_options(inspecting, arguments.session);
  add_shape_option(inspecting, arguments.bench.shapes);
  inspecting.callback([&] {
    arguments.plan ? inspect_plan(arguments.session, arguments.bench.shapes) : inspect(arguments.session.model);
  });

  add_kernel(app, arguments.kernel);
  add_selftest(app, arguments.session, arguments.selftest);

  CLI::App& caching = *app.add_subcommand("cache", "Show the caches of shaders, pipelines and tuning");
  caching.add_flag("--clear", arguments.clear, "Delete them first");
  caching.callback([&] { cache(arguments.clear); });

  app.add_subcommand("devices", "List the devices, best first")->callback(devices);
}

int report(std::string_view message, int status) {
  std::cerr << message_prefix << message << '\n';
  return status;
}

int execute(int count, char** words) {
  Arguments arguments;
  CLI::App app("Runs neural networks on Vulkan.", "hekla");
  app.set_version_flag("--version", "hekla " HEKLA_VERSION);
  // On Windows too, a word that begins with a slash is a path.
  app.allow_windows_style_options(false);
  // Were one required, CLI11 would report that in place of a misspelt name.
  app.require_subcommand(0, 1);
  add_subcommands(app, arguments);
  try {
    app.parse(count, words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    std::string message = error.what();
    // CLI11 puts the program's name before some of its messages.
    if (message.starts_with(message_prefix)) message.erase(0, message_prefix.size());
    return report(message + "; see `hekla " + command + "--help`", usage_status);
  }
  return std::cout.flush() ? 0 : report("cannot write to standard output", failure_status);
}

}  // namespace
}  // namespace hekla::tools

int main(int count, char** words) {
  namespace tools = hekla::tools;
  hekla::os::prepare_command();
  try {
    return tools::execute(count, words);
  } catch (const std::bad_alloc&) {
    return tools::report("out of host memory", tools::failure_status);
  } catch (const std::exception& error) {
    return tools::report(error.what(), tools::failure_status);
  }
}
