#include "tools/image_tensors.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla::tools {
namespace {

/// How a tensor holds an image. An open size is negative.
struct Layout {
  ImageSize size;
  std::int64_t channels = 3;
  bool channels_last = false;

  /// Where the sample at `index` of an `Image` is in the tensor.
  [[nodiscard]] std::int64_t place(std::int64_t index) const {
    return channels_last ? index : index % channels * size.width * size.height + index / channels;
  }
};

/// Reads a shape as [H, W], [C, H, W] or [H, W, C], the last two with or without a batch of one before them.
std::optional<Layout> layout_of(Shape shape) {
  if (shape.size() == 4 && (shape[0] == 1 || shape[0] < 0)) {
    shape.erase(shape.begin());
  } else if (shape.size() == 2) {
    shape.insert(shape.begin(), 1);
  } else if (shape.size() == 3 && shape[0] < 0 && shape[2] > 4) {
    shape[0] = 1;  // A batch of grey images.
  }
  if (shape.size() != 3 || std::ranges::count(shape, 0) > 0) return std::nullopt;
  const auto are_channels = [](std::int64_t size) { return size >= 1 && size <= 4; };
  const Layout first{.size = {shape[2], shape[1]}, .channels = shape[0] < 0 ? 3 : shape[0]};
  const Layout last{.size = {shape[1], shape[0]}, .channels = shape[2] < 0 ? 3 : shape[2], .channels_last = true};
  if (are_channels(shape[0])) return first;
  if (are_channels(shape[2])) return last;
  if (shape[0] < 0) return first;
  if (shape[2] < 0 && shape[1] > 0) return last;
  return std::nullopt;
}

Shape shape_of(const Layout& layout, std::size_t rank) {
  const auto [width, height] = layout.size;
  const Shape whole =
      layout.channels_last ? Shape{1, height, width, layout.channels} : Shape{1, layout.channels, height, width};
  return {whole.end() - static_cast<std::ptrdiff_t>(rank), whole.end()};
}

Layout declared_layout(const TensorInfo& input) {
  if (!input.shape) return {.size = {-1, -1}};
  Shape shape;
  for (const Dimension& axis : *input.shape) shape.push_back(axis.size);
  if (const std::optional<Layout> layout = layout_of(shape)) return *layout;
  fail("the model expects the shape {}, which is not one image of 1 to 4 channels", to_string(*input.shape));
}

Shape parse_sizes(std::string_view argument) {
  Shape sizes;
  for (const auto digits : std::views::split(argument, 'x')) {
    const char* const end = digits.data() + digits.size();
    std::int32_t size = 0;
    const auto [stop, error] = std::from_chars(digits.data(), end, size);
    if (error != std::errc{} || stop != end || size < 1 || sizes.size() == 2) {
      fail("--resize \"{}\" is neither WIDTHxHEIGHT nor the length of the shorter side", argument);
    }
    sizes.push_back(size);
  }
  return sizes;
}

Image fitted(Image image, ImageSize declared, std::string_view resize) {
  const Shape sizes = parse_sizes(resize);
  ImageSize size = image.size;
  if (sizes.size() == 2) size = {.width = sizes[0], .height = sizes[1]};
  if (sizes.size() == 1) {
    const std::int64_t shorter = std::min(size.width, size.height);
    size = {.width = size.width * sizes[0] / shorter, .height = size.height * sizes[0] / shorter};
  }
  const ImageSize wanted{.width = declared.width < 0 ? size.width : declared.width,
                         .height = declared.height < 0 ? size.height : declared.height};
  const bool can_crop = sizes.size() == 1 && size.width >= wanted.width && size.height >= wanted.height;
  if (size != wanted && !can_crop) {
    fail("the image is {0}x{1}{2}, but the model expects {3}x{4}; use --resize {3}x{4}", size.width, size.height,
         sizes.empty() ? "" : " once resized", wanted.width, wanted.height);
  }
  return cropped(resized(std::move(image), size), wanted);
}

std::vector<double> for_each_channel(std::string_view flag, std::vector<double> values, std::size_t channels,
                                     double otherwise) {
  if (values.size() <= 1) values = std::vector(channels, values.empty() ? otherwise : values[0]);
  if (values.size() != channels) {
    fail("{} has {} values, but the model's channels are {}", flag, values.size(), channels);
  }
  return values;
}

Tensor normalized_floats(const Image& image, const Layout& layout, const Shape& shape,
                         const ImageArguments& arguments) {
  const std::vector<double> mean = for_each_channel("--mean", arguments.mean, image.channels, 0);
  const std::vector<double> deviation = for_each_channel("--std", arguments.deviation, image.channels, 1);
  if (!std::ranges::all_of(mean, [](double value) { return std::abs(value) <= 1; })) {
    fail("--mean is for pixels that run from 0 to 1; divide it and --std by 255");
  }
  if (!std::ranges::all_of(deviation, [](double value) { return value > 0 && value <= 2; })) {
    fail("--std must be above 0 and at most 2, for pixels that run from 0 to 1");
  }
  std::vector<float> values(image.samples.size());
  for (std::int64_t index = 0; index < std::ssize(values); ++index) {
    const std::int64_t channel = index % image.channels;
    const double brightness = static_cast<double>(image.samples[index]) / image.white;
    values[layout.place(index)] = static_cast<float>((brightness - mean[channel]) / deviation[channel]);
  }
  return Tensor::of(DataType::float32, shape, std::move(values));
}

template <class Sample>
Tensor integers(DataType type, const Image& image, const Layout& layout, const Shape& shape) {
  const unsigned divisor = image.white > std::numeric_limits<Sample>::max() ? UINT16_MAX / UINT8_MAX : 1;
  std::vector<Sample> values(image.samples.size());
  for (std::int64_t index = 0; index < std::ssize(values); ++index) {
    values[layout.place(index)] = (image.samples[index] + divisor / 2) / divisor;
  }
  return Tensor::of(type, shape, std::move(values));
}

}  // namespace

Tensor tensor_from_image(Image image, const TensorInfo& input, const ImageArguments& arguments) {
  Layout layout = declared_layout(input);
  image = fitted(with_channels(std::move(image), layout.channels), layout.size, arguments.resize);
  layout.size = image.size;
  const Shape shape = shape_of(layout, input.shape ? input.shape->size() : 4);
  if (is_float(input.type)) return convert(normalized_floats(image, layout, shape, arguments), input.type);
  if (!arguments.mean.empty() || !arguments.deviation.empty()) {
    fail("--mean and --std are for floats, but the model takes {} pixels as they are", name_of(input.type));
  }
  if (input.type == DataType::uint16) return integers<std::uint16_t>(input.type, image, layout, shape);
  return integers<std::uint8_t>(DataType::uint8, image, layout, shape);
}

std::optional<Picture> picture_from_tensor(const Tensor& tensor) {
  const std::optional<Layout> layout = layout_of(tensor.shape());
  // A single row or column is a list of scores.
  if (!layout || layout->size.width == 1 || layout->size.height == 1) return std::nullopt;
  const double white = is_float(tensor.type()) || tensor.type() == DataType::boolean ? 1 : UINT8_MAX;
  const Reals values = reals_of(tensor) / white;
  Picture picture{.image = {.size = layout->size, .channels = layout->channels}};
  picture.image.samples.reserve(values.size());
  for (std::int64_t index = 0; index < values.size(); ++index) {
    const double value = values[layout->place(index)];
    picture.image.samples.push_back(value > 0 ? std::lrint(std::min(value, 1.0) * UINT8_MAX) : 0);
  }
  // Networks overshoot a little at edges. More than that means that they use another range.
  const std::int64_t near = ((values - 0.5).abs() <= 0.6).count();
  if (near < values.size() - values.size() / 20) {
    picture.warning = formatted("runs from {:.3g} to {:.3g}, and the PNG shows only 0 to {}",
                                values.minCoeff<Eigen::PropagateNumbers>() * white,
                                values.maxCoeff<Eigen::PropagateNumbers>() * white, white);
  }
  return picture;
}

}  // namespace hekla::tools
