#include "runtime/state.hpp"

#include <algorithm>

#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

// A cache starts with room for this many positions, or for as many as fit in this many bytes.
constexpr std::uint64_t reserved_positions = 1024;
constexpr std::uint64_t most_reserved_bytes = std::uint64_t{16} << 20;

Value view_of(const Tensor& tensor) { return dense_view(0, tensor.type(), tensor.shape()); }

std::uint64_t bytes_of(const Shape& shape, DataType type) { return size_of(type, element_count(shape)); }

bool passes_through(const Plan& plan, const Link& link) {
  return plan.outputs[link.output].tensor == plan.inputs[link.input].tensor;
}

}  // namespace

void State::bind(const Link& link, const Tensor& value) {
  tensors_.push_back({.type = value.type(), .shape = value.shape(), .waiting = value});
  links_.push_back(link);
}

std::int64_t State::count() const {
  std::int64_t total = 0;
  for (const Bound& bound : tensors_) total += element_count(bound.shape);
  return total;
}

void State::set(std::size_t index, const Tensor& value) {
  tensors_[index].shape = value.shape();
  tensors_[index].waiting = value;
}

Tensor State::read(std::size_t index) const {
  const Bound& bound = tensors_[index];
  if (bound.waiting) return *bound.waiting;
  const auto [storage, axis] = bound.layout;
  const vulkan::Range seen = allocate(device_, bytes_of(bound.shape, storage), vulkan::Memory::host, "state");
  vulkan::Commands commands(pools_);
  commands.copy(bound.current.part(0, seen.size), seen);
  commands.run();
  Value view = dense_view(0, storage, bound.shape);
  if (axis) view = move_axis(dense_view(0, storage, move_axis(view, *axis, 0).shape), 0, *axis);
  const Tensor whole = Tensor::of(storage, {view.count()}, std::vector(seen.mapped().begin(), seen.mapped().end()));
  return convert(read_view(whole, view), bound.type);
}

void State::replace(vulkan::Range& range, vulkan::Range larger) {
  if (range.buffer) retire_(*range.buffer);
  range = std::move(larger);
}

void State::arrange(std::size_t index, const Layout& layout, std::uint64_t bytes) {
  Bound& bound = tensors_[index];
  const bool fits = bound.current.buffer && bound.current.size >= bytes;
  const bool in_order = !bound.waiting && bound.layout == layout && !bound.soiled;
  if (in_order && fits) return;
  if (!bound.waiting) ++copies_;
  if (!in_order) bound.waiting = read(index);

  vulkan::Range source = bound.current.part(0, bytes_of(bound.shape, layout.storage));
  if (bound.waiting) {
    Tensor sent = *bound.waiting;
    if (layout.axis) sent = read_view(sent, move_axis(view_of(sent), *layout.axis, 0));
    sent = layout.storage == DataType::float16 ? saturate_to_half(sent) : convert(sent, layout.storage);
    source = allocate(device_, source.size, vulkan::Memory::host, "state");
    std::ranges::copy(sent.bytes(), source.mapped().begin());
  }
  const vulkan::Range target =
      fits ? bound.current
           : allocate(device_, std::max(bytes, 2 * bound.current.size), vulkan::Memory::device, "state");
  vulkan::Commands commands(pools_);
  if (layout.axis) commands.clear(target);
  commands.barrier();
  commands.copy(source, target);
  commands.run();
  if (!fits) replace(bound.current, target);
  bound.layout = layout;
  bound.waiting.reset();
  bound.soiled = false;
}

std::vector<StatePlace> State::prepare(const Replay& replay, std::span<const Cache> caches) {
  const Plan& plan = replay.plan();
  std::vector<StatePlace> places;
  places.reserve(links_.size());
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    Bound& bound = tensors_[index];
    if (const auto cache = std::ranges::find(caches, link.input, &Cache::input); cache != caches.end()) {
      const Value& y = plan.outputs[link.output];
      const DeviceTensor& form = plan.encoding.tensors[y.tensor];
      const std::uint64_t reserve = std::min(form.bytes() / y.shape[0] * reserved_positions, most_reserved_bytes);
      arrange(index, {.storage = form.storage, .axis = cache->axis}, std::max(form.padded_bytes(), reserve));
      bound.soiled = true;
      places.push_back({.read = bound.current, .written = bound.current});
      continue;
    }
    arrange(index, {.storage = bound.type}, plan.encoding.tensors[plan.inputs[link.input].tensor].padded_bytes());
    places.push_back({.read = bound.current, .written = bound.current});
    if (!replay.is_last() || replay.constant_output(link.output) != nullptr || passes_through(plan, link)) continue;
    const std::uint64_t bytes = plan.encoding.tensors[plan.outputs[link.output].tensor].padded_bytes();
    if (bound.spare.size < bytes) {
      replace(bound.spare, allocate(device_, std::max(bytes, 2 * bound.spare.size), vulkan::Memory::device, "state"));
    }
    places.back().written = bound.spare;
  }
  return places;
}

void State::advance(const Replay& replay, std::int64_t missing) {
  for (std::size_t index = 0; index < links_.size(); ++index) {
    Bound& bound = tensors_[index];
    const Value& y = replay.plan().outputs[links_[index].output];
    if (bound.layout.axis) {
      bound.shape[*bound.layout.axis] = y.shape[0] - missing;
      bound.soiled = false;
    } else if (const Tensor* const constant = replay.constant_output(links_[index].output)) {
      set(index, *constant);
    } else {
      if (element_count(bound.shape) > 0 && y.count() != element_count(bound.shape)) ++copies_;
      if (!passes_through(replay.plan(), links_[index])) std::swap(bound.current, bound.spare);
      bound.shape = y.shape;
    }
  }
}

}  // namespace hekla
