// The native part of the Python package. hekla/_native.pyi declares it, and hekla/_session.py gives it its interface.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "hekla/checkpoint.hpp"
#include "hekla/hekla.hpp"
#include "hekla/onnx.hpp"
#include "hosts/python/arrays.hpp"
#include "hosts/python/generator.hpp"
#include "hosts/python/gil.hpp"
#include "hosts/python/signals.hpp"

namespace hekla::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<GilReleased>;

/// A session whose runs can be cancelled. The GIL guards `stop`.
struct Running {
  Session own;
  /// Its address stands for a session and all its clones, which wait for each other's planning.
  std::shared_ptr<const char> family = std::make_shared<char>();
  std::stop_source stop;

  Session& session() {
    if (SignalWatch::is_within(family.get()))
      throw Error("a handler cannot use the session whose run it has interrupted");
    return own;
  }
};

/// A warning of this thread's run, which has to wait for the GIL.
std::string& pending_warning() {
  thread_local std::string message;
  return message;
}

void give_pending_warning() {
  if (pending_warning().empty()) return;
  const nb::object message = nb::bytes(std::exchange(pending_warning(), {}).c_str()).attr("decode")("utf-8", "replace");
  // Past `Session.run` and its decorator.
  constexpr int callers_level = 3;
  nb::module_::import_("warnings")
      .attr("warn")(message, nb::module_::import_("hekla._errors").attr("PerformanceWarning"), callers_level);
}

/// `held` keeps the array's memory.
Tensor input_of(const std::string& name, nb::handle given, std::vector<Array>& held) {
  try {
    if (!nb::try_cast(given, held.emplace_back())) throw Error("it is not an array of numbers in host memory");
    return tensor_of(held.back());
  } catch (const Error& error) {
    throw Error("input \"" + name + "\": " + error.what());
  }
}

/// Returns the outputs in the given `order`. With `only_those`, no others are computed.
nb::dict run(Running& running, const nb::dict& given, const std::vector<std::string>& order, bool only_those,
             bool handles_signals) {
  std::vector<Array> held;
  Tensors inputs;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    inputs[name] = input_of(name, value, held);
  }
  const std::stop_token stop = running.stop.get_token();
  Session& session = running.session();
  std::optional<SignalWatch> watch;
  if (handles_signals) watch.emplace(running.family.get());
  Tensors outputs;
  try {
    const GilReleased released;
    outputs = only_those ? session.run(inputs, order, stop) : session.run(inputs, stop);
  } catch (const Error&) {
    if (watch) watch->raise_any();
    throw;
  }
  give_pending_warning();
  nb::dict arrays;
  std::set<const std::byte*> seen;
  for (const std::string& name : order) {
    const auto found = outputs.find(name);
    if (found == outputs.end()) continue;
    // Two outputs may be one tensor, and the caller may write to either.
    const bool shared = !seen.insert(found->second.bytes().data()).second;
    arrays[name.c_str()] = array_of(shared ? found->second.clone() : found->second);
  }
  return arrays;
}

void bind_state(Running& running, const std::string& output, const std::string& input, nb::handle initial) {
  std::vector<Array> held;
  const Tensor value = input_of(input, initial, held);
  const GilReleased released;
  running.session().bind(output, input, value);
}

nb::object allocate(Running& running, nb::handle like, const std::vector<std::int64_t>& shape) {
  std::vector<Array> held;
  const DataType type = input_of("dtype", like, held).type();
  Tensor tensor;
  {
    const GilReleased released;
    tensor = running.session().allocate(type, shape).tensor();
  }
  return array_of(tensor);
}

nb::dict state_of(Running& running) {
  Tensors state;
  {
    const GilReleased released;
    state = running.session().state();
  }
  nb::dict arrays;
  for (const auto& [name, tensor] : state) arrays[name.c_str()] = array_of(tensor.clone());
  return arrays;
}

nb::tuple statistics_of(Running& running) {
  RunStatistics own;
  {
    const GilReleased released;
    own = running.session().statistics();
  }
  return nb::make_tuple(own.dispatches, own.submits, own.device_seconds, own.weight_bytes, own.activation_bytes,
                        own.live_bytes, own.image_tensors, own.plans, own.state_copies);
}

nb::list declarations(const std::vector<TensorInfo>& all) {
  nb::list list;
  for (const auto& [name, type, shape] : all) {
    nb::list axes;
    for (const Dimension& axis : shape.value_or(std::vector<Dimension>())) {
      axes.append(axis.size >= 0 ? nb::cast(axis.size) : axis.name.empty() ? nb::none() : nb::cast(axis.name));
    }
    list.append(nb::make_tuple(name, name_of(type), shape ? nb::tuple(axes) : nb::none()));
  }
  return list;
}

nb::tuple description(const DeviceInfo& info) {
  constexpr std::array kinds{"discrete_gpu", "integrated_gpu", "virtual_gpu", "cpu", "other", "reference"};
  return nb::make_tuple(info.name, info.driver, kinds.at(static_cast<std::size_t>(info.kind)), info.memory_bytes,
                        info.cooperative_matrices);
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    constexpr std::array types{"Error", "OutOfMemoryError", "DeviceLostError", "CancelledError", "UnsupportedError"};
    const nb::object type =
        nb::module_::import_("hekla._errors").attr(types.at(static_cast<std::size_t>(error.cause())));
    // A model's names need not be UTF-8.
    PyErr_SetObject(type.ptr(), nb::bytes(error.what()).attr("decode")("utf-8", "replace").ptr());
  }
}

void add_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_prop_ro("inputs", [](const Model& model) { return declarations(model.inputs()); })
      .def_prop_ro("optional_inputs", [](const Model& model) { return declarations(model.optional_inputs()); })
      .def_prop_ro("outputs", [](const Model& model) { return declarations(model.outputs()); });
  module.def(
      "load_path",
      [](const std::filesystem::path& path, bool onnx) {
        if (!onnx) return Model::load(path);
        return is_checkpoint(path) ? load_checkpoint(path) : load_onnx(path);
      },
      WithoutGil());
  module.def("is_checkpoint", is_checkpoint, WithoutGil());
  module.def("gguf_metadata", gguf_metadata, WithoutGil());
  module.def("load_bytes", [](const nb::bytes& contents, bool onnx) {
    const std::span bytes(static_cast<const std::byte*>(contents.data()), contents.size());
    const GilReleased released;
    return onnx ? load_onnx(bytes) : Model::load(bytes);
  });
}

void add_devices(nb::module_& module) {
  nb::enum_<Limits>(module, "Limits").value("device", Limits::device).value("minimum", Limits::minimum);
  nb::class_<Device>(module, "Device").def_prop_ro("info", [](const Device& device) {
    return description(device.info());
  });
  module.def(
      "open_device",
      [](std::string_view selector, Limits limits) { return Device::open(selector, {.limits = limits}); },
      WithoutGil());
  module.def("list_devices", [] {
    nb::list list;
    for (const DeviceInfo& info : list_devices()) list.append(description(info));
    return list;
  });
}

void add_sessions(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Precision>(module, "Precision")
      .value("model", Precision::model)
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16);
  nb::enum_<Storage>(module, "Storage").value("buffer", Storage::buffer).value("image", Storage::image);
  const auto create = [](Running* self, const Model& model, const Device& device, Precision precision, Storage storage,
                         std::vector<std::string> keep_fp32, std::optional<double> seconds,
                         std::optional<std::uint64_t> memory_limit) {
    new (self) Running{Session(model, device,
                               {.precision = precision,
                                .storage = storage,
                                .keep_fp32 = std::move(keep_fp32),
                                .submission_seconds = seconds,
                                .is_interrupted = SignalWatch::is_interrupted,
                                .warning = [](std::string_view message) { pending_warning() = message; },
                                .memory_limit = memory_limit})};
  };
  nb::class_<Running>(module, "Session")
      .def("__init__", create, "model"_a, "device"_a, "precision"_a, "storage"_a, "keep_fp32"_a,
           "submission_seconds"_a.none(), "memory_limit"_a.none())
      .def(
          "clone", [](Running& running) { return Running{running.session().clone(), running.family}; }, WithoutGil())
      .def("run", run)
      .def("cancel", [](Running& running) { std::exchange(running.stop, {}).request_stop(); })
      .def("allocate", allocate)
      .def("bind", bind_state)
      .def(
          "reset_state", [](Running& running) { running.session().reset_state(); }, WithoutGil())
      .def("state", state_of)
      .def("statistics", statistics_of);
}

}  // namespace
}  // namespace hekla::python

NB_MODULE(_native, module) {
  // Objects may well outlive the interpreter.
  nanobind::set_leak_warnings(false);
  hekla::python::GilReleased::install();
  nanobind::register_exception_translator(hekla::python::raise_error);
  hekla::python::add_models(module);
  hekla::python::add_devices(module);
  hekla::python::add_sessions(module);
  hekla::python::add_generators(module);
}
