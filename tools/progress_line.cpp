#include "tools/progress_line.hpp"

#include <indicators/progress_bar.hpp>
#include <iostream>

#include "backend/base/system.hpp"

namespace hekla::tools {

namespace option = indicators::option;

ProgressLine::ProgressLine() {
  if (!os::errors_go_to_terminal()) return;
  bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{30}, option::ShowPercentage{true},
                                                   option::Stream{std::cerr});
}

ProgressLine::~ProgressLine() { erase(); }

void ProgressLine::show(std::string_view task, std::size_t done, std::size_t total) {
  if (!bar_) return;
  // A full bar would end its line, and stay on the screen.
  if (done >= total) {
    erase();
    return;
  }
  const std::size_t percent = done * 100 / total;
  if (task == task_ && percent == percent_) return;
  if (task != task_) erase();
  task_ = task;
  percent_ = percent;
  bar_->set_option(option::PrefixText{task_ + " "});
  bar_->set_progress(percent);
}

void ProgressLine::erase() {
  if (!task_.empty()) std::cerr << "\r\033[K";
  task_.clear();
}

decltype(SessionOptions::progress) ProgressLine::callback() {
  return [this](std::string_view task, std::size_t done, std::size_t total) { show(task, done, total); };
}

}  // namespace hekla::tools
