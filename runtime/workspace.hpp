#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "backend/vulkan/image.hpp"
#include "runtime/transfers.hpp"
#include "runtime/weights.hpp"

namespace hekla {

/// Where a run finds a bound input, and where it leaves the output that is bound to it.
struct StatePlace {
  vulkan::Range read;
  vulkan::Range written;

  bool operator==(const StatePlace&) const = default;
};

/// The memory of one run, apart from weights. A plan has a recording for each set of places that it meets.
struct Places {
  SmallVector<vulkan::Range, 1> arena;
  vulkan::Range nearby;
  vulkan::Range staged;
  vulkan::Range results;
  /// The inputs that the device can reach where they are. One without a range is put into the arena before the run.
  Placement given;
  /// The outputs that stay in the arena, for a copy to the caller's device memory.
  std::set<TensorId> kept;
  std::vector<StatePlace> state;
  /// What passes between this segment and others.
  Placement carried;
  /// For each image of the plan's pool.
  std::vector<std::shared_ptr<const vulkan::Image>> images;

  bool operator==(const Places&) const = default;
  [[nodiscard]] bool use(const vulkan::Buffer& buffer) const;
};

/// Whether one of `count` results in a buffer goes to the caller in place. Whoever keeps it holds the whole buffer.
bool is_worth_lending(std::uint64_t bytes, std::uint64_t buffer_bytes, std::size_t count);

/// The memory that all of a context's plans share.
class Workspace {
 public:
  /// `retire` is told of each buffer that no run will use again.
  Workspace(vulkan::Device device, std::function<void(const vulkan::Buffer&)> retire)
      : device_(std::move(device)), retire_(std::move(retire)) {}

  /// Host memory that the device reads in place, for as long as the result lives.
  std::shared_ptr<const vulkan::Range> map(std::uint64_t bytes);
  /// Where the device sees `bytes`, if they are a part of such memory.
  [[nodiscard]] std::optional<vulkan::Range> find_mapped(std::span<const std::byte> bytes) const;

  /// Makes room for a plan, and fills in the places that are the workspace's.
  void reserve(const Plan& plan, const Transfers& transfers, Places& places);
  /// Moves the results in `places` to a buffer that can be left to the caller, who gives it back by dropping what this
  /// returns. Returns null where a copy is cheap, or the caller holds all such buffers.
  std::shared_ptr<const void> lend(const Transfers& transfers, Places& places);

  /// Of the arena and the images.
  [[nodiscard]] std::uint64_t activation_bytes() const;

 private:
  struct Mapping {
    vulkan::Range range;
    std::weak_ptr<const vulkan::Range> handle;
  };
  struct HeldImage {
    PooledImage form;
    std::shared_ptr<const vulkan::Image> image;
  };
  struct Loan {
    vulkan::Range range;
    std::shared_ptr<std::atomic<bool>> out = std::make_shared<std::atomic<bool>>(false);
  };

  const vulkan::Range& grow(vulkan::Range& range, std::uint64_t bytes, vulkan::Memory memory, const char* name);
  const std::shared_ptr<const vulkan::Image>& grow(HeldImage& held, const PooledImage& wanted);
  /// What the arena and the images would take once they have grown for a plan.
  [[nodiscard]] std::uint64_t bytes_with(const Plan& plan) const;
  void reserve_activations(const Plan& plan, Places& places);
  void drop_unused_mappings();

  vulkan::Device device_;
  std::function<void(const vulkan::Buffer&)> retire_;
  std::vector<vulkan::Range> arena_;
  vulkan::Range nearby_;
  vulkan::Range staged_;
  vulkan::Range results_;
  std::map<std::pair<DataType, std::size_t>, HeldImage> images_;
  /// Two, because a loop holds one run's outputs until the next has returned.
  std::array<Loan, 2> loans_;
  std::vector<Mapping> mappings_;
};

}  // namespace hekla
