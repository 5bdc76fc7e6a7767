#include "backend/execution/encoder.hpp"

#include <algorithm>
#include <format>

#include "backend/graph/graph.hpp"

namespace hekla {

Value Encoder::scratch(DataType type, const Shape& shape) {
  encoding_.tensors.push_back({.storage = is_float(type) ? DataType::float32 : type, .count = element_count(shape)});
  return dense_view(static_cast<TensorId>(encoding_.tensors.size() - 1), type, shape);
}

void Encoder::decode_on_load(const Value& x, const Expression& expression) {
  encoding_.tensors[x.tensor].decoding = std::make_shared<const Expression>(expression);
}

std::size_t Encoder::choose(std::string task, std::vector<std::string> ways, std::size_t usual) {
  std::size_t taken = usual;
  if (const Tuning* const tuning = capabilities_.tuning.get(); tuning != nullptr && tuning->contains(task)) {
    const auto found = std::ranges::find(ways, tuning->at(task));
    if (found != ways.end()) taken = found - ways.begin();
  }
  encoding_.choices.push_back({std::move(task), std::move(ways), taken, encoding_.dispatches.size()});
  chosen_ = true;
  return taken;
}

void Encoder::add_alarm(Kernel& kernel, std::string_view message) {
  const Value word = scratch(DataType::int32, {1});
  kernel.write("alarm", word, {1});
  const std::string where = operation_.sources.empty() ? "" : describe(*operation_.sources[0]) + ": ";
  encoding_.alarms.push_back({.tensor = word.tensor, .message = where + std::string(message)});
}

void Encoder::dispatch(Kernel kernel, std::int64_t threads, std::int64_t workgroups, std::string_view variant) {
  if (workgroups == 0) return;
  Dispatch& added = encoding_.dispatches.emplace_back(std::move(kernel).finish(threads, workgroups));
  added.label = operation_.primitive->describe();
  if (!variant.empty()) added.label += std::format(" ({})", variant);
  added.sources = operation_.sources;
  if (chosen_) ++encoding_.choices.back().count;
}

void Encoder::dispatch_items(Kernel kernel, std::int64_t count) {
  constexpr std::int64_t threads = 128;
  kernel.pass("ITEMS", count);
  dispatch(std::move(kernel), threads, divide_up(count, threads));
}

}  // namespace hekla
