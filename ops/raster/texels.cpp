#include "ops/raster/texels.hpp"

namespace hekla {
namespace {

constexpr double brightest = 255;

bool counts_channels(std::int64_t size) { return size >= 1 && size <= 4; }

/// Where a channel, counted from red, lies in a texel, and the reverse.
std::int64_t place_of(std::int64_t channel, const TexelFormat& format) {
  return format.blue_first && channel < 3 ? 2 - channel : channel;
}

}  // namespace

Value from_texels(Builder& b, const Value& texels, const TexelFormat& format, const TensorInfo& input) {
  const std::vector<Dimension> axes = input.shape.value_or(std::vector<Dimension>(4));
  if (axes.size() != 3 && axes.size() != 4) fail("its shape {} is not that of an image", to_string(axes));
  const std::int64_t leading = axes[axes.size() - 3].size;
  const bool last = counts_channels(axes.back().size) && !counts_channels(leading);
  const std::int64_t declared = last ? axes.back().size : leading;
  const std::int64_t channels = declared < 0 ? std::min<std::int64_t>(format.channels, 3) : declared;
  if (channels > format.channels) fail("it has {} channels, and the image {}", channels, format.channels);

  Value x = slice(texels, 2, place_of(0, format), std::min<std::int64_t>(channels, 3), format.blue_first ? -1 : 1);
  if (channels == 4) x = format.blue_first ? b.concat(std::array{x, slice(texels, 2, 3, 1)}, 2) : texels;
  if (!last) x = move_axis(x, 2, 0);
  if (axes.size() == 4) x = unsqueeze(x, 0);
  if (is_float(format.type) && !is_float(input.type)) fail("it is {}, and the image holds floats", name_of(input.type));
  x = b.cast(x, input.type);
  return is_float(input.type) && !is_float(format.type) ? b.div(x, brightest) : x;
}

Value to_texels(Builder& b, const Value& y, const TexelFormat& format, std::int64_t height, std::int64_t width) {
  Value x = y.rank() == 4 && y.size(0) == 1 ? pick(y, 0, 0) : y.rank() == 2 ? unsqueeze(y, 0) : y;
  if (x.rank() == 3 && x.size(1) == height && x.size(2) == width && counts_channels(x.size(0))) x = move_axis(x, 0, 2);
  if (x.rank() != 3 || x.size(0) != height || x.size(1) != width || x.size(2) == 0 || x.size(2) > format.channels) {
    fail("its shape {} does not fit an image of width {}, height {} and {} channels", to_string(y.shape), width, height,
         format.channels);
  }
  const bool bytes = !is_float(format.type);
  if (bytes && x.type != format.type) {
    const Value real = b.cast(x, DataType::float32);
    x = b.round(b.clamp(is_float(x.type) ? b.mul(real, brightest) : real, 0.0, brightest));
  }
  x = b.cast(x, format.type);

  const Value texels = b.program().add_tensor(format.type, {height, width, format.channels});
  const std::int64_t given = x.size(2) == 1 ? std::min<std::int64_t>(format.channels, 3) : std::int64_t{x.size(2)};
  const std::int64_t colors = std::min<std::int64_t>(given, 3);
  b.copy(slice(x, 2, 0, std::min<std::int64_t>(colors, x.size(2))),
         slice(texels, 2, place_of(0, format), colors, format.blue_first ? -1 : 1));
  for (std::int64_t channel = colors; channel < format.channels; ++channel) {
    const double absent = channel < 3 ? 0 : bytes ? brightest : 1;
    b.copy(channel < given ? slice(x, 2, channel, 1) : b.filled({}, absent, format.type),
           slice(texels, 2, place_of(channel, format), 1));
  }
  return texels;
}

}  // namespace hekla
