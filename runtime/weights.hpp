#pragma once

#include <map>
#include <mutex>

#include "backend/base/parallel.hpp"
#include "backend/plan/plan.hpp"
#include "backend/vulkan/buffer.hpp"

namespace hekla {

/// Where tensors are on the device.
using Placement = std::map<TensorId, vulkan::Range>;

/// A compiled model's weights on the device, for any number of threads. Each is worked out and uploaded once, and lives
/// while some plan holds it. Weights that come out equal, as tied ones do that an exporter has written twice, share
/// their memory.
class Weights {
 public:
  explicit Weights(vulkan::Device device) : device_(std::move(device)) {}

  /// Finds or uploads the weights of a plan.
  Placement place(const Program& program, const Plan& plan, const Progress& progress);

  /// The device memory that they take.
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  using Key = std::pair<Digest, DataType>;
  struct Entry {
    std::weak_ptr<const vulkan::Buffer> buffer;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };
  struct Upload;

  /// Returns the buffer of those that are new, which must be kept until a plan holds them.
  vulkan::Range send(const Program& program, std::span<Upload> uploads, const vulkan::Range& staging);
  /// Likewise for one that is larger than the staging buffer.
  vulkan::Range send_in_pieces(const Program& program, const Upload& upload, const vulkan::Range& staging);

  vulkan::Device device_;
  mutable std::mutex mutex_;
  std::map<Key, Entry> by_identity_;
  std::map<Digest, Entry> by_content_;
};

}  // namespace hekla
