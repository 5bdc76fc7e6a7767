#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "backend/vulkan/format.hpp"

namespace hekla::vulkan {

/// A set, and a binding in it.
struct Place {
  std::uint32_t set = 0;
  std::uint32_t binding = 0;

  auto operator<=>(const Place&) const = default;
  /// As in "2:0".
  [[nodiscard]] std::string name() const { return std::to_string(set) + ":" + std::to_string(binding); }
};

/// A sampled image is a texture and a sampler in one.
enum class Resource : std::uint8_t { storage_buffer, uniform_buffer, storage_image, texture, sampled_image, sampler };

/// Where a shader takes a resource.
struct Port {
  Place place;
  Resource kind = Resource::storage_buffer;
  /// Whether the entry point can reach it.
  bool used = false;
  bool writable = false;
  /// Of a buffer, without an array of open length unless that is all there is. Then with one element.
  std::uint64_t least_bytes = 0;
  /// Of an image: what the shader reads it as, and the format that it declares, if any, as GLSL spells it.
  Number number = Number::real;
  std::string format;

  [[nodiscard]] bool is_buffer() const { return kind == Resource::storage_buffer || kind == Resource::uniform_buffer; }
};

/// The type of a number that the host sets. A boolean is an unsigned integer of 4 bytes.
struct Scalar {
  Number number = Number::real;
  std::uint32_t bytes = 4;

  /// Writes a value in this type. Throws if the type is an integer that cannot hold it.
  void store(double value, std::span<std::byte> place) const;
};

struct Parameter {
  std::uint32_t offset = 0;
  Scalar type;
};

/// The values of specialization constants, by their IDs.
using Constants = std::map<std::uint32_t, double>;

/// What one entry point of a module asks of its pipeline and its caller.
struct Interface {
  std::vector<Port> ports;  ///< In the order of their places.
  /// The size of the block of push constants, and its numbers by name. Those in a vector are `name.x` and so on.
  std::uint64_t parameter_bytes = 0;
  std::map<std::string, Parameter> parameters;
  std::map<std::uint32_t, Scalar> constants;
  bool computes = false;
  std::array<std::uint32_t, 3> workgroup{1, 1, 1};
  std::uint64_t shared_bytes = 0;
  std::vector<std::uint32_t> capabilities;
};

/// Reads a valid module, as it is with its specialization constants at their defaults.
Interface reflect(std::span<const std::uint32_t> spirv, const std::string& entry);

/// The same for a module whose sizes may depend on `constants`, or on arithmetic with the defaults.
Interface reflect(std::span<const std::uint32_t> spirv, const std::string& entry, const Constants& constants);

}  // namespace hekla::vulkan
