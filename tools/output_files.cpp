#include "tools/output_files.hpp"

#include <algorithm>
#include <iostream>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/types.hpp"
#include "tools/file_kinds.hpp"
#include "tools/image_files.hpp"
#include "tools/image_tensors.hpp"
#include "tools/npy.hpp"
#include "tools/npz.hpp"
#include "tools/staged_folder.hpp"

namespace hekla::tools {
namespace {

namespace fs = std::filesystem;

/// File systems take 255 bytes, which leaves room for a number and the extension.
constexpr std::size_t max_stem_bytes = 240;

std::string safe_stem(std::string name) {
  if (name.size() > max_stem_bytes) {
    std::size_t end = max_stem_bytes;
    // Not within a UTF-8 character.
    while (end > 0 && (static_cast<unsigned char>(name[end]) & 0xC0U) == 0x80U) --end;
    name.resize(end);
  }
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter == '/' || letter < ' ' || letter == '\x7F'; }, '_');
  // The file would be hidden.
  if (name.starts_with('.')) name[0] = '_';
  return name;
}

/// The output that each file holds, by the file's stem. Outputs whose names are safe choose first, and so keep them.
std::map<std::string, std::string> assign_stems(const Tensors& outputs) {
  std::map<std::string, std::string> stems;
  for (const auto& [name, tensor] : outputs) {
    if (safe_stem(name) == name) stems.emplace(name, name);
  }
  std::map<std::string, int> repeats;
  for (const auto& [name, tensor] : outputs) {
    const std::string safe = safe_stem(name);
    if (safe == name) continue;
    std::string stem = safe;
    while (!stems.emplace(stem, name).second) stem = formatted("{}-{}", safe, ++repeats[safe] + 1);
  }
  return stems;
}

void write_whole(const fs::path& destination, const std::function<void(const fs::path&)>& write) {
  StagedFolder folder(destination.parent_path());
  folder.stage(destination.filename(), write);
  folder.commit();
}

void write_first_image(const fs::path& destination, const Model& model, const Tensors& outputs) {
  std::string shapes;
  for (const TensorInfo& output : model.outputs()) {
    if (!outputs.contains(output.name)) continue;
    const Tensor& tensor = outputs.at(output.name);
    const std::optional<Picture> picture = picture_from_tensor(tensor);
    if (!picture) {
      shapes += formatted("{} \"{}\" has shape {}", shapes.empty() ? ":" : ",", output.name, to_string(tensor.shape()));
      continue;
    }
    write_whole(destination, [&](const fs::path& path) { write_png(path, picture->image); });
    if (outputs.size() > 1) std::cerr << formatted("hekla: note: only output \"{}\" is written\n", output.name);
    if (!picture->warning.empty()) {
      std::cerr << formatted("hekla: warning: output \"{}\" {}\n", output.name, picture->warning);
    }
    return;
  }
  fail("no output is one image of 1 to 4 channels{}", shapes);
}

}  // namespace

void write_outputs(const fs::path& destination, const Model& model, const Tensors& outputs) {
  if (has_extension(destination, ".jpg") || has_extension(destination, ".jpeg")) {
    fail("images are written only as PNG; end \"{}\" in .png", utf8(destination));
  }
  if (has_extension(destination, ".png")) {
    write_first_image(destination, model, outputs);
    return;
  }
  if (has_extension(destination, ".npz")) {
    write_whole(destination, [&](const fs::path& path) { write_npz(path, outputs); });
    return;
  }
  if (has_extension(destination, ".npy")) {
    if (outputs.size() != 1) {
      fail("\"{}\" would hold one array, and the model has {} outputs; name a folder or an .npz file",
           utf8(destination), outputs.size());
    }
    write_whole(destination, [&](const fs::path& path) { write_npy(path, outputs.begin()->second); });
    return;
  }
  StagedFolder folder(destination);
  std::string notes;
  for (const auto& [stem, name] : assign_stems(outputs)) {
    const Tensor& tensor = outputs.find(name)->second;
    folder.stage(stem + ".npy", [&](const fs::path& path) { write_npy(path, tensor); });
    if (stem != name) notes += formatted("hekla: note: output \"{}\" is in \"{}.npy\"\n", name, stem);
  }
  folder.commit();
  std::cerr << notes;
}

}  // namespace hekla::tools
