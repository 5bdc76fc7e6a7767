#include <iostream>

#include "backend/base/formatted.hpp"
#include "tools/classes.hpp"
#include "tools/file_kinds.hpp"
#include "tools/half_warnings.hpp"
#include "tools/input_files.hpp"
#include "tools/output_files.hpp"
#include "tools/phrases.hpp"
#include "tools/progress_line.hpp"
#include "tools/stopwatch.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void run(const SessionArguments& arguments, const RunArguments& options) {
  const Stopwatch loading;
  const Model model = load_runnable_model(arguments.model, arguments.operators);
  const Tensors inputs = read_inputs(model, arguments.inputs);
  const std::vector<std::string> labels =
      options.labels.empty() ? std::vector<std::string>() : read_labels(options.labels);
  const Device device = arguments.open_device();
  ProgressLine progress;
  Session session(model, device, arguments.options(progress));
  const double load_time = loading.milliseconds();

  const Stopwatch running;
  const Tensors outputs =
      options.output_names.empty() ? session.run(inputs) : session.run(inputs, options.output_names);
  const double run_time = running.milliseconds();
  progress.erase();

  const std::string classes = options.top > 0 ? best_classes(model, outputs, options.top, labels) : "";
  if (!options.output.empty()) write_outputs(options.output, model, outputs);
  std::cerr << half_warnings(model, arguments.precision, inputs, outputs);
  std::cout << classes
            << formatted("{}: loaded in {:.0f} ms, first run in {:.1f} ms\n", device_phrase(device.info()), load_time,
                         run_time);
}

}  // namespace hekla::tools
