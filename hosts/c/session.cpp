#include "backend/base/forks.hpp"
#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

struct hekla_tensors {
  Tensors tensors;
  std::vector<hekla_tensor> list;
};

struct hekla_run {
  Model model;
  std::stop_source stop;
  std::shared_future<Tensors> outputs;
  Origin origin;

  /// A forked child lacks the thread that would finish it.
  [[nodiscard]] bool is_inherited() const { return origin.is_inherited(); }
};

namespace {

Tensors inputs_of(const hekla_tensor* given, std::size_t count) {
  Tensors inputs;
  for (const hekla_tensor& tensor : list_of(given, count, "inputs")) {
    const auto [place, added] = inputs.emplace(text_of(tensor.name, "a tensor's name"), view_of(tensor));
    if (!added) throw Error("input \"" + place->first + "\" is given twice");
  }
  return inputs;
}

hekla_tensors in_order(Tensors tensors, const std::vector<TensorInfo>& order) {
  hekla_tensors result{.tensors = std::move(tensors)};
  for (const TensorInfo& declared : order) {
    const auto found = result.tensors.find(declared.name);
    if (found == result.tensors.end()) continue;
    const auto& [name, tensor] = *found;
    result.list.push_back({name.c_str(), static_cast<std::int32_t>(tensor.type()),
                           static_cast<std::int32_t>(tensor.shape().size()), tensor.shape().data(),
                           tensor.bytes().data()});
  }
  return result;
}

}  // namespace

const hekla_tensor* hekla_tensors_list(const hekla_tensors* tensors, size_t* count) {
  return hand_out(tensors, std::mem_fn(&hekla_tensors::list), count);
}

void hekla_tensors_free(hekla_tensors* tensors) { delete tensors; }

hekla_status hekla_session_create(const hekla_model* model, const hekla_device* device,
                                  const hekla_session_options* options, hekla_session** session) {
  return create(session, [&] {
    const hekla_session_options given = current(options);
    SessionOptions own{.precision = choice_of(given.precision, Precision::fp16, "precision"),
                       .storage = choice_of(given.storage, Storage::image, "storage")};
    for (const char* const pattern : list_of(given.keep_fp32, given.keep_fp32_count, "keep_fp32")) {
      own.keep_fp32.push_back(text_of(pattern, "a pattern"));
    }
    if (given.submission_seconds != 0) own.submission_seconds = given.submission_seconds;
    if (given.memory_limit != 0) own.memory_limit = given.memory_limit;
    if (given.warning != nullptr) {
      own.warning = [given](std::string_view message) {
        given.warning(given.warning_context, std::string(message).c_str());
      };
    }
    const Model& loaded = required(model, "model").model;
    return hekla_session{loaded, Session(loaded, required(device, "device").device, std::move(own))};
  });
}

hekla_status hekla_session_run(hekla_session* session, const hekla_tensor* inputs, size_t count,
                               hekla_tensors** outputs) {
  return create(outputs, [&] {
    hekla_session& own = required(session, "session");
    return in_order(own.session.run(inputs_of(inputs, count)), own.model.outputs());
  });
}

hekla_status hekla_session_run_for(hekla_session* session, const hekla_tensor* inputs, size_t count,
                                   const char* const* output_names, size_t output_count, hekla_tensors** outputs) {
  return create(outputs, [&] {
    hekla_session& own = required(session, "session");
    std::vector<std::string> names;
    for (const char* const name : list_of(output_names, output_count, "output_names")) {
      names.push_back(text_of(name, "an output's name"));
    }
    return in_order(own.session.run(inputs_of(inputs, count), names), own.model.outputs());
  });
}

hekla_status hekla_session_clone(const hekla_session* session, hekla_session** clone) {
  return create(clone, [&] {
    const hekla_session& own = required(session, "session");
    return hekla_session{own.model, own.session.clone()};
  });
}

hekla_status hekla_session_bind(hekla_session* session, const char* output, const hekla_tensor* initial) {
  return guarded([&] {
    const std::string input = text_of(required(initial, "initial").name, "a tensor's name");
    required(session, "session").session.bind(text_of(output, "output"), input, view_of(*initial));
  });
}

hekla_status hekla_session_reset_state(hekla_session* session) {
  return guarded([&] { required(session, "session").session.reset_state(); });
}

hekla_status hekla_session_state(const hekla_session* session, hekla_tensors** state) {
  return create(state, [&] {
    const hekla_session& own = required(session, "session");
    std::vector<TensorInfo> order = own.model.inputs();
    order.insert(order.end(), own.model.optional_inputs().begin(), own.model.optional_inputs().end());
    return in_order(own.session.state(), order);
  });
}

hekla_status hekla_session_statistics(const hekla_session* session, hekla_run_statistics* statistics) {
  return guarded([&] {
    const RunStatistics own = required(session, "session").session.statistics();
    fill(required(statistics, "statistics"), {.dispatches = own.dispatches,
                                              .submits = own.submits,
                                              .device_seconds = own.device_seconds.value_or(-1),
                                              .weight_bytes = own.weight_bytes,
                                              .activation_bytes = own.activation_bytes,
                                              .live_bytes = own.live_bytes,
                                              .image_tensors = own.image_tensors,
                                              .plans = own.plans,
                                              .state_copies = own.state_copies});
  });
}

void hekla_session_free(hekla_session* session) { delete session; }

hekla_status hekla_session_start(hekla_session* session, const hekla_tensor* inputs, size_t count, hekla_run** run) {
  return create(run, [&] {
    hekla_session& own = required(session, "session");
    const std::stop_source stop;
    return hekla_run{own.model, stop, own.session.start(inputs_of(inputs, count), stop.get_token())};
  });
}

int hekla_run_is_ready(const hekla_run* run) {
  return run == nullptr || run->is_inherited() ||
                 run->outputs.wait_for(std::chrono::seconds(0)) == std::future_status::ready
             ? 1
             : 0;
}

void hekla_run_cancel(hekla_run* run) {
  if (run != nullptr) run->stop.request_stop();
}

hekla_status hekla_run_wait(const hekla_run* run, hekla_tensors** outputs) {
  return create(outputs, [&] {
    const hekla_run& own = required(run, "run");
    if (own.is_inherited()) throw Error("the run was started before a fork; start this process with spawn");
    return in_order(own.outputs.get(), own.model.outputs());
  });
}

void hekla_run_free(hekla_run* run) {
  if (run != nullptr && !run->is_inherited()) delete run;
}
