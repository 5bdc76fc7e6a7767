// Models are trained on what Pillow and torchvision make of a file, so everything here rounds as they do.
#include "tools/image.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "backend/base/fail.hpp"

namespace hekla::tools {
namespace {

constexpr std::int64_t most_pixels = std::int64_t{1} << 27;
constexpr std::int64_t longest_side = 1'000'000;
constexpr int weight_bits = 22;

bool has_alpha(std::int64_t channels) { return channels % 2 == 0; }

Image blank(ImageSize size, std::int64_t channels, std::uint16_t white) {
  return {size, channels, white, std::vector<std::uint16_t>(size.width * size.height * channels)};
}

/// A new image of the pixels from `first` on, taking these steps to the right and down.
Image walk(const Image& image, ImageSize size, std::int64_t first, std::int64_t right, std::int64_t down) {
  Image result = blank(size, image.channels, image.white);
  auto to = result.samples.begin();
  for (std::int64_t row = 0; row < size.height; ++row) {
    for (std::int64_t column = 0; column < size.width; ++column) {
      to = std::copy_n(&image.samples[(first + row * down + column * right) * image.channels], image.channels, to);
    }
  }
  return result;
}

struct Taps {
  std::int64_t first = 0;
  std::vector<std::int64_t> weights;  ///< In fixed point.
};

/// A triangle around a new position, as wide as a pixel on the coarser of the two grids.
Taps taps_at(std::int64_t position, std::int64_t old_length, std::int64_t new_length) {
  const double scale = static_cast<double>(old_length) / static_cast<double>(new_length);
  const double radius = std::max(scale, 1.0);
  const double centre = (static_cast<double>(position) + 0.5) * scale;
  Taps taps{.first = std::max<std::int64_t>(std::llround(centre - radius), 0)};
  const std::int64_t end = std::min<std::int64_t>(std::llround(centre + radius), old_length);
  std::vector<double> heights;
  for (std::int64_t tap = taps.first; tap < end; ++tap) {
    heights.push_back(std::max(1 - std::abs(static_cast<double>(tap) + 0.5 - centre) / radius, 0.0));
  }
  const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
  for (const double height : heights) taps.weights.push_back(std::llround(std::ldexp(height / total, weight_bits)));
  return taps;
}

/// Changes either the width or the height.
Image resized_along_one_axis(Image image, ImageSize size) {
  if (size == image.size) return image;
  const bool across = size.width != image.size.width;
  const std::int64_t old_length = across ? image.size.width : image.size.height;
  const std::int64_t new_length = across ? size.width : size.height;
  const std::int64_t outer = across ? size.height : 1;
  const std::int64_t inner = across ? image.channels : size.width * image.channels;
  Image result = blank(size, image.channels, image.white);
  for (std::int64_t position = 0; position < new_length; ++position) {
    const Taps taps = taps_at(position, old_length, new_length);
    for (std::int64_t line = 0; line < outer * inner; ++line) {
      std::int64_t from = (line / inner * old_length + taps.first) * inner + line % inner;
      std::int64_t sum = std::int64_t{1} << (weight_bits - 1);
      for (const std::int64_t weight : taps.weights) {
        sum += weight * image.samples[from];
        from += inner;
      }
      result.samples[(line / inner * new_length + position) * inner + line % inner] =
          std::min<std::int64_t>(sum >> weight_bits, image.white);
    }
  }
  return result;
}

/// Replaces each colour sample by `change(sample, alpha)`, if there is alpha.
template <class Change>
void change_by_alpha(Image& image, const Change& change) {
  if (!has_alpha(image.channels)) return;
  for (std::size_t start = 0; start < image.samples.size(); start += image.channels) {
    const std::span pixel = std::span(image.samples).subspan(start, image.channels);
    for (std::uint16_t& sample : pixel.first(pixel.size() - 1)) sample = change(sample, pixel.back());
  }
}

}  // namespace

void check_image_size(ImageSize size) {
  if (std::max(size.width, size.height) > longest_side || size.width * size.height > most_pixels) {
    fail("an image of {}x{} is too large; the limits are {} pixels, and {} a side", size.width, size.height,
         most_pixels, longest_side);
  }
}

Image upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const auto [width, height] = image.size;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::int64_t first = (from_right ? width - 1 : 0) + (from_bottom ? (height - 1) * width : 0);
  const std::int64_t along_row = from_right ? -1 : 1;
  const std::int64_t along_column = from_bottom ? -width : width;
  if (orientation < 5) return walk(image, image.size, first, along_row, along_column);
  return walk(image, {.width = height, .height = width}, first, along_column, along_row);
}

Image with_channels(Image image, std::int64_t channels) {
  if (channels == image.channels) return image;
  Image result = blank(image.size, channels, image.white);
  for (std::int64_t index = 0; index < image.size.width * image.size.height; ++index) {
    const std::span from = std::span(image.samples).subspan(index * image.channels, image.channels);
    const std::span to = std::span(result.samples).subspan(index * channels, channels);
    const std::array rgb =
        from.size() < 3 ? std::array{from[0], from[0], from[0]} : std::array{from[0], from[1], from[2]};
    if (channels < 3) {
      to[0] = (rgb[0] * 19595U + rgb[1] * 38470U + rgb[2] * 7471U + 0x8000U) >> 16U;
    } else {
      std::ranges::copy(rgb, to.begin());
    }
    if (has_alpha(channels)) to.back() = has_alpha(image.channels) ? from.back() : image.white;
  }
  return result;
}

Image resized(Image image, ImageSize size) {
  if (size == image.size) return image;
  const ImageSize between{.width = size.width, .height = image.size.height};
  check_image_size(size);
  check_image_size(between);
  // Weighted by alpha, so that the colour of a transparent pixel does not bleed into its neighbours.
  const std::int64_t white = image.white;
  change_by_alpha(image, [&](std::int64_t sample, std::int64_t alpha) { return (sample * alpha + white / 2) / white; });
  Image result = resized_along_one_axis(resized_along_one_axis(std::move(image), between), size);
  change_by_alpha(result, [&](std::int64_t sample, std::int64_t alpha) {
    return alpha == 0 ? sample : std::min(sample * white / alpha, white);
  });
  return result;
}

Image cropped(Image image, ImageSize size) {
  if (size == image.size) return image;
  // Halves go to the even neighbour.
  const auto margin = [](std::int64_t spare) { return std::llrint(static_cast<double>(spare) / 2); };
  const std::int64_t top = margin(image.size.height - size.height);
  return walk(image, size, top * image.size.width + margin(image.size.width - size.width), 1, image.size.width);
}

}  // namespace hekla::tools
