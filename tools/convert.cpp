#include <iostream>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "tools/file_kinds.hpp"
#include "tools/phrases.hpp"
#include "tools/staged_folder.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void convert(const std::filesystem::path& model, const std::filesystem::path& output) {
  // Swapped or repeated arguments would otherwise destroy the original.
  if (has_extension(output, ".onnx")) fail("\"{}\" would not be ONNX; end its name in .hekla", output.string());
  const Model loaded = load_model(model);
  StagedFolder folder(output.parent_path());
  folder.stage(output.filename(), [&](const std::filesystem::path& path) { loaded.save(path); });
  folder.commit();
  std::cout << formatted("wrote {} ({})\n", output.string(), bytes_phrase(std::filesystem::file_size(output)));
}

}  // namespace hekla::tools
