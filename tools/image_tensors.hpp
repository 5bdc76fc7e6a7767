#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hekla/model.hpp"
#include "tools/image.hpp"

namespace hekla::tools {

struct ImageArguments {
  std::string resize;  ///< `WIDTHxHEIGHT`, or the length of the shorter side.
  /// One value, or one for each channel, on a scale of 0 to 1.
  std::vector<double> mean;
  std::vector<double> deviation;

  [[nodiscard]] bool any() const { return !resize.empty() || !mean.empty() || !deviation.empty(); }
};

/// An image in the layout, with the channels and of the type that `input` declares.
Tensor tensor_from_image(Image image, const TensorInfo& input, const ImageArguments& arguments);

struct Picture {
  Image image;
  std::string warning;  ///< Set if many values lie outside the range from black to white.
};

/// Floats run from 0 to 1, and integers to 255. Nothing unless the tensor has the shape of one image.
std::optional<Picture> picture_from_tensor(const Tensor& tensor);

}  // namespace hekla::tools
