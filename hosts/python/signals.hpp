#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <utility>

namespace hekla::python {

/// Runs Python's signal handlers now and then, while its thread, which must be the main one, is in a run without the
/// GIL. The exception of a handler, such as KeyboardInterrupt, is kept until the run has ended.
class SignalWatch {
 public:
  /// `session` tells runs apart.
  explicit SignalWatch(const void* session) : session_(session), outer_(std::exchange(current_, this)) {}
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  SignalWatch(SignalWatch&&) = delete;
  SignalWatch& operator=(SignalWatch&&) = delete;
  ~SignalWatch() { current_ = outer_; }

  /// Whether a handler has raised during this thread's run.
  static bool is_interrupted() { return current_ != nullptr && current_->look(); }

  /// Whether this thread is in a run of the session, and so is calling from a handler.
  static bool is_within(const void* session) {
    for (const SignalWatch* watch = current_; watch != nullptr; watch = watch->outer_) {
      if (watch->session_ == session) return true;
    }
    return false;
  }

  /// With the GIL.
  void raise_any() {
    if (error_) throw *std::move(error_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  // Getting the GIL from a busy thread takes 5 ms.
  static constexpr auto interval = std::chrono::milliseconds(100);

  bool look() {
    if (error_ || Clock::now() < next_look_) return error_.has_value();
    const nanobind::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) error_.emplace();
    next_look_ = Clock::now() + interval;
    return error_.has_value();
  }

  static inline thread_local SignalWatch* current_ = nullptr;
  const void* session_;
  SignalWatch* outer_;
  Clock::time_point next_look_ = Clock::now() + interval;
  std::optional<nanobind::python_error> error_;
};

}  // namespace hekla::python
