#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "hekla/session.hpp"

namespace indicators {
class ProgressBar;
}

namespace hekla::tools {

/// A progress bar on standard error, drawn only if that is a terminal and erased when the work is over.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ProgressLine(ProgressLine&&) = delete;
  ProgressLine& operator=(ProgressLine&&) = delete;
  ~ProgressLine();

  void show(std::string_view task, std::size_t done, std::size_t total);
  void erase();

  /// For `SessionOptions`. The line must outlive the session.
  decltype(SessionOptions::progress) callback();

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;  ///< Null without a terminal.
  std::string task_;                              ///< Empty while nothing is drawn.
  std::size_t percent_ = 0;
};

}  // namespace hekla::tools
