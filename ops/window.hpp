#pragma once

#include "backend/execution/call.hpp"
#include "backend/execution/kernel.hpp"

namespace hekla {

/// A window that slides over images of one to three dimensions. Every list has an entry for each dimension.
struct Window {
  Shape input;
  Shape output;
  Shape size;
  Shape stride;
  Shape dilation;
  /// The padding on each side.
  Shape before;
  Shape after;
  /// The window slides over the output instead, as in a transposed convolution.
  bool transposed = false;

  /// What `source` gives for a tap in the padding, and for one past even that.
  static constexpr std::int64_t padding = -1;
  static constexpr std::int64_t outside = -2;

  /// The input pixel under a tap of an output pixel's window. All three count in row-major order.
  [[nodiscard]] std::int64_t source(std::int64_t pixel, std::int64_t tap) const;

  [[nodiscard]] std::int64_t taps() const { return element_count(size); }
  /// Whether every output pixel sees just the input pixel in its own place.
  [[nodiscard]] bool is_pointwise() const;
  [[nodiscard]] std::string describe() const;

  /// The shape of a result with channels last.
  [[nodiscard]] Sizes result_shape(Size images, std::int64_t channels) const;
  /// The extents of an input with channels last, always in three dimensions.
  [[nodiscard]] Sizes input_extents(Size images, const Shape& channels) const;

  /// Between images, and between the positions of their first axis, for an operation whose first input is the images.
  /// `with_window` makes its primitive for a part.
  [[nodiscard]] std::vector<SplitAxis> split_axes(
      const Operation& operation, std::function<std::shared_ptr<const Primitive>(const Window&)> with_window) const;
  /// Gives the kernel the macros and push constants that shaders/window.glsl expects.
  void define(Kernel& kernel) const;
};

/// The window that a convolution's or a pool's attributes describe, over `x` with channels first.
Window window_of(const Call& call, const Value& x, const Shape& size);
Window transposed_window_of(const Call& call, const Value& x, const Shape& size);

}  // namespace hekla
