#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hekla/device.hpp"
#include "hekla/model.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// How floats are stored between operators. Sums are always fp32, and outputs always have their declared type.
enum class Precision : std::uint8_t { model, fp32, fp16 };

struct SessionOptions {
  Precision precision = Precision::model;

  /// Regular expressions. A node in whose name one is found has its inputs and outputs in fp32 under any precision.
  /// A node without a name goes by that of its first output.
  std::vector<std::string> keep_fp32;

  /// Told how far long work has come, such as "compiling kernels". Called from any thread, by one at a time.
  std::function<void(std::string_view task, std::size_t done, std::size_t total)> progress;
};

/// What the latest run took.
struct RunStatistics {
  std::uint64_t dispatches = 0;
  std::uint64_t submits = 0;
  std::optional<double> device_seconds;  ///< From timestamps, where the device has them.
  std::uint64_t weight_bytes = 0;        ///< Device memory for weights.
  std::uint64_t activation_bytes = 0;    ///< Device memory for everything that a run computes.
};

/// A model made ready on a device. The first run with a set of input shapes plans it; later ones replay that plan.
/// Runs from several threads take turns.
class Session {
 public:
  /// Throws, listing them, if the model has operators that Hekla lacks.
  Session(const Model& model, const Device& device, SessionOptions options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Runs the model and returns every output. An input of another type is converted, unless an integer would change.
  Tensors run(const Tensors& inputs);

  [[nodiscard]] RunStatistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hekla
