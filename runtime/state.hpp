#pragma once

#include "backend/vulkan/commands.hpp"
#include "runtime/executable.hpp"

namespace hekla {

/// The outputs that are bound to inputs, on the device from one run to the next.
///
/// A cache that a plan appends to has one buffer, with room to grow. Any other tensor has two that take turns, so a
/// run that fails changes neither kind.
class State {
 public:
  State(vulkan::Device device, std::shared_ptr<vulkan::Pools> pools, std::function<void(const vulkan::Buffer&)> retire)
      : device_(std::move(device)), pools_(std::move(pools)), retire_(std::move(retire)) {}

  void bind(const Link& link, const Tensor& value);
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }

  // These take the index of a link.
  /// `value` must own its elements.
  void set(std::size_t index, const Tensor& value);
  [[nodiscard]] Tensor read(std::size_t index) const;
  [[nodiscard]] DataType type(std::size_t index) const { return tensors_[index].type; }
  [[nodiscard]] const Shape& shape(std::size_t index) const { return tensors_[index].shape; }

  /// Lays the tensors out as a plan wants them, and says where it reads and writes each.
  std::vector<StatePlace> prepare(const Executable& executable);
  /// Takes over what a successful run has made.
  void advance(const Executable& executable, const SizeValues& sizes);

  /// How often a whole tensor has been copied: to a larger buffer, to another layout, or by a plan that resizes it.
  [[nodiscard]] std::uint64_t copies() const { return copies_; }

 private:
  struct Layout {
    DataType storage = DataType::float32;
    GrowthAxis axis;
    bool operator==(const Layout&) const = default;
  };
  struct Bound {
    DataType type = DataType::float32;
    Shape shape;
    /// The value, while it is not on the device.
    std::optional<Tensor> waiting;
    Layout layout;
    vulkan::Range current;
    vulkan::Range spare;

    /// Whether a run may write to `current`, since it overwrites nothing there.
    [[nodiscard]] bool is_extended_by(const StateUse& use) const {
      return use.update == StateUse::Update::append || element_count(shape) == 0;
    }
  };

  void arrange(std::size_t index, const Layout& layout, std::uint64_t bytes);
  void replace(vulkan::Range& range, vulkan::Range larger);

  vulkan::Device device_;
  std::shared_ptr<vulkan::Pools> pools_;
  std::function<void(const vulkan::Buffer&)> retire_;
  std::vector<Link> links_;
  std::vector<Bound> tensors_;
  std::uint64_t copies_ = 0;
};

}  // namespace hekla
