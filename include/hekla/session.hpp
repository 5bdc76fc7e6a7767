#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "hekla/device.hpp"
#include "hekla/device_memory.hpp"
#include "hekla/model.hpp"
#include "hekla/operator.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// How floats are stored between operators. Sums are at least fp32, and outputs always have their declared type.
/// Only `model` computes a float64 as a double.
enum class Precision : std::uint8_t { model, fp32, fp16 };

/// Where activations are kept between operators. Some GPUs, mostly in phones, read images faster than buffers.
enum class Storage : std::uint8_t { buffer, image };

struct SessionOptions {
  Precision precision = Precision::model;
  Storage storage = Storage::buffer;

  /// Regular expressions. A node in whose name one is found has its inputs and outputs in fp32 under any precision.
  /// A node without a name goes by that of its first output.
  std::vector<std::string> keep_fp32;

  /// The user's own, besides Hekla's.
  std::vector<Operator> operators;

  /// A run that is estimated to take longer is divided into several submissions, between which it can be cancelled.
  /// By default half a second on a GPU, whose watchdog resets it after two, and no limit on a CPU.
  std::optional<double> submission_seconds;

  /// Told how far long work has come, such as "compiling kernels". Called from any thread, by one at a time,
  /// during a run: a call to the same session from there would wait for ever.
  std::function<void(std::string_view task, std::size_t done, std::size_t total)> progress;

  /// Asked often during a run, likewise from any thread but by several at once. True ends the run as its stop token
  /// does. For a host that has to poll, as an interpreter does for its signals.
  std::function<bool()> is_interrupted;

  /// Told once, during a run, if every run needs a new plan, and because of which node. By default that goes to stderr.
  std::function<void(std::string_view message)> warning;

  /// The most bytes for `RunStatistics::activation_bytes`; by default, what the device has free. A run that would take
  /// more is done in bands, or else refused with the least that it needs. Each clone may take as much.
  std::optional<std::uint64_t> memory_limit;
};

/// What the latest run took, and two counts since the session began.
struct RunStatistics {
  std::uint64_t dispatches = 0;
  std::uint64_t submits = 0;
  std::optional<double> device_seconds;  ///< From timestamps, where the device has them.
  std::uint64_t weight_bytes = 0;        ///< Device memory for weights.
  std::uint64_t activation_bytes = 0;    ///< Device memory for everything that a run computes.
  std::uint64_t live_bytes = 0;          ///< The most of that which is needed at one time.
  std::uint64_t image_tensors = 0;       ///< How many of those tensors are in images.
  std::uint64_t plans = 0;               ///< How many the session and its clones have made.
  std::uint64_t state_copies = 0;        ///< How often a bound tensor was copied as a whole because it grew or shrank.
};

/// A tensor that the caller fills in place, from `Session::allocate`. Copies share their elements, which stay valid
/// while any copy or any `tensor()` lives, also after the session is gone. They must not change during a run.
class MappedTensor {
 public:
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  /// The elements. `T` must be the C++ type that matches the tensor's.
  template <class T>
  [[nodiscard]] std::span<T> values() const {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  /// The same elements, as an input. It shows later changes too.
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }

 private:
  friend class Session;
  MappedTensor(std::span<std::byte> bytes, Tensor tensor) : bytes_(bytes), tensor_(std::move(tensor)) {}
  std::span<std::byte> bytes_;
  Tensor tensor_;
};

/// A model made ready on a device. A run that no plan serves makes one, for its input shapes or a range around
/// them; later runs replay that plan. Runs from several threads take turns.
class Session {
 public:
  /// Throws, listing them, if the model has operators that Hekla lacks.
  HEKLA_API Session(const Model& model, const Device& device, SessionOptions options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  HEKLA_API Session(Session&&) noexcept;
  HEKLA_API Session& operator=(Session&&) noexcept;
  HEKLA_API ~Session();

  /// Another stream of runs on the same weights and plans, which may run at the same time as this one. It has the same
  /// bindings, and its own state, which starts as `bind` gave it.
  [[nodiscard]] HEKLA_API Session clone() const;

  /// Runs the model and returns its unbound outputs. An input of another type is converted, unless an integer would
  /// change. Outputs belong to the caller for ever. Large ones are not copied on the host while the caller holds those
  /// of at most one earlier run. Once `stop` is requested, planning ends, no further submission is made, and the run
  /// throws.
  HEKLA_API Tensors run(const Tensors& inputs, const std::stop_token& stop = {});
  /// Computes and returns only the named outputs, none of which may be bound. State advances as in any run.
  HEKLA_API Tensors run(const Tensors& inputs, const std::vector<std::string>& outputs,
                        const std::stop_token& stop = {});

  /// A run from device memory into device memory, for a session without bound outputs. Inputs must have their declared
  /// types. `place` is called once for each output, which may take the memory of an input.
  HEKLA_API void run_resident(const ResidentTensors& inputs, const OutputPlacer& place,
                              const std::stop_token& stop = {});

  /// `run` without blocking. Runs that are started this way keep their order, and may outlive the session. The
  /// inputs' elements must not change until the future is ready; destroying it waits for that.
  HEKLA_API std::future<Tensors> start(Tensors inputs, std::stop_token stop = {});

  /// A tensor of zeros in host memory that the device reads by itself, so that this session's runs need not copy it.
  /// That holds for any input that refers to its bytes or to a part of them.
  HEKLA_API MappedTensor allocate(DataType type, std::vector<std::int64_t> shape);

  /// Makes an output stay on the device as an input of the next run, which starts as a copy of `initial`. A run that
  /// is given that input all the same first replaces the state with it. A run that fails does not advance the state.
  HEKLA_API void bind(std::string_view output, std::string_view input, const Tensor& initial);
  /// Takes every bound input back to its initial value. Plans are kept.
  HEKLA_API void reset_state();
  /// Copies of what the bound inputs hold now, by their names.
  [[nodiscard]] HEKLA_API Tensors state() const;

  [[nodiscard]] HEKLA_API RunStatistics statistics() const;

 private:
  friend class DeviceRun;
  struct Parts;
  explicit Session(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace hekla
