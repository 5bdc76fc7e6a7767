#include "backend/execution/encoder.hpp"

#include <algorithm>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {

void refuse_faulty(std::string_view kernel) {
  fail("it needs {}, which has failed `hekla selftest` on this driver; `hekla cache --clear` forgets that", kernel);
}

Value Encoder::scratch(DataType type, const Sizes& shape) {
  return scratch({.storage = is_float(type) && size_of(type) < 4 ? DataType::float32 : type,
                  .count = element_count(shape).upper_bound()},
                 type, shape);
}

Value Encoder::scratch(const DeviceTensor& form, DataType type, const Sizes& shape) {
  encoding_.tensors.emplace_back(form).range.reset();
  return dense_view(static_cast<TensorId>(encoding_.tensors.size() - 1), type, shape);
}

bool Encoder::is_plain(const Value& x) const {
  const DeviceTensor& form = encoding_.tensors[x.tensor];
  return form.storage == x.type && !form.image && !form.format && std::int64_t{x.count()} == form.count &&
         is_contiguous(x);
}

void Encoder::pack(TensorId tensor) {
  DeviceTensor& form = encoding_.tensors[tensor];
  const TensorId staging = std::exchange(form.staging, std::nullopt).value();
  const Geometry& geometry = form.image.value().geometry;
  const Shape matrix{form.count / geometry.channels, geometry.channels};
  Kernel packing = kernel("pack.comp");
  packing.read("source", dense_view(staging, DataType::float32, matrix), matrix);
  packing.texels("target", dense_view(tensor, DataType::float32, {matrix[0]}), true);
  packing.pass("PIXELS", matrix[0]);
  dispatch_items(std::move(packing), matrix[0] * geometry.groups(), "into its image");
}

std::size_t Encoder::choose(std::string task, std::vector<std::string> variants, std::size_t usual) {
  std::size_t taken = usual;
  if (const Tuning* const tuning = capabilities_.tuning.get(); tuning != nullptr && tuning->contains(task)) {
    const auto found = std::ranges::find(variants, tuning->at(task));
    if (found != variants.end()) taken = found - variants.begin();
  }
  encoding_.choices.push_back({std::move(task), std::move(variants), taken, encoding_.dispatches.size()});
  chosen_ = true;
  return taken;
}

bool Encoder::can_swap(const Value& state, const Value& next) const {
  const DeviceTensor& held = encoding_.tensors[state.tensor];
  const DeviceTensor& made = encoding_.tensors[next.tensor];
  const auto has_next = [&](const auto& pair) { return pair.second == next.tensor; };
  return encoding_.tensor_loops[next.tensor] == loop_ && made.storage == held.storage && made.count == held.count &&
         !made.image && is_contiguous(next) && std::ranges::none_of(encoding_.loops[loop_].swaps, has_next);
}

Value Encoder::twin(const Value& state) { return scratch(tensor(state), state.type, state.shape); }

void Encoder::swap_each_iteration(const Value& state, const Value& next) {
  encoding_.loops[loop_].swaps.emplace_back(state.tensor, next.tensor);
}

void Encoder::add_error_flag(Kernel& kernel, std::string_view message) {
  const Value word = scratch(DataType::int32, {1});
  kernel.write("error_flag", word, {1});
  const std::string where = operation_.sources.empty() ? "" : describe(*operation_.sources[0]) + ": ";
  encoding_.error_flags.push_back({.tensor = word.tensor, .message = where + std::string(message)});
}

void Encoder::dispatch(Kernel kernel, std::int64_t threads, Size workgroups, std::string_view variant) {
  if (workgroups.upper_bound() > 0) add(std::move(kernel).finish(threads, workgroups), variant);
}

Encoder::Mark Encoder::mark() const {
  return {encoding_.tensors.size(), encoding_.dispatches.size(), encoding_.error_flags.size(),
          encoding_.choices.size()};
}

void Encoder::go_back(const Mark& mark) {
  encoding_.tensors.resize(mark.tensors);
  encoding_.dispatches.resize(mark.dispatches);
  if (!encoding_.loops.empty()) encoding_.dispatch_loops.resize(mark.dispatches);
  encoding_.error_flags.resize(mark.error_flags);
  encoding_.choices.resize(mark.choices);
  chosen_ = false;
}

void Encoder::add(Dispatch dispatch, std::string_view variant) {
  if (!dispatch.shader.foreign && !capabilities_.trusts(dispatch.shader.name)) refuse_faulty(dispatch.shader.name);
  Dispatch& added = encoding_.dispatches.emplace_back(std::move(dispatch));
  added.label = operation_.primitive->describe();
  if (!variant.empty()) added.label.append(" (").append(variant).append(")");
  added.sources = operation_.sources;
  if (!encoding_.loops.empty()) encoding_.dispatch_loops.push_back(loop_);
  if (chosen_) ++encoding_.choices.back().count;
}

void Encoder::dispatch_items(Kernel kernel, Size count, std::string_view variant) {
  constexpr std::int64_t threads = 128;
  kernel.pass("ITEMS", count);
  dispatch(std::move(kernel), threads, divide_up(count, threads), variant);
}

}  // namespace hekla
