#include "runtime/recorder.hpp"

#include <cstring>
#include <utility>

#include "backend/base/fail.hpp"

namespace hekla {

std::vector<PlacedErrorFlag> place_error_flags(const Executable& executable, const Places& places) {
  std::vector<PlacedErrorFlag> error_flags;
  for (const ErrorFlag& error_flag : executable.plan().encoding.error_flags) {
    error_flags.emplace_back(executable.transfers().results.tensors.at(error_flag.tensor).within(places.results),
                             error_flag.message);
  }
  reset_error_flags(error_flags);
  return error_flags;
}

void reset_error_flags(std::span<const PlacedErrorFlag> error_flags) {
  for (const PlacedErrorFlag& error_flag : error_flags) {
    const vulkan::Range& word = error_flag.word;
    std::ranges::fill(word.mapped(), std::byte{0});
    word.buffer->flush(word.offset, word.size);
  }
}

void check_error_flags(std::span<const PlacedErrorFlag> error_flags) {
  const auto raised = std::ranges::find_if(error_flags, [](const PlacedErrorFlag& error_flag) {
    // A host may have submitted the run itself.
    const vulkan::Range& word = error_flag.word;
    word.buffer->invalidate(word.offset, word.size);
    return word.mapped()[0] != std::byte{0};
  });
  if (raised == error_flags.end()) return;
  reset_error_flags(error_flags);
  throw Error(raised->message);
}

void OpenParameters::add(const Dispatch& dispatch, const vulkan::Range& place) {
  for (const auto& [index, open] : dispatch.open_parameters) {
    const auto is_same = [size = Size(open)](const Distinct& known) { return always_equal(known.size, size); };
    const std::size_t number = std::ranges::find_if(distinct_, is_same) - distinct_.begin();
    if (number == distinct_.size()) distinct_.push_back({.size = open, .word = dispatch.parameters[index]});
    uses_.push_back({.place = place.mapped().subspan(index * sizeof(std::uint32_t)).data(), .distinct = number});
  }
}

void OpenParameters::write(const SizeValues& sizes) {
  for (Distinct& known : distinct_) {
    const auto word = static_cast<std::uint32_t>(sizes(known.size));
    known.changed = std::exchange(known.word, word) != word;
  }
  // Each write is a packet on the bus.
  for (const Use& use : uses_) {
    const Distinct& known = distinct_[use.distinct];
    if (known.changed) std::memcpy(use.place, &known.word, sizeof known.word);
  }
}

Recorder::Recorder(const Executable& executable, const Places& places, vulkan::Commands& commands)
    : executable_(executable),
      plan_(executable.plan()),
      places_(places),
      commands_(commands),
      numbers_(plan_.encoding.dispatches.size()),
      pacer_(executable.boundary().submission_seconds) {}

std::vector<vulkan::Bound> Recorder::resources_of(const Dispatch& dispatch) const {
  const std::uint64_t page = page_bytes(executable_.gpu().capabilities);
  std::vector<vulkan::Bound> resources;
  for (std::uint32_t index = 0; index < dispatch.bindings.size(); ++index) {
    const Binding& binding = dispatch.bindings[index];
    if (!binding.declared) continue;
    vulkan::Bound& bound =
        resources.emplace_back(dispatch.places.empty() ? vulkan::Place{0, index} : dispatch.places[index]);
    const DeviceTensor& tensor = plan_.encoding.tensors[binding.tensor];
    if (tensor.image) {
      bound.image = places_.images[plan_.images.places.at(binding.tensor)];
    } else {
      const vulkan::Range whole = executable_.locate(binding.tensor, places_);
      // A user's shader may ask for the length of its array.
      const std::uint64_t size = dispatch.shader.foreign && tensor.count > 0 ? tensor.bytes() : whole.size;
      bound.range = whole.part(binding.start, std::min(page, size - binding.start));
    }
  }
  return resources;
}

std::size_t Recorder::prepare(std::size_t index, std::span<const std::uint32_t> parameters,
                              std::array<std::uint32_t, 3> workgroups) {
  const Dispatch& dispatch = plan_.encoding.dispatches[index];
  const auto& pipeline = executable_.pipeline(index);
  std::vector<vulkan::Bound> resources = resources_of(dispatch);
  const std::size_t number = in_context(dispatch.shader.name, [&] {
    if (dispatch.canvas) return commands_.prepare(pipeline, resources, *dispatch.canvas, dispatch.label);
    return commands_.prepare(pipeline, std::move(resources), parameters, workgroups, dispatch.label);
  });
  if (!dispatch.open_parameters.empty()) open_parameters_.add(dispatch, commands_.parameters_of(number));
  return number;
}

void Recorder::record(std::size_t index) {
  const Dispatch& dispatch = plan_.encoding.dispatches[index];
  // The rows of one dispatch are prepared together, and so have consecutive numbers.
  std::optional<std::size_t>& first = numbers_[index];
  const std::uint32_t rows = dispatch.shader.row_by_row ? dispatch.workgroups[1] : 1;
  if (!first && dispatch.shader.row_by_row) {
    std::vector<std::uint32_t> parameters = dispatch.parameters;
    for (parameters.push_back(0); parameters.back() < rows; ++parameters.back()) {
      first = prepare(index, parameters, {dispatch.workgroups[0], 1, 1}) - parameters.back();
    }
  }
  if (!first) first = prepare(index, dispatch.parameters, dispatch.workgroups);

  for (std::uint32_t row = 0; row < rows; ++row) {
    if (pacer_.begins_submission(dispatch.row_seconds)) commands_.divide();
    if (executable_.gpu().validate && row > 0) commands_.barrier();
    commands_.record(*first + row);
  }
}

void Recorder::dispatch(std::span<const std::size_t> level) {
  std::set<TensorId> written;
  // The validation layers see whole bindings, and can take uses of different elements of one for a race: writes to one
  // tensor, and a read of a cache beside the write that appends to it.
  const auto again = [&](const Binding& binding) {
    const std::optional<TensorId> appended = executable_.appended_to(binding.tensor);
    return (binding.written || appended) && !written.insert(appended.value_or(binding.tensor)).second;
  };
  for (const std::size_t index : level) {
    const std::vector<Binding>& bindings = plan_.encoding.dispatches[index].bindings;
    if (executable_.gpu().validate && std::ranges::count_if(bindings, again) > 0) commands_.barrier();
    record(index);
  }
}

void Recorder::dispatch_all() {
  for (const std::vector<std::size_t>& level : plan_.levels) {
    commands_.barrier();
    dispatch(level);
  }
  commands_.barrier();
}

void Recorder::copy_inputs() {
  for (const auto& [tensor, transfer] : executable_.transfers().staged.tensors) {
    const auto given = places_.given.find(tensor);
    commands_.copy(given == places_.given.end() ? transfer.within(places_.staged) : given->second,
                   executable_.locate(tensor, places_));
  }
}

void Recorder::copy_outputs() {
  const auto whole = [&](TensorId tensor) {
    return executable_.locate(tensor, places_).part(0, plan_.encoding.tensors[tensor].bytes());
  };
  for (const auto& [tensor, transfer] : executable_.transfers().results.tensors) {
    if (!transfer.direct && !places_.kept.contains(tensor))
      commands_.copy(whole(tensor), transfer.within(places_.results));
  }
  for (std::size_t index = 0; const StateUse& use : executable_.boundary().state) {
    const vulkan::Range& place = places_.state[index++].written;
    if (use.update == StateUse::Update::none || executable_.constant_output(use.link.output) != nullptr) continue;
    const vulkan::Range made = whole(plan_.outputs[use.link.output].tensor);
    if (made.buffer != place.buffer) commands_.copy(made, place);
  }
}

}  // namespace hekla
