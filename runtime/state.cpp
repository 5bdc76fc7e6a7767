#include "runtime/state.hpp"

#include <utility>

#include "backend/execution/host_tensor.hpp"
#include "backend/vulkan/commands.hpp"
#include "runtime/open_sizes.hpp"

namespace hekla {
namespace {

// A cache starts with room for this many positions, or for as many as fit in this many bytes.
constexpr std::uint64_t reserved_capacity = 1024;
constexpr std::uint64_t reserved_step = 128;
constexpr std::uint64_t most_reserved_bytes = std::uint64_t{16} << 20;

std::uint64_t bytes_of(const Shape& shape, DataType type) { return size_of(type, element_count(shape)); }

std::uint64_t room_for(const DeviceTensor& form, const StateUse& use, bool is_new) {
  if (!use.written_axis) return form.padded_bytes();
  Shape position = upper_bounds(use.shape);
  const std::int64_t length = std::exchange(position[*use.written_axis], 1);
  const std::uint64_t each = bytes_of(position, form.storage);
  // The next run's plan is for a capacity beyond a long first step.
  const std::uint64_t next = is_new ? each * (cache_capacity(length + 1) + reserved_step) : 0;
  return std::max(
      {form.padded_bytes(), next, std::min(each * (reserved_capacity + reserved_step), most_reserved_bytes)});
}

}  // namespace

void State::bind(const Link& link, const Tensor& value) {
  tensors_.push_back({.type = value.type(), .shape = value.shape(), .waiting = value});
  links_.push_back(link);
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
  const bool in_order = !bound.waiting && bound.layout == layout;
  if (in_order && fits) return;

  const vulkan::Range target =
      fits ? bound.current
           : allocate(device_, std::max(bytes, 2 * bound.current.size), vulkan::Memory::device, "state");
  if (const std::uint64_t used = bytes_of(bound.shape, layout.storage); used > 0) {
    if (!bound.waiting) ++copies_;
    if (!in_order) bound.waiting = read(index);
    const vulkan::Range source =
        in_order ? bound.current.part(0, used) : allocate(device_, used, vulkan::Memory::host, "state");
    if (!in_order) {
      Tensor sent = *bound.waiting;
      if (layout.axis) sent = read_view(sent, move_axis(dense_view(0, sent.type(), sent.shape()), *layout.axis, 0));
      sent = layout.storage == DataType::float16 ? saturate_to_half(sent) : convert(sent, layout.storage);
      std::ranges::copy(sent.bytes(), source.mapped().begin());
    }
    vulkan::Commands commands(pools_);
    commands.copy(source, target);
    commands.run();
  }
  if (!fits) replace(bound.current, target);
  bound.layout = layout;
  bound.waiting.reset();
}

std::vector<StatePlace> State::prepare(const Executable& executable) {
  const Plan& plan = executable.plan();
  std::vector<StatePlace> places;
  places.reserve(links_.size());
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const StateUse& use = executable.boundary().state[index];
    Bound& bound = tensors_[index];
    const DeviceTensor& read = plan.encoding.tensors[plan.inputs[use.link.input].tensor];
    const bool writes = use.update != StateUse::Update::none && executable.constant_output(use.link.output) == nullptr;
    const std::uint64_t room = writes ? room_for(plan.encoding.tensors[plan.outputs[use.link.output].tensor], use,
                                                 element_count(bound.shape) == 0)
                                      : 0;
    const bool in_place = !writes || bound.is_extended_by(use);

    arrange(index, {read.storage, use.read_axis}, std::max(read.padded_bytes(), in_place ? room : 0));
    if (!in_place && bound.spare.size < room) {
      replace(bound.spare, allocate(device_, std::max(room, 2 * bound.spare.size), vulkan::Memory::device, "state"));
    }
    places.push_back({.read = bound.current, .written = in_place ? bound.current : bound.spare});
  }
  return places;
}

void State::advance(const Executable& executable, const SizeValues& sizes) {
  const Plan& plan = executable.plan();
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const StateUse& use = executable.boundary().state[index];
    if (use.update == StateUse::Update::none) continue;
    if (const Tensor* const constant = executable.constant_output(use.link.output)) {
      set(index, *constant);
      continue;
    }
    Bound& bound = tensors_[index];
    Shape shape = sizes(use.shape);
    if (!bound.is_extended_by(use)) {
      if (element_count(shape) != element_count(bound.shape)) ++copies_;
      std::swap(bound.current, bound.spare);
    }
    bound.shape = std::move(shape);
    bound.layout = {plan.encoding.tensors[plan.outputs[use.link.output].tensor].storage, use.written_axis};
  }
}

}  // namespace hekla
