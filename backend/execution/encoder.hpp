#pragma once

#include "backend/execution/kernel.hpp"

namespace hekla {

/// A word that a kernel sets when it meets bad data, and what the user is then told.
struct ErrorFlag {
  TensorId tensor = 0;
  std::string message;
};

/// A task with several kernel variants, among which `hekla tune` may measure.
struct Choice {
  std::string task;
  std::vector<std::string> variants;
  std::size_t taken = 0;
  /// The dispatches that do it.
  std::size_t first = 0;
  std::size_t count = 0;
};

/// How the device takes the iterations of a loop.
struct Repetition {
  LoopId parent = 0;
  std::int64_t iterations = 1;
  /// The tensors of a state and of its next value, which change places after every iteration.
  std::vector<std::pair<TensorId, TensorId>> swaps;
};

/// Everything that the device does in one run, before it has an order or addresses.
struct Encoding {
  std::vector<DeviceTensor> tensors;
  std::vector<Dispatch> dispatches;
  std::vector<ErrorFlag> error_flags;
  std::vector<Choice> choices;
  /// The dispatches, in rising order, that wait for all before them: each band is such a stage.
  std::vector<std::size_t> stage_starts;
  /// By `LoopId`. All three are empty for a program without loops.
  std::vector<Repetition> loops;
  std::vector<LoopId> dispatch_loops;
  std::vector<LoopId> tensor_loops;  ///< Of the program's own tensors.
};

/// Throws for a shader that has failed `hekla selftest`.
[[noreturn]] void refuse_faulty(std::string_view kernel);

/// Collects the dispatches of one operation.
class Encoder {
 public:
  Encoder(const Operation& operation, const Capabilities& capabilities, Encoding& encoding)
      : operation_(operation), capabilities_(capabilities), encoding_(encoding) {}

  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }
  [[nodiscard]] DeviceTensor tensor(const Value& x) const { return encoding_.tensors[x.tensor]; }
  [[nodiscard]] Kernel kernel(std::string_view file) const { return {file, encoding_.tensors, capabilities_}; }

  /// A tensor that lives between two of this operation's dispatches. Floats of 16 bits are stored in fp32.
  Value scratch(DataType type, const Sizes& shape);
  /// The same, with exactly this form.
  Value scratch(const DeviceTensor& form, DataType type, const Sizes& shape);

  /// Whether `x` is all of one buffer, in order and in its own type, as a shader that is not composed needs it.
  [[nodiscard]] bool is_plain(const Value& x) const;

  /// The index of the variant that tuning has found for a task, or else `usual`. It is for all of the operation's
  /// dispatches from here on.
  std::size_t choose(std::string task, std::vector<std::string> variants, std::size_t usual);

  /// The dispatches from here on run in each iteration of `loop`.
  void move_to(LoopId loop) { loop_ = loop; }
  [[nodiscard]] const Repetition& repetition(LoopId loop) const { return encoding_.loops[loop]; }
  /// Whether `next` is a tensor that the present loop writes, and that can take the place of `state` as it is.
  [[nodiscard]] bool can_swap(const Value& state, const Value& next) const;
  /// A scratch tensor that is stored like that of `state`.
  Value twin(const Value& state);
  /// Makes the two tensors change places after every iteration of the present loop.
  void swap_each_iteration(const Value& state, const Value& next);

  /// Gives the kernel `error_flag_store(0, int[1](1))`, which makes the run fail with `message`.
  void add_error_flag(Kernel& kernel, std::string_view message);

  /// Moves a tensor from its staging buffer into its image, which kernels use from then on.
  void pack(TensorId tensor);

  /// How much has been encoded.
  struct Mark {
    std::size_t tensors = 0;
    std::size_t dispatches = 0;
    std::size_t error_flags = 0;
    std::size_t choices = 0;
  };
  [[nodiscard]] Mark mark() const;
  /// Forgets all that came after a mark.
  void go_back(const Mark& mark);

  /// Adds a drawing, or the dispatch of a shader that is not composed.
  void add(Dispatch dispatch, std::string_view variant = {});
  /// Runs `workgroups` of `threads` each, which the kernel tells apart by `workgroup_index()`.
  void dispatch(Kernel kernel, std::int64_t threads, Size workgroups, std::string_view variant = {});
  /// Runs a thread for each of `count` items, which the kernel tells apart by `item_index()`, below `ITEMS`.
  void dispatch_items(Kernel kernel, Size count, std::string_view variant = {});

 private:
  const Operation& operation_;
  const Capabilities& capabilities_;
  Encoding& encoding_;
  bool chosen_ = false;
  LoopId loop_ = 0;
};

}  // namespace hekla
