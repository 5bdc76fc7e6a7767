#pragma once

#include "backend/execution/kernel.hpp"

namespace hekla {

/// A word that a kernel sets when it meets bad data, and what the user is then told.
struct Alarm {
  TensorId tensor = 0;
  std::string message;
};

/// A task that a kernel has several ways to do, among which `hekla tune` may measure.
struct Choice {
  std::string task;
  std::vector<std::string> ways;
  std::size_t taken = 0;
  /// The dispatches that do it.
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Everything that the device does in one run, before it has an order or addresses.
struct Encoding {
  std::vector<DeviceTensor> tensors;
  std::vector<Dispatch> dispatches;
  std::vector<Alarm> alarms;
  std::vector<Choice> choices;
};

/// Collects the dispatches of one operation.
class Encoder {
 public:
  Encoder(const Operation& operation, const Capabilities& capabilities, Encoding& encoding)
      : operation_(operation), capabilities_(capabilities), encoding_(encoding) {}

  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }
  [[nodiscard]] DeviceTensor tensor(const Value& x) const { return encoding_.tensors[x.tensor]; }
  [[nodiscard]] Kernel kernel(std::string_view file) const { return {file, encoding_.tensors, capabilities_}; }

  /// A tensor that lives between two of this operation's dispatches.
  Value scratch(DataType type, const Shape& shape);

  /// Makes kernels work out the tensor of `x` from `expression` wherever they read it.
  void decode_on_load(const Value& x, const Expression& expression);

  /// The index of the way that tuning has found for a task, or else `usual`. It is for all of the operation's
  /// dispatches from here on.
  std::size_t choose(std::string task, std::vector<std::string> ways, std::size_t usual);

  /// Gives the kernel `alarm_store(0, int[1](1))`, which makes the run fail with `message`.
  void add_alarm(Kernel& kernel, std::string_view message);

  /// Runs `workgroups` of `threads` each, which the kernel tells apart by `workgroup_index()`.
  void dispatch(Kernel kernel, std::int64_t threads, std::int64_t workgroups, std::string_view variant = {});
  /// Runs a thread for each of `count` items, which the kernel tells apart by `item_index()`, below `ITEMS`.
  void dispatch_items(Kernel kernel, std::int64_t count);

 private:
  const Operation& operation_;
  const Capabilities& capabilities_;
  Encoding& encoding_;
  bool chosen_ = false;
};

}  // namespace hekla
