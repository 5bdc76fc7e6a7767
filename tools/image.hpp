#pragma once

#include <cstdint>
#include <vector>

namespace hekla::tools {

struct ImageSize {
  std::int64_t width = 0;
  std::int64_t height = 0;
  bool operator==(const ImageSize&) const = default;
};

/// Rows of pixels, from the top. By their number, a pixel's channels are grey, grey and alpha, RGB or RGBA.
struct Image {
  ImageSize size;
  std::int64_t channels = 0;
  std::uint16_t white = UINT8_MAX;  ///< The greatest value of a sample: 255 or 65535.
  std::vector<std::uint16_t> samples;
};

/// Throws for a size past the limit, before any memory is taken for it.
void check_image_size(ImageSize size);

/// Turns and mirrors an image as an EXIF orientation, from 1 to 8, asks.
Image upright(Image image, int orientation);

/// Alpha is dropped or added as opaque, and grey is the luma of BT.601.
Image with_channels(Image image, std::int64_t channels);

/// Bilinear, over all the pixels that a new one covers.
Image resized(Image image, ImageSize size);

/// The middle of an image that is at least as large.
Image cropped(Image image, ImageSize size);

}  // namespace hekla::tools
