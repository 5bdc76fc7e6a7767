#include "runtime/weights.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "backend/execution/block_maker.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

// Weights travel in blocks of about this size, which bounds the host memory that they pass through.
constexpr std::uint64_t block_bytes = std::uint64_t{64} << 20;

/// Writes a piece of a weight as the device holds it, from the given byte on. It is whole blocks or elements.
using PieceWriter = std::function<void(std::uint64_t, std::span<std::byte>)>;

PieceWriter writer_of(const Program& program, TensorId tensor, DataType storage) {
  const Slot& slot = program.slot(tensor);
  const Value whole = slot.format ? program.blocks_of(tensor) : dense_view(tensor, slot.type, {slot.count});
  const Slot& source = program.slot(whole.tensor);
  if (!source.data && source.producers.size() == 1 && program.is_whole(whole)) {
    const Operation& producer = program.operation(source.producers[0]);
    if (const auto* const maker = producer.as<BlockMaker>())
      return std::bind_front(&BlockMaker::make, maker, program.evaluate(producer.inputs));
  }
  const DataType type = slot.format ? DataType::uint8 : storage;
  return [type, all = program.evaluate(std::array{whole})[0]](std::uint64_t start, std::span<std::byte> bytes) {
    const auto first = static_cast<std::int64_t>(start * 8 / bits_of(type));
    const auto most = static_cast<std::int64_t>(bytes.size() * 8 / bits_of(type));
    const std::int64_t count = std::min(most, element_count(all.shape()) - first);
    const Tensor piece(all.type(), {count},
                       all.bytes().subspan(size_of(all.type(), first), size_of(all.type(), count)));
    if (type == DataType::float16) {
      saturate_to_half(piece, bytes);
    } else {
      std::ranges::copy(convert(piece, type).bytes(), bytes.begin());
    }
  };
}

}  // namespace

struct Weights::Upload {
  TensorId tensor = 0;
  DeviceTensor form;
  Key key;
  std::uint64_t offset = 0;  ///< In the staging buffer.
  Digest content{};
};

vulkan::Range Weights::send(const Program& program, std::span<Upload> uploads, const vulkan::Range& staging) {
  for_each_in_parallel(uploads.size(), [&](std::size_t index) {
    Upload& upload = uploads[index];
    const std::span<std::byte> bytes = staging.mapped().subspan(upload.offset, upload.form.bytes());
    writer_of(program, upload.tensor, upload.form.storage)(0, bytes);
    upload.content = digest_of(bytes);
  });
  std::vector<const Upload*> fresh;
  std::uint64_t bytes = 0;
  for (const Upload& upload : uploads) {
    const Entry entry{.offset = bytes, .size = upload.form.padded_bytes()};
    if (!by_content_.try_emplace(upload.content, entry).second) continue;
    fresh.push_back(&upload);
    bytes += round_up(entry.size, binding_alignment);
  }
  vulkan::Range resident;
  if (!fresh.empty()) {
    resident = allocate(device_, bytes, vulkan::Memory::device, "weights");
    vulkan::Commands commands(device_);
    for (const Upload* const upload : fresh) {
      const Entry& entry = by_content_[upload->content];
      commands.copy(staging.part(upload->offset, entry.size), resident.part(entry.offset, entry.size));
    }
    commands.run();
  }
  for (const Upload* const upload : fresh) by_content_[upload->content].buffer = resident.buffer;
  for (const Upload& upload : uploads) by_identity_[upload.key] = by_content_[upload.content];
  return resident;
}

vulkan::Range Weights::send_in_pieces(const Program& program, const Upload& upload, const vulkan::Range& staging) {
  const DeviceTensor& form = upload.form;
  const std::uint64_t piece = form.format ? staging.size - staging.size % form.format->block_bytes : staging.size;
  const PieceWriter write = writer_of(program, upload.tensor, form.storage);
  const vulkan::Range resident = allocate(device_, form.padded_bytes(), vulkan::Memory::device, "weights");
  std::vector<Digest> digests;
  for (std::uint64_t done = 0; done < form.bytes(); done += piece) {
    const std::span<std::byte> bytes = staging.mapped().first(std::min(piece, form.bytes() - done));
    write(done, bytes);
    digests.push_back(digest_of(bytes));
    vulkan::Commands commands(device_);
    commands.copy(staging.part(0, bytes.size()), resident.part(done, bytes.size()));
    commands.run();
  }
  const auto [entry, fresh] = by_content_.try_emplace(digest_of(std::as_bytes(std::span(digests))),
                                                      Entry{.buffer = resident.buffer, .size = resident.size});
  by_identity_[upload.key] = entry->second;
  return fresh ? resident : vulkan::Range();
}

Placement Weights::place(const Program& program, const Plan& plan, const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  // Meanwhile another context may drop the last plan that holds one.
  std::vector<std::shared_ptr<const vulkan::Buffer>> held;
  const auto is_gone = [&](const auto& entry) { return !held.emplace_back(entry.second.buffer.lock()); };
  std::erase_if(by_identity_, is_gone);
  std::erase_if(by_content_, is_gone);

  std::vector<Key> keys;
  std::vector<Upload> uploads;
  for (const TensorId tensor : plan.weights) {
    const DeviceTensor& form = plan.encoding.tensors[tensor];
    const Key& key = keys.emplace_back(program.identity(tensor), form.storage);
    if (by_identity_.try_emplace(key).second) uploads.push_back({.tensor = tensor, .form = form, .key = key});
  }

  std::vector<std::span<Upload>> blocks;
  std::uint64_t used = 0;
  std::uint64_t staging_bytes = 0;
  for (Upload& upload : uploads) {
    if (blocks.empty() || used + upload.form.padded_bytes() > block_bytes) {
      blocks.emplace_back(&upload, 0);
      used = 0;
    }
    blocks.back() = {blocks.back().data(), blocks.back().size() + 1};
    upload.offset = std::exchange(used, used + round_up(upload.form.padded_bytes(), binding_alignment));
    staging_bytes = std::max(staging_bytes, std::min(used, block_bytes));
  }

  const vulkan::Range staging =
      blocks.empty() ? vulkan::Range() : allocate(device_, staging_bytes, vulkan::Memory::host, "weights on their way");
  std::vector<vulkan::Range> sent;
  for (const std::span<Upload> block : blocks) {
    if (progress) progress("preparing weights", sent.size(), blocks.size());
    // The largest first, so that the threads end together.
    std::ranges::stable_sort(block, std::greater(), [](const Upload& upload) { return upload.form.count; });
    const bool fits = block[0].form.padded_bytes() <= block_bytes;
    sent.push_back(fits ? send(program, block, staging) : send_in_pieces(program, block[0], staging));
  }
  if (progress && !blocks.empty()) progress("preparing weights", blocks.size(), blocks.size());

  Placement placement;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const Entry& entry = by_identity_[keys[index]];
    placement[plan.weights[index]] = {.buffer = entry.buffer.lock(), .offset = entry.offset, .size = entry.size};
  }
  return placement;
}

std::uint64_t Weights::bytes() const {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = 0;
  for (const Entry& entry : std::views::values(by_content_)) total += entry.buffer.expired() ? 0 : entry.size;
  return total;
}

}  // namespace hekla
