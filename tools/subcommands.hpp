#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "hekla/session.hpp"

namespace hekla::tools {

/// What `run` and `bench` share.
struct SessionArguments {
  std::filesystem::path model;
  std::vector<std::string> inputs;
  std::string device;
  Precision precision = Precision::model;
};

struct BenchArguments {
  std::vector<std::string> shapes;
  std::size_t runs = 0;  ///< With none, the time decides.
  double warmup_seconds = 0;
  bool json = false;
};

void run(const SessionArguments& arguments, const std::filesystem::path& output);
void bench(const SessionArguments& arguments, const BenchArguments& options);
void convert(const std::filesystem::path& model, const std::filesystem::path& output);
void profile(const SessionArguments& arguments, const std::vector<std::string>& shapes);
void inspect(const std::filesystem::path& path);
void devices();

}  // namespace hekla::tools
