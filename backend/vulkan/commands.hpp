#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/vulkan/buffer.hpp"
#include "backend/vulkan/image.hpp"
#include "backend/vulkan/pipelines.hpp"

namespace hekla::vulkan {

/// How often, since a device was opened, it has been asked for what a steady run must do without.
struct Activity {
  std::uint64_t allocations = 0;  ///< Of buffers, images and pools.
  std::uint64_t descriptor_updates = 0;
  std::uint64_t recordings = 0;

  bool operator==(const Activity&) const = default;
};

Activity activity_of(const Device& device);

/// The pools behind recordings, which cost more to make than a recording does. For one thread at a time, as are all
/// the recordings that share them.
struct Pools;

std::shared_ptr<Pools> make_pools(const Device& device);

/// What a dispatch has at one binding: a range of a buffer, or else an image, a sampler or both.
struct Bound {
  Place place;
  Range range;
  std::shared_ptr<const Image> image;
  std::shared_ptr<const Sampler> sampler;
};

/// How long the host took over a run, in seconds.
struct HostTimes {
  double submit = 0;
  double wait = 0;
};

/// A command buffer that is recorded once and run any number of times. It keeps alive all that it uses, and sees the
/// results of every run that has returned.
class Commands {
 public:
  explicit Commands(std::shared_ptr<Pools> pools, std::uint32_t most_timestamps = 0);
  explicit Commands(const Device& device, std::uint32_t most_timestamps = 0)
      : Commands(make_pools(device), most_timestamps) {}
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  Commands(Commands&&) = delete;
  Commands& operator=(Commands&&) = delete;
  ~Commands();

  /// Makes a dispatch ready, and returns a number by which it is recorded, as often as needed. Throws, naming the
  /// binding, if one that the shader uses is missing, too small or without memory, and for a use past a limit.
  std::size_t prepare(const std::shared_ptr<const Pipeline>& pipeline, std::vector<Bound> bindings,
                      std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups,
                      const std::string& label);
  /// Likewise for a graphics pipeline. The bindings are a buffer for each attribute, and then the image.
  std::size_t prepare(const std::shared_ptr<const Pipeline>& pipeline, std::span<const Bound> bindings,
                      const Canvas& canvas, const std::string& label);
  /// Where a dispatch finds its parameters, if they are in a uniform buffer. The host may change them between runs.
  [[nodiscard]] Range parameters_of(std::size_t prepared) const;
  void record(std::size_t prepared);

  void copy(const Range& from, const Range& to);
  /// The range holds all of the image, row after row.
  void copy(const Range& from, const std::shared_ptr<const Image>& to);
  void copy(const std::shared_ptr<const Image>& from, const Range& to);
  void fill(const std::shared_ptr<const Image>& image, float value);
  /// Writes zeros to a range that starts and ends at multiples of 4 bytes.
  void clear(const Range& range);

  /// What follows waits for what precedes. Nothing between two barriers may depend on anything else there.
  void barrier();
  /// The same across the recordings of one submission.
  void wait_for_all();

  /// Notes the time at which all that precedes has finished.
  void timestamp();

  /// What follows goes into another submission.
  void divide();
  /// Ends the recording, if it has not ended yet.
  void finish();
  [[nodiscard]] std::size_t submissions() const;

  /// Finishes, then makes each submission and waits for it, after which the host sees all results.
  /// `checkpoint` is called before each, and may throw. `meanwhile` is called while the device works on the first, and
  /// must not. `before` and `after`, which are not divided, join the first and the last submission.
  HostTimes run(const std::function<void()>& checkpoint = {}, const std::function<void()>& meanwhile = {},
                Commands* before = nullptr, Commands* after = nullptr);
  /// The latest run's timestamps, in seconds since the first. Empty on a device without them.
  [[nodiscard]] std::vector<double> timestamps() const;

 private:
  friend class HostCommands;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hekla::vulkan
