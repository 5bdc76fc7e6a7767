#include "ops/pool/positions.hpp"

#include <algorithm>
#include <limits>

#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// What each window sees of images with channels first, as [image, channel, output pixel…, tap…].
Value windows_of(Builder& b, const Value& x, const Window& window, double filler) {
  Shape before{0, 0};
  Shape after{0, 0};
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t last =
        (window.output[axis] - 1) * window.stride[axis] + (window.size[axis] - 1) * window.dilation[axis];
    before.push_back(window.before[axis]);
    after.push_back(last + 1 - window.before[axis] - window.input[axis]);
  }
  Value view = b.pad(x, before, after, b.filled({}, filler, x.type));
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    view.shape.push_back(window.size[axis]);
    view.strides.push_back(view.strides[axis + 2] * window.dilation[axis]);
    view.shape[axis + 2] = window.output[axis];
    view.strides[axis + 2] *= window.stride[axis];
  }
  return view;
}

Value to_column_major(Builder& b, Value position, const Shape& image) {
  Value result = b.filled({}, 0, position.type);
  for (std::size_t axis = image.size(); axis-- > 0;) {
    const auto size = static_cast<double>(image[axis]);
    result = b.add(b.mul(result, size), b.apply(Function::rem, {position, size}));
    position = b.div(position, size);
  }
  return result;
}

}  // namespace

Value positions_of_maxima(Builder& b, const Value& x, const Value& maxima, const Window& window, bool column_major) {
  if (x.count() == 0 || maxima.count() == 0) return b.filled(maxima.shape, -1, DataType::int64);
  if (x.count() > std::numeric_limits<std::int32_t>::max()) fail("{} elements are too many to number", x.count());
  const std::int64_t pixels = x.count(2, x.rank());
  const auto nowhere = static_cast<double>(pixels);
  Shape image = x.shape;
  image[0] = image[1] = 1;
  const Value numbers = windows_of(b, b.reshape(b.iota(pixels, DataType::int32), image), window, nowhere);
  const Value seen = windows_of(b, x, window, 0);

  Value wanted = maxima;
  while (wanted.rank() < seen.rank()) wanted = unsqueeze(wanted, -1);
  Value found = b.equal(seen, wanted);
  if (is_float(x.type)) found = b.either(found, b.apply(Function::is_nan, {seen}));
  const Value least =
      reduce(b, Reduction::minimum, b.select(found, numbers, nowhere), axes_between(x.rank(), seen.rank()));
  const Value first = b.reshape(least, maxima.shape);

  Shape planes(x.shape.size(), 1);
  std::copy_n(x.shape.begin(), 2, planes.begin());
  const Value start = b.mul(b.reshape(b.iota(x.count(0, 2), DataType::int32), planes), nowhere);
  const Value position = b.add(start, column_major ? to_column_major(b, first, window.input) : first);
  return b.cast(b.select(b.equal(first, nowhere), -1.0, position), DataType::int64);
}

}  // namespace hekla
