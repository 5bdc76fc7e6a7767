#pragma once

#include "backend/plan/pacing.hpp"
#include "backend/vulkan/commands.hpp"
#include "runtime/executable.hpp"

namespace hekla {

/// An error flag, with its word in memory that the host can reach.
struct PlacedErrorFlag {
  vulkan::Range word;
  std::string message;
};

/// None of them is raised.
std::vector<PlacedErrorFlag> place_error_flags(const Executable& executable, const Places& places);
void reset_error_flags(std::span<const PlacedErrorFlag> error_flags);
/// Throws if one is raised, after resetting them all.
void check_error_flags(std::span<const PlacedErrorFlag> error_flags);

/// The parameters of recorded dispatches that depend on open sizes. They lie in uniform buffers, so other sizes need no
/// other recording.
class OpenParameters {
 public:
  /// `place` must outlive this.
  void add(const Dispatch& dispatch, const vulkan::Range& place);
  void write(const SizeValues& sizes);

 private:
  /// Many dispatches have the same few sizes.
  struct Distinct {
    Size size;
    std::uint32_t word = 0;
    bool changed = false;
  };
  struct Use {
    std::byte* place = nullptr;
    std::size_t distinct = 0;
  };
  std::vector<Distinct> distinct_;
  std::vector<Use> uses_;
};

/// Records an executable's work on one set of places.
class Recorder {
 public:
  Recorder(const Executable& executable, const Places& places, vulkan::Commands& commands);

  void copy_inputs();
  /// All dispatches, after a barrier and before another.
  void dispatch_all();
  /// Dispatches that need no barrier between them.
  void dispatch(std::span<const std::size_t> level);
  void copy_outputs();

  [[nodiscard]] OpenParameters& open_parameters() { return open_parameters_; }

 private:
  [[nodiscard]] std::vector<vulkan::Bound> resources_of(const Dispatch& dispatch) const;
  std::size_t prepare(std::size_t index, std::span<const std::uint32_t> parameters,
                      std::array<std::uint32_t, 3> workgroups);
  void record(std::size_t index);

  const Executable& executable_;
  const Plan& plan_;
  const Places& places_;
  vulkan::Commands& commands_;
  /// For each dispatch that has been prepared, its number among the commands.
  std::vector<std::optional<std::size_t>> numbers_;
  Pacer pacer_;
  OpenParameters open_parameters_;
};

}  // namespace hekla
