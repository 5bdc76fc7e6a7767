#include "ops/window.hpp"

#include <algorithm>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

// Kernels hold places in 32 bits.
constexpr std::int64_t most_reach = std::int64_t{1} << 30;

Shape checked(Shape values, std::string_view name, std::size_t length, std::int64_t least) {
  const auto out_of_range = [&](std::int64_t value) { return value < least || value > most_reach; };
  if (values.size() != length || std::ranges::any_of(values, out_of_range))
    fail("{} cannot be {}", name, to_string(values));
  return values;
}

Shape listed(const Call& call, std::string_view name, std::size_t length, std::int64_t least) {
  return checked(call.integers(name, Shape(length, least)), name, length, least);
}

/// All but the output, and before any automatic padding.
Window given_window(const Call& call, const Value& x, const Shape& size) {
  if (x.rank() < 3 || x.rank() > 5) fail("an input of shape {} is not images of 1 to 3 dimensions", to_string(x.shape));
  const std::size_t rank = x.shape.size() - 2;
  const Shape pads = listed(call, "pads", 2 * rank, 0);
  return {.input = Shape(x.shape.begin() + 2, x.shape.end()),
          .output = Shape(rank),
          .size = checked(size, "the window's size", rank, 1),
          .stride = listed(call, "strides", rank, 1),
          .dilation = listed(call, "dilations", rank, 1),
          .before = Shape(pads.begin(), pads.begin() + x.rank() - 2),
          .after = Shape(pads.begin() + x.rank() - 2, pads.end())};
}

std::string_view automatic_padding(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
}

void share_padding(Window& window, std::size_t axis, std::int64_t total, bool more_after) {
  const std::int64_t less = total >> 1;
  window.before[axis] = more_after ? less : total - less;
  window.after[axis] = total - window.before[axis];
}

std::int64_t reach_of(const Window& window, std::size_t axis) {
  const std::int64_t reach = (window.size[axis] - 1) * window.dilation[axis] + 1;
  if (reach > most_reach) fail("the window is too wide");
  return reach;
}

std::string constant_vector(Shape values) {
  values.insert(values.begin(), 3 - values.size(), 1);
  return formatted("ivec3({}, {}, {})", values[0], values[1], values[2]);
}

}  // namespace

std::int64_t Window::source(std::int64_t pixel, std::int64_t tap) const {
  std::int64_t position = 0;
  std::int64_t scale = 1;
  bool inside = true;
  for (std::size_t axis = input.size(); axis-- > 0;) {
    const std::int64_t stand = pixel % output[axis];
    const std::int64_t reach = tap % size[axis] * dilation[axis] - before[axis];
    if (transposed && (stand - reach) % stride[axis] != 0) return outside;
    const std::int64_t place = transposed ? (stand - reach) / stride[axis] : stand * stride[axis] + reach;
    if (!transposed && place >= input[axis] + after[axis]) return outside;
    inside = inside && place >= 0 && place < input[axis];
    position += place * scale;
    scale *= input[axis];
    pixel /= output[axis];
    tap /= size[axis];
  }
  return inside ? position : padding;
}

bool Window::is_pointwise() const {
  return taps() == 1 && element_count(stride) == 1 && input == output &&
         std::ranges::count(before, 0) == std::ssize(before);
}

std::string Window::describe() const {
  return formatted("{}{} to {} window {} stride {} dilation {} padding {} {}", transposed ? "transposed " : "",
                   to_string(input), to_string(output), to_string(size), to_string(stride), to_string(dilation),
                   to_string(before), to_string(after));
}

Sizes Window::result_shape(Size images, std::int64_t channels) const {
  Sizes shape{images};
  for (const std::int64_t extent : output) shape.push_back(extent);
  shape.push_back(channels);
  return shape;
}

Sizes Window::input_extents(Size images, const Shape& channels) const {
  Sizes extents(4 - input.size(), 1);
  extents[0] = images;
  extents.insert(extents.end(), input.begin(), input.end());
  extents.insert(extents.end(), channels.begin(), channels.end());
  return extents;
}

std::vector<SplitAxis> Window::split_axes(
    const Operation& operation, std::function<std::shared_ptr<const Primitive>(const Window&)> with_window) const {
  const auto images = [](Operation& part, std::int64_t first, std::int64_t count) {
    part.inputs[0] = slice(part.inputs[0], 0, first, count);
    return true;
  };
  const auto band = [this, make = std::move(with_window)](Operation& part, std::int64_t first, std::int64_t count) {
    const std::int64_t last = first + count - 1;
    const std::int64_t reach = (size[0] - 1) * dilation[0];
    const std::int64_t low = transposed ? (first + before[0] - reach) / stride[0] : first * stride[0] - before[0];
    const std::int64_t high = transposed ? (last + before[0]) / stride[0] : last * stride[0] - before[0] + reach;
    const std::int64_t start = std::max<std::int64_t>(low, 0);
    const std::int64_t end = std::min(high + 1, input[0]);
    if (start >= end) return false;
    Window window = *this;
    window.input[0] = end - start;
    window.output[0] = count;
    window.before[0] = transposed ? before[0] + first - start * stride[0] : start - low;
    if (end < input[0]) window.after[0] = 0;
    part.primitive = make(window);
    part.inputs[0] = slice(part.inputs[0], 1, start, end - start);
    return true;
  };
  const std::int64_t count = operation.inputs[0].size(0);
  const std::int64_t each = operation.outputs[0].count() / count;
  return {{count, each, images}, {output[0], each / output[0], band}};
}

void Window::define(Kernel& kernel) const {
  kernel.define("WINDOW", constant_vector(size));
  kernel.define("DIMENSIONS", std::ssize(size));
  kernel.define("STRIDE", constant_vector(stride));
  kernel.define("DILATION", constant_vector(dilation));
  kernel.define_flag("TRANSPOSED", transposed);
  kernel.pass("INPUT_SIZE", input, 1);
  kernel.pass("OUTPUT_SIZE", output, 1);
  kernel.pass("PADDING", before, 0);
}

Window window_of(const Call& call, const Value& x, const Shape& size) {
  Window window = given_window(call, x, size);
  const std::string_view automatic = automatic_padding(call);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const std::int64_t input = window.input[axis];
    const std::int64_t stride = window.stride[axis];
    const std::int64_t reach = reach_of(window, axis);
    std::int64_t& output = window.output[axis];
    if (automatic.starts_with("SAME")) {
      output = divide_up(input, stride);
      const std::int64_t total = std::max<std::int64_t>((output - 1) * stride + reach - input, 0);
      share_padding(window, axis, total, automatic == "SAME_UPPER");
      continue;
    }
    if (automatic == "VALID") share_padding(window, axis, 0, true);
    const bool ceil_mode = call.flag("ceil_mode") && automatic != "VALID";
    const std::int64_t room = input + window.before[axis] + window.after[axis] - reach + (ceil_mode ? stride - 1 : 0);
    if (room < 0) fail("a window of {} does not fit in an input of shape {}", to_string(size), to_string(x.shape));
    output = room / stride + 1;
    // Rounding up never adds a window that starts in the padding.
    if (ceil_mode && (output - 1) * stride >= input + window.before[axis]) --output;
  }
  return window;
}

Window transposed_window_of(const Call& call, const Value& x, const Shape& size) {
  Window window = given_window(call, x, size);
  window.transposed = true;
  const std::string_view automatic = automatic_padding(call);
  const Shape extra = listed(call, "output_padding", size.size(), 0);
  Shape wanted = call.integers("output_shape");
  if (wanted.size() == x.shape.size()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) checked(wanted, "output_shape", size.size(), 0);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const std::int64_t whole = window.stride[axis] * (window.input[axis] - 1) + extra[axis] + reach_of(window, axis);
    if (!wanted.empty() || automatic.starts_with("SAME")) {
      window.output[axis] = wanted.empty() ? window.input[axis] * window.stride[axis] : wanted[axis];
      share_padding(window, axis, std::max<std::int64_t>(whole - window.output[axis], 0), automatic == "SAME_UPPER");
    } else {
      window.output[axis] = whole - window.before[axis] - window.after[axis];
    }
  }
  return window;
}

}  // namespace hekla
