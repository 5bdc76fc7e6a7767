#pragma once

#include <functional>

#include "hekla/device.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// Bytes on a device, in which tensors pass from run to run and from session to session. Copies refer to the same ones.
/// Up to 32 KiB lie in host memory that the device reaches, since so few cross in less time than a copy command takes.
class DeviceMemory {
 public:
  /// What they hold is undefined until they are written.
  HEKLA_API DeviceMemory(const Device& device, std::uint64_t bytes);

  [[nodiscard]] HEKLA_API std::uint64_t size() const;
  [[nodiscard]] HEKLA_API DeviceMemory part(std::uint64_t offset, std::uint64_t bytes) const;

  // These take equally many bytes, and return once they are there.
  HEKLA_API void write(std::span<const std::byte> bytes) const;
  HEKLA_API void read(std::span<std::byte> bytes) const;
  /// The other may be on another device. The two must not overlap.
  HEKLA_API void copy_to(const DeviceMemory& other) const;

 private:
  friend class Session;
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// A dense, row-major tensor that is the whole of some device memory.
struct ResidentTensor {
  DataType type = DataType::float32;
  std::vector<std::int64_t> shape;
  DeviceMemory memory;
};

using ResidentTensors = std::map<std::string, ResidentTensor, std::less<>>;

/// Gives the memory for an output, by its place among the model's, once a run knows its shape.
using OutputPlacer =
    std::function<DeviceMemory(std::size_t output, DataType type, const std::vector<std::int64_t>& shape)>;

}  // namespace hekla
