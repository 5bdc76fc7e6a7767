#include <iostream>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "tools/file_kinds.hpp"
#include "tools/phrases.hpp"
#include "tools/staged_folder.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void convert(const std::filesystem::path& model, const std::filesystem::path& output) {
  // Swapped or repeated arguments would otherwise destroy the original, or its external data.
  if (has_extension(output, ".onnx")) fail("\"{}\" would not be ONNX; end its name in .hekla", utf8(output));
  if (!has_extension(output, ".hekla") && std::filesystem::is_regular_file(output) &&
      std::filesystem::file_size(output) > 0 && !has_file_magic(map_file(output).bytes)) {
    fail("\"{}\" is another kind of file, and would be lost; end the output's name in .hekla", utf8(output));
  }
  const Model loaded = load_model(model);
  StagedFolder folder(output.parent_path());
  folder.stage(output.filename(), [&](const std::filesystem::path& path) { loaded.save(path); });
  folder.commit();
  std::cout << formatted("wrote {} ({})\n", utf8(output), bytes_phrase(std::filesystem::file_size(output)));
}

}  // namespace hekla::tools
