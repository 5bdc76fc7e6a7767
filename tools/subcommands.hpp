#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "hekla/session.hpp"
#include "tools/input_files.hpp"
#include "tools/progress_line.hpp"

namespace hekla::tools {

/// What the subcommands that run a model share.
struct SessionArguments {
  std::filesystem::path model;
  InputArguments inputs;
  std::string device;
  Precision precision = Precision::model;
  std::vector<std::string> keep_fp32;

  [[nodiscard]] SessionOptions options(ProgressLine& progress) const {
    return {.precision = precision, .keep_fp32 = keep_fp32, .progress = progress.callback()};
  }
};

struct RunArguments {
  std::filesystem::path output;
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

void run(const SessionArguments& arguments, const RunArguments& options);
void bench(const SessionArguments& arguments, const BenchArguments& options);
void convert(const std::filesystem::path& model, const std::filesystem::path& output);
void profile(const SessionArguments& arguments, const std::vector<std::string>& shapes,
             const ProfileArguments& options);
void tune(const SessionArguments& arguments, const std::vector<std::string>& shapes, bool all);
void compare(const SessionArguments& arguments, const std::vector<std::string>& shapes);
void check(const std::filesystem::path& path);
void inspect(const std::filesystem::path& path);
void devices();

}  // namespace hekla::tools
