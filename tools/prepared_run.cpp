#include "tools/prepared_run.hpp"

#include "ops/builtin.hpp"
#include "runtime/inputs.hpp"
#include "tools/file_kinds.hpp"
#include "tools/generated_inputs.hpp"
#include "tools/input_files.hpp"

namespace hekla::tools {
namespace {

/// The optional inputs that are given become ordinary ones of `model`.
std::vector<Tensor> all_inputs(Model& model, const SessionArguments& arguments,
                               const std::vector<std::string>& shapes) {
  Tensors inputs = read_inputs(model, arguments.inputs);
  model = model_taking(model, inputs);
  generate_missing_inputs(model, shapes, inputs);
  return accept_inputs(model.inputs(), inputs, arguments.precision);
}

}  // namespace

PreparedRun::PreparedRun(const SessionArguments& arguments, const std::vector<std::string>& shapes)
    : model_(load_runnable_model(arguments.model, arguments.operators)),
      registry_(builtin_registry(arguments.operators)),
      inputs_(all_inputs(model_, arguments, shapes)),
      device_(arguments.open_device()),
      context_(graph(), registry_, gpu(), arguments.options(progress_)) {
  loading_.end("load");
}

Gpu PreparedRun::gpu() const {
  const std::optional<Gpu>& found = DeviceAccess::gpu(device_);
  if (!found) fail("this command needs a Vulkan device, not the reference");
  return *found;
}

std::vector<Phases::Phase> PreparedRun::phases() const {
  std::vector<Phases::Phase> all = loading_.list();
  all.insert(all.end(), context_.phases().list().begin(), context_.phases().list().end());
  return all;
}

void PreparedRun::run() {
  context_.run(inputs_);
  progress_.erase();
}

}  // namespace hekla::tools
