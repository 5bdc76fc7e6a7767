#include "backend/session/weights.hpp"

#include <algorithm>
#include <ranges>

#include "backend/execution/host_tensor.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

// Weights travel in blocks of about this size, which bounds the host memory that they pass through.
constexpr std::uint64_t block_bytes = std::uint64_t{64} << 20;

struct Upload {
  TensorId tensor = 0;
  DeviceTensor form;
  std::uint64_t offset = 0;
};

struct Block {
  std::vector<Upload> uploads;
  std::uint64_t bytes = 0;
};

Tensor stored_form(const Program& program, const Upload& upload) {
  const std::array whole{dense_view(upload.tensor, program.slot(upload.tensor).type, {upload.form.count})};
  const Tensor tensor = program.evaluate(whole)[0];
  return upload.form.storage == DataType::float16 ? saturate_to_half(tensor) : convert(tensor, upload.form.storage);
}

vulkan::Range send(const vulkan::Device& device, const Program& program, const Block& block) {
  const vulkan::Range staging = allocate(device, block.bytes, vulkan::Memory::host);
  for_each_in_parallel(block.uploads.size(), [&](std::size_t index) {
    const Upload& upload = block.uploads[index];
    std::ranges::copy(stored_form(program, upload).bytes(), staging.mapped().subspan(upload.offset).begin());
  });
  vulkan::Range resident = allocate(device, block.bytes, vulkan::Memory::device);
  vulkan::Commands commands(device);
  commands.copy(staging, resident);
  commands.run();
  return resident;
}

}  // namespace

Placement Weights::place(const Program& program, const Plan& plan, const Progress& progress) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.buffer.expired(); });

  std::map<TensorId, Key> keys;
  std::vector<Block> blocks;
  for (const TensorId tensor : plan.weights) {
    const DeviceTensor& form = plan.encoding.tensors[tensor];
    const Key& key = keys[tensor] = {program.identity(tensor), form.storage};
    if (!entries_.try_emplace(key).second) continue;
    if (blocks.empty() || blocks.back().bytes + form.padded_bytes() > block_bytes) blocks.emplace_back();
    blocks.back().uploads.push_back({.tensor = tensor, .form = form, .offset = blocks.back().bytes});
    blocks.back().bytes += round_up(form.padded_bytes(), binding_alignment);
  }

  std::vector<vulkan::Range> sent;
  for (const Block& block : blocks) {
    if (progress) progress("preparing weights", sent.size(), blocks.size());
    sent.push_back(send(device_, program, block));
    for (const Upload& upload : block.uploads) {
      entries_[keys[upload.tensor]] = {sent.back().buffer, upload.offset, upload.form.padded_bytes()};
    }
  }
  if (progress && !blocks.empty()) progress("preparing weights", blocks.size(), blocks.size());

  Placement placement;
  for (const auto& [tensor, key] : keys) {
    const Entry& entry = entries_[key];
    placement[tensor] = {.buffer = entry.buffer.lock(), .offset = entry.offset, .size = entry.size};
  }
  return placement;
}

std::uint64_t Weights::bytes() const {
  std::uint64_t total = 0;
  for (const Entry& entry : std::views::values(entries_)) total += entry.buffer.expired() ? 0 : entry.size;
  return total;
}

}  // namespace hekla
