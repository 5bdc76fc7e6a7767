#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "converter/checkpoint/decoder_graph.hpp"
#include "converter/checkpoint/gguf.hpp"
#include "converter/checkpoint/safetensors.hpp"
#include "hekla/checkpoint.hpp"

namespace hekla {
namespace {

bool is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_directory(path, ignored);
}

checkpoint::Json read_settings(const std::filesystem::path& path) {
  constexpr std::size_t most_bytes = 16 << 20;
  return in_context(utf8(path.filename()), [&] {
    if (size_of_file(path) > most_bytes) fail("it has more than {} bytes", most_bytes);
    return checkpoint::parse_object(copy_of_file(path).bytes);
  });
}

Model load_folder(const std::filesystem::path& folder, checkpoint::Weights& weights) {
  const checkpoint::Json config = read_settings(folder / "config.json");
  const std::filesystem::path more = folder / "generation_config.json";
  const checkpoint::Json generation = is_there(more) ? read_settings(more) : checkpoint::Json::object();
  read_safetensors_folder(folder, weights);
  return decoder_model(describe_config(config, generation, weights), weights);
}

}  // namespace

bool is_checkpoint(const std::filesystem::path& path) {
  if (is_folder(path)) return is_there(path / "model.safetensors") || is_there(path / "model.safetensors.index.json");
  // The extension decides who explains a damaged file.
  return path.extension() == ".gguf" || checkpoint::has_gguf_magic(map_file(path).bytes);
}

Model load_checkpoint(const std::filesystem::path& path) {
  return in_context(formatted("cannot load \"{}\"", utf8(path)), [&] {
    checkpoint::Weights weights;
    if (is_folder(path)) return load_folder(path, weights);
    const checkpoint::Json metadata = read_gguf_parts(path, weights);
    return decoder_model(describe_gguf(metadata, weights), weights);
  });
}

std::string gguf_metadata(const std::filesystem::path& path) {
  return in_context(formatted("cannot load \"{}\"", utf8(path)), [&] {
    checkpoint::Weights weights;
    return read_gguf_parts(path, weights).dump(-1, ' ', false, checkpoint::Json::error_handler_t::replace);
  });
}

}  // namespace hekla
