#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "hekla/generator.hpp"
#include "tools/input_files.hpp"
#include "tools/progress_line.hpp"

namespace hekla::tools {

/// What the subcommands that run a model share.
struct SessionArguments {
  std::filesystem::path model;
  InputArguments inputs;
  std::string device;
  Limits limits = Limits::device;
  std::optional<double> submission_seconds;
  std::optional<std::uint64_t> memory_limit;
  Precision precision = Precision::model;
  Storage storage = Storage::buffer;
  std::vector<std::string> keep_fp32;
  std::vector<Operator> operators;

  [[nodiscard]] Device open_device() const { return Device::open(device, {.limits = limits}); }
  [[nodiscard]] SessionOptions options(ProgressLine& progress) const {
    return {.precision = precision,
            .storage = storage,
            .keep_fp32 = keep_fp32,
            .operators = operators,
            .submission_seconds = submission_seconds,
            .progress = progress.callback(),
            .memory_limit = memory_limit};
  }
};

struct RunArguments {
  std::filesystem::path output;
  std::vector<std::string> output_names;  ///< With none, all are computed.
  std::size_t top = 0;
  std::filesystem::path labels;
};

struct ProfileArguments {
  bool json = false;
  std::filesystem::path trace;
};

struct BenchArguments {
  std::vector<std::string> shapes;
  std::size_t runs = 0;  ///< With none, the time decides.
  double warmup_seconds = 0;
  bool json = false;
};

struct GenerateArguments {
  std::vector<Token> tokens;
  GenerationOptions generation;
  std::optional<std::int64_t> context_length;
  bool json = false;
  bool profile = false;
};

struct KernelArguments {
  std::filesystem::path shader;
  std::vector<std::uint32_t> groups;
  std::string entry = "main";
  std::vector<std::string> constants;
  std::filesystem::path push;
  std::vector<std::string> bindings;
  std::string filter;
  std::filesystem::path output;
  std::string device;
  Limits limits = Limits::device;
};

struct SelftestArguments {
  std::filesystem::path output = "hekla-selftest.json";
  std::string only;
  std::string version;
};

void run(const SessionArguments& arguments, const RunArguments& options);
void generate(const SessionArguments& arguments, const GenerateArguments& options);
void bench(const SessionArguments& arguments, const BenchArguments& options);
void convert(const std::filesystem::path& model, const std::filesystem::path& output);
void profile(const SessionArguments& arguments, const std::vector<std::string>& shapes,
             const ProfileArguments& options);
void tune(const SessionArguments& arguments, const std::vector<std::string>& shapes, bool all);
void compare(const SessionArguments& arguments, const std::vector<std::string>& shapes);
void check(const SessionArguments& arguments);
void inspect(const std::filesystem::path& path);
void inspect_plan(const SessionArguments& arguments, const std::vector<std::string>& shapes);
void kernel(const KernelArguments& arguments);
void selftest(const SessionArguments& session, const SelftestArguments& arguments);
void cache(bool clear);
void devices();

}  // namespace hekla::tools
