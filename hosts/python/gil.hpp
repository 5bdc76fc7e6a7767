#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace hekla::python {

/// Lets other Python threads run while it lives. Unlike nanobind's, it is safe in a daemon thread.
class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  GilReleased(GilReleased&&) = delete;
  GilReleased& operator=(GilReleased&&) = delete;

  ~GilReleased() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is ending unwinds the thread, which would free Python objects without the GIL.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace hekla::python
