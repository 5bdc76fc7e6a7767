#include "backend/execution/block_maker.hpp"

#include <algorithm>

#include "backend/base/arithmetic.hpp"
#include "backend/base/parallel.hpp"

namespace hekla {

void BlockMaker::make(std::span<const Tensor> inputs, std::uint64_t start, std::span<std::byte> bytes) const {
  constexpr std::int64_t blocks_a_task = 2048;
  const std::int64_t size = format_.block_bytes;
  const std::int64_t blocks = std::ssize(bytes) / size;
  for_each_in_parallel(divide_up(blocks, blocks_a_task), [&](std::size_t task) {
    const auto first = static_cast<std::int64_t>(task) * blocks_a_task;
    for (std::int64_t block = first; block < std::min(first + blocks_a_task, blocks); ++block) {
      const std::span<std::byte> own = bytes.subspan(block * size, size);
      std::ranges::fill(own, std::byte{0});
      make_block(inputs, static_cast<std::int64_t>(start) / size + block, own.data());
    }
  });
}

std::vector<Tensor> BlockMaker::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const std::int64_t count = operation.outputs[0].count();
  // Not cleared here, so that its pages are first touched on all cores.
  using Bytes = std::byte[];  // NOLINT(modernize-avoid-c-arrays)
  const std::shared_ptr<Bytes> owner = std::make_unique_for_overwrite<Bytes>(count);
  const std::span bytes(owner.get(), count);
  make(inputs, 0, bytes);
  return {Tensor(DataType::uint8, {count}, bytes, owner)};
}

}  // namespace hekla
