// hekla/_generator.py gives these their interface.

#include "hosts/python/generator.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "hekla/hekla.hpp"
#include "hekla/onnx.hpp"
#include "hosts/python/arrays.hpp"
#include "hosts/python/gil.hpp"
#include "hosts/python/signals.hpp"

namespace hekla::python {
namespace {

namespace nb = nanobind;

/// A generator whose steps can be cancelled. The GIL guards `stop`.
struct Generating {
  Generator own;
  std::stop_source stop;

  /// Does work without the GIL, and ends it at a signal whose handler raises.
  template <class Work>
  auto run(bool handles_signals, const Work& work) {
    const std::stop_token token = stop.get_token();
    std::optional<SignalWatch> watch;
    if (handles_signals) watch.emplace(this);
    try {
      const GilReleased released;
      return work(token);
    } catch (const Error&) {
      if (watch) watch->raise_any();
      throw;
    }
  }
};

/// The callback comes from any thread. Its exceptions are reported as those of a finalizer are.
decltype(GeneratorOptions::progress) progress_of(nb::handle callback) {
  if (callback.is_none()) return {};
  return [callback](std::string_view task, std::size_t done, std::size_t total) {
    const nb::gil_scoped_acquire held;
    try {
      callback(task, done, total);
    } catch (nb::python_error& error) {
      // Ctrl-C is raised in whatever Python code runs next, and must still end the step.
      if (error.matches(PyExc_KeyboardInterrupt)) {
        PyErr_SetInterrupt();
      } else {
        error.discard_as_unraisable(callback);
      }
    }
  };
}

void create_generator(Generating* self, const Model& model, const Device& device, Precision precision, Storage storage,
                      std::optional<std::int64_t> context_length, std::optional<std::vector<Token>> end_tokens,
                      std::int64_t chunk_tokens, std::int64_t batch_sequences, nb::handle progress) {
  GeneratorOptions options{precision,    storage,         context_length,        std::move(end_tokens),
                           chunk_tokens, batch_sequences, progress_of(progress), SignalWatch::is_interrupted};
  const GilReleased released;
  new (self) Generating{Generator(model, device, std::move(options))};
}

std::int64_t start_sequence(Generating& self, SequenceId sequence, const std::vector<Token>& prompt,
                            std::optional<std::int64_t> max_tokens, float temperature, std::int64_t top_k, float top_p,
                            float min_p, float penalty, std::optional<std::uint64_t> seed, bool stops, bool logits) {
  return self.own.start(sequence, prompt, {max_tokens, temperature, top_k, top_p, min_p, penalty, seed, stops, logits});
}

nb::list take_step(Generating& self, bool handles_signals) {
  nb::list list;
  for (const auto& [sequence, token, finish, logits] :
       self.run(handles_signals, [&](const std::stop_token& stop) { return self.own.step(stop); })) {
    list.append(nb::make_tuple(sequence, token, static_cast<int>(finish),
                               logits.bytes().empty() ? nb::none() : array_of(logits)));
  }
  return list;
}

nb::object all_logits(Generating& self, const std::vector<Token>& tokens, bool handles_signals) {
  return array_of(
      self.run(handles_signals, [&](const std::stop_token& stop) { return self.own.logits(tokens, stop); }));
}

nb::tuple generator_statistics(Generating& self) {
  const GeneratorStatistics own =
      self.run(false, [&](const std::stop_token& /*stop*/) { return self.own.statistics(); });
  return nb::make_tuple(own.dispatches, own.submits, own.device_seconds, own.weight_bytes, own.cache_bytes,
                        own.activation_bytes, own.plans, own.computed_tokens);
}

}  // namespace

void add_generators(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<GilReleased> released;
  module.def("load_decoder", load_decoder, released);
  nb::class_<Generating>(module, "Generator")
      .def("__init__", create_generator, "model"_a, "device"_a, "precision"_a, "storage"_a, "context_length"_a.none(),
           "end_tokens"_a.none(), "chunk_tokens"_a, "batch_sequences"_a, "progress"_a.none())
      .def_prop_ro("context_length", [](Generating& self) { return self.own.context_length(); })
      .def_prop_ro("end_tokens", [](Generating& self) { return self.own.end_tokens(); })
      .def(
          "add_sequence", [](Generating& self) { return self.own.add_sequence(); }, released)
      .def(
          "remove_sequence", [](Generating& self, SequenceId id) { self.own.remove_sequence(id); }, released)
      .def("start", start_sequence, "sequence"_a, "prompt"_a, "max_tokens"_a = nb::none(), "temperature"_a = 0.0F,
           "top_k"_a = 0, "top_p"_a = 1.0F, "min_p"_a = 0.0F, "repetition_penalty"_a = 1.0F, "seed"_a = nb::none(),
           "stops_at_end_tokens"_a = true, "returns_logits"_a = false, released)
      .def(
          "stop", [](Generating& self, SequenceId id) { self.own.stop(id); }, released)
      .def(
          "tokens", [](Generating& self, SequenceId id) { return self.own.tokens(id); }, released)
      .def(
          "is_running",
          [](Generating& self, std::optional<SequenceId> id) {
            return id ? self.own.is_running(*id) : self.own.is_running();
          },
          "sequence"_a.none(), released)
      .def("step", take_step)
      .def("logits", all_logits)
      .def("cancel", [](Generating& self) { std::exchange(self.stop, {}).request_stop(); })
      .def("statistics", generator_statistics);
}

}  // namespace hekla::python
