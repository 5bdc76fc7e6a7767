#include "converter/checkpoint/safetensors.hpp"

#include <cmath>
#include <cstring>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "converter/checkpoint/settings.hpp"

namespace hekla::checkpoint {
namespace {

constexpr std::uint64_t most_header_bytes = 16 << 20;

/// An encoder of images, and the frequencies that older checkpoints saved.
bool plays_no_part(std::string_view name) {
  if (name.starts_with("model.")) name.remove_prefix(name.find('.') + 1);
  return name.starts_with("vision_tower.") || name.starts_with("multi_modal_projector.") || name.ends_with(".inv_freq");
}

std::vector<std::int64_t> whole_numbers(Settings& entry, std::string_view key) {
  std::vector<std::int64_t> wholes;
  for (const double number : entry.numbers(key)) {
    if (number < 0 || number >= 0x1p53 || number != std::floor(number)) fail("its {} cannot hold {}", key, number);
    wholes.push_back(static_cast<std::int64_t>(number));
  }
  return wholes;
}

std::set<std::string> shard_names(const std::filesystem::path& index) {
  const Json listing = parse_object(copy_of_file(index).bytes);
  std::set<std::string> names;
  for (const std::string& name : Settings(listing).texts("weight_map")) {
    if (utf8(path_from_utf8(name).filename()) != name) fail("\"{}\" lies outside the model's folder", name);
    names.insert(name);
  }
  return names;
}

}  // namespace

void read_safetensors(const MappedFile& file, Weights& weights) {
  std::uint64_t size = 0;
  if (file.bytes.size() < sizeof size) fail("the file is cut short within its header");
  std::memcpy(&size, file.bytes.data(), sizeof size);
  const std::span<const std::byte> rest = file.bytes.subspan(sizeof size);
  if (size > std::min<std::uint64_t>(rest.size(), most_header_bytes))
    fail("the file is cut short, damaged or not safetensors: it promises a header of {} bytes", size);
  const Json header = parse_object(rest.first(size));
  const MappedFile data{rest.subspan(size), file.owner};
  for (const auto& item : header.items()) {
    const std::string& name = item.key();
    if (name == "__metadata__" || plays_no_part(name)) continue;
    const std::string subject = formatted("tensor \"{}\"", name);
    Weight weight{.name = name};
    std::vector<std::int64_t> range;
    in_context(subject, [&] {
      Settings entry = Settings(header).within(name);
      weight.format = entry.text("dtype");
      weight.shape = whole_numbers(entry, "shape");
      range = whole_numbers(entry, "data_offsets");
      if (range.size() != 2 || range[0] > range[1]) fail("its data_offsets must be a start and an end");
    });
    const std::uint64_t given = range[1] - range[0];
    const std::uint64_t needed = weights.add(std::move(weight), data, range[0]).value_or(given);
    if (needed != given) fail("{} takes {} bytes, but has {}", subject, needed, given);
  }
}

void read_safetensors_folder(const std::filesystem::path& folder, Weights& weights) {
  const std::string index = "model.safetensors.index.json";
  std::set<std::string> names{"model.safetensors"};
  if (std::error_code ignored; !exists(folder / *names.begin(), ignored))
    names = in_context(index, [&] { return shard_names(folder / index); });
  for (const std::string& name : names)
    in_context(name, [&] { read_safetensors(weights.open(folder / path_from_utf8(name)), weights); });
}

}  // namespace hekla::checkpoint
