// A decoder's folder, as onnxruntime-genai's builder or Optimum writes it.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "backend/graph/graph.hpp"
#include "hekla/checkpoint.hpp"
#include "hekla/onnx.hpp"

namespace hekla {
namespace {

namespace fs = std::filesystem;

/// What the files beside a model say. The first that says a thing counts.
struct DecoderSettings {
  std::optional<std::string> file;
  std::optional<std::vector<std::int64_t>> end_tokens;
  std::optional<std::int64_t> context_length;

  void read(const fs::path& path, const std::string& within, const std::string& context_key) {
    if (!fs::is_regular_file(path)) return;
    const MappedFile contents = copy_of_file(path);
    try {
      const auto json = nlohmann::json::parse(
          std::string_view(reinterpret_cast<const char*>(contents.bytes.data()), contents.bytes.size()));
      const auto find = [&](const std::string& key) {
        const nlohmann::json::json_pointer place(within + "/" + key);
        return json.contains(place) && !json.at(place).is_null() ? &json.at(place) : nullptr;
      };
      if (const auto* const name = find("decoder/filename"); name != nullptr && !file) file = name->get<std::string>();
      if (const auto* const ends = find("eos_token_id"); ends != nullptr && !end_tokens)
        end_tokens = ends->is_array() ? ends->get<std::vector<std::int64_t>>() : std::vector{ends->get<std::int64_t>()};
      if (const auto* const length = find(context_key); length != nullptr && !context_length)
        context_length = length->get<std::int64_t>();
    } catch (const nlohmann::json::exception& error) {
      fail("cannot read \"{}\": {}", utf8(path), error.what());
    }
  }
};

/// Nothing if the folder has only its publisher's weights.
std::optional<fs::path> model_within(const fs::path& folder, const std::optional<std::string>& named) {
  if (named) {
    const fs::path name = path_from_utf8(*named);
    if (name.has_root_path() || std::ranges::count(name, "..") > 0)
      fail("genai_config.json names the model \"{}\", which is outside its folder", *named);
    return folder / name;
  }
  for (const char* const name : {"model.hekla", "model.onnx", "onnx/model.onnx"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (is_checkpoint(folder)) return std::nullopt;
  fail("the folder \"{}\" has no genai_config.json, model.onnx, model.hekla or model.safetensors", utf8(folder));
}

}  // namespace

Model load_decoder(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  if (!is_folder && is_checkpoint(path)) return load_checkpoint(path);
  fs::path folder = is_folder ? path : path.parent_path();
  if (!is_folder && folder.filename() == "onnx" && !fs::exists(folder / "genai_config.json"))
    folder = folder.parent_path();
  DecoderSettings settings;
  settings.read(folder / "genai_config.json", "/model", "context_length");
  settings.read(folder / "generation_config.json", "", "max_position_embeddings");
  settings.read(folder / "config.json", "", "max_position_embeddings");
  settings.read(folder / "config.json", "", "n_positions");

  const std::optional<fs::path> found = is_folder ? model_within(folder, settings.file) : path;
  if (!found) return load_checkpoint(path);
  const fs::path& file = *found;
  const bool converted = file.extension() == ".hekla" || has_file_magic(map_file(file).bytes);
  Graph graph = *ModelAccess::graph(converted ? Model::load(file) : load_onnx(file));
  if (const auto& ends = settings.end_tokens)
    graph.initializers.emplace("generation.end_tokens", Tensor::of(DataType::int64, {std::ssize(*ends)}, *ends));
  if (const auto& length = settings.context_length)
    graph.initializers.emplace("generation.context_length", Tensor::of(DataType::int64, {}, std::vector{*length}));
  return Model::from_graph(std::move(graph));
}

}  // namespace hekla
