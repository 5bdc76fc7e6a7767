#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/sample/interpolate.hpp"
#include "ops/sample/regions.hpp"

namespace hekla {
namespace {

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

/// A grid runs from -1 to 1, and names the last dimension first.
Values grid_coordinates(Builder& b, const Value& x, const Value& grid, bool align_corners) {
  const Value points = b.reshape(grid, {grid.size(0), grid.count(1, grid.rank() - 1), grid.size(-1)});
  const DataType type = x.type == DataType::float64 ? x.type : working_type(grid.type);
  Values coordinates;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const auto size = static_cast<double>(x.size(axis));
    const Value shifted = b.add(b.cast(pick(points, 2, x.rank() - 1 - axis), type), 1.0);
    coordinates.push_back(align_corners ? b.mul(shifted, (size - 1) / 2) : b.sub(b.mul(shifted, size / 2), 0.5));
  }
  return coordinates;
}

std::string_view grid_mode(const Call& call) {
  return call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
}

std::string_view grid_padding(const Call& call) {
  return call.choice("padding_mode", {"zeros", "border", "reflection"});
}

Value grid_sample(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& grid = call.input(1);
  require_float(grid);
  if (x.rank() < 3 || grid.rank() != x.rank() || grid.size(0) != x.size(0) || grid.size(-1) != x.rank() - 2) {
    fail("a grid of shape {} does not fit an input of shape {}", to_string(grid.shape), to_string(x.shape));
  }
  const bool align_corners = call.flag("align_corners");
  const std::string_view mode = grid_mode(call);
  Interpolation interpolation = mode.ends_with("cubic") ? Interpolation::cubic : Interpolation::linear;
  if (mode == "nearest") interpolation = Interpolation::nearest;
  const std::string_view padding = grid_padding(call);
  PaddingMode padding_mode = padding == "zeros" ? PaddingMode::zeros : PaddingMode::border;
  if (padding == "reflection")
    padding_mode = align_corners ? PaddingMode::mirror_at_centre : PaddingMode::mirror_at_edge;

  const Value y = interpolate(b, x, grid_coordinates(b, x, grid, align_corners), interpolation, padding_mode);
  Shape shape = grid.shape;
  shape.back() = x.size(1);
  return move_axis(b.reshape(y, shape), -1, 1);
}

/// The centres of `size` pixels, on a scale from -1 to 1.
Value pixel_centres(Builder& b, std::int64_t size, bool align_corners, DataType type) {
  check_table({size});
  const auto span = static_cast<double>(std::max<std::int64_t>(align_corners ? size - 1 : size, 1));
  std::vector<double> centres(size);
  for (std::int64_t pixel = 0; pixel < size; ++pixel) centres[pixel] = static_cast<double>(2 * pixel + 1 - size) / span;
  return real_table(b, {size}, centres, type);
}

Value affine_grid(Builder& b, const Call& call) {
  const Value& theta = call.input(0);
  require_float(theta);
  const Shape size = b.integers(call.input(1));
  const std::int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3) fail("{} is not the size of images of 2 or 3 dimensions", to_string(size));
  require_shape(theta, "theta", {size[0], rank, rank + 1});
  const Value matrix =
      b.reshape(b.cast(theta, working_type(theta.type)), joined({{size[0]}, Shape(rank, 1), {rank, rank + 1}}));
  Value grid = pick(matrix, -1, rank);
  for (std::int64_t axis = 1; axis <= rank; ++axis) {
    const Value centres = pixel_centres(b, size[axis + 1], call.flag("align_corners"), matrix.type);
    grid = b.add(grid, b.mul(pick(matrix, -1, rank - axis), ending_at(centres, grid, axis)));
  }
  return b.cast(grid, theta.type);
}

std::string_view roi_mode(const Call& call) { return call.choice("mode", {"avg", "max"}); }

std::string_view roi_transformation(const Call& call) {
  return call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
}

Value roi_align(Builder& b, const Call& call) {
  const std::string_view transformation = roi_transformation(call);
  return pool_regions(b, call.input(0), call.input(1), call.input(2),
                      {.rows = call.integer("output_height", 1),
                       .columns = call.integer("output_width", 1),
                       .samples = call.integer("sampling_ratio", 0),
                       .scale = call.real("spatial_scale", 1),
                       .half_pixel = call.version() >= 16 && transformation == "half_pixel",
                       .maximum = roi_mode(call) == "max"});
}

/// Where the taps of a window fall in one dimension, for each [output pixel, tap].
Shape window_places(const Window& window, std::size_t dimension) {
  check_table({window.output[dimension], window.size[dimension]});
  Shape places;
  for (std::int64_t pixel = 0; pixel < window.output[dimension]; ++pixel) {
    for (std::int64_t tap = 0; tap < window.size[dimension]; ++tap) {
      places.push_back(pixel * window.stride[dimension] + tap * window.dilation[dimension] - window.before[dimension]);
    }
  }
  return places;
}

/// `offsets` is [image, tap, dimension, pixel]. The points are [pixel, tap].
Values deformed_coordinates(Builder& b, const Value& offsets, const Window& window) {
  const std::size_t rank = window.size.size();
  const Shape points = joined({window.output, window.size});
  Values coordinates;
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    Shape spread(2 * rank, 1);
    spread[dimension] = window.output[dimension];
    spread[rank + dimension] = window.size[dimension];
    const Value regular = b.reshape(b.constant(window_places(window, dimension), working_type(offsets.type)), spread);
    const Value offset = b.reshape(move_axis(pick(offsets, 2, static_cast<std::int64_t>(dimension)), 1, 2),
                                   joined({{offsets.size(0)}, points}));
    const Value moved = b.add(b.cast(offset, regular.type), regular);
    coordinates.push_back(b.reshape(moved, {offsets.size(0), element_count(points)}));
  }
  return coordinates;
}

/// What the moved and masked taps of a deformable convolution see, as [image, pixel, tap, channel].
Value deformed_columns(Builder& b, const Call& call, const Window& window) {
  const Value& x = call.input(0);
  const std::int64_t groups = call.integer("offset_group", 1);
  if (groups < 1 || x.size(1) % groups != 0) fail("{} channels do not make {} groups", x.size(1), groups);
  const std::int64_t rank = x.rank() - 2;
  const std::int64_t taps = window.taps();
  const std::int64_t pixels = element_count(window.output);
  const std::int64_t channels = x.size(1) / groups;
  const std::int64_t images = element_count(Shape{x.size(0), groups});
  require_shape(call.input(2), "offset",
                joined({{x.size(0), element_count(Shape{groups, taps, rank})}, window.output}));
  const Values coordinates = deformed_coordinates(b, b.reshape(call.input(2), {images, taps, rank, pixels}), window);
  const Value grouped = b.reshape(x, joined({{images, channels}, window.input}));
  Value columns = b.reshape(interpolate(b, grouped, coordinates, Interpolation::linear, PaddingMode::zeros),
                            {x.size(0), groups, pixels, taps, channels});
  if (const std::optional<Value> mask = call.optional_input(4)) {
    require_shape(*mask, "mask", joined({{x.size(0), groups * taps}, window.output}));
    columns = b.mul(columns, move_axis(b.reshape(*mask, {x.size(0), groups, taps, pixels, 1}), 2, 3));
  }
  return b.reshape(move_axis(columns, 1, 3), {x.size(0), pixels, taps, x.size(1)});
}

Value deform_conv(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& weights = call.input(1);
  require_float(x);
  if (weights.rank() < 3) fail("weights of shape {} have no taps", to_string(weights.shape));
  const Window window = window_of(call, x, Shape(weights.shape.begin() + 2, weights.shape.end()));
  // Each row of the columns is a whole window, so an ordinary convolution steps along them once.
  const Value columns = move_axis(deformed_columns(b, call, window), -1, 1);
  const Window rows{.input = {columns.size(2), window.taps()},
                    .output = {columns.size(2), 1},
                    .size = {1, window.taps()},
                    .stride = {1, 1},
                    .dilation = {1, 1},
                    .before = {0, 0},
                    .after = {0, 0}};
  const Value filters = b.reshape(weights, {weights.size(0), weights.size(1), 1, window.taps()});
  const Value y = b.reshape(convolve(b, columns, filters, rows, call.integer("group", 1)),
                            joined({{x.size(0), weights.size(0)}, window.output}));
  const std::optional<Value> bias = call.optional_input(3);
  return bias ? b.add(y, along_axis(*bias, y, 1)) : y;
}

/// Sums the elements along `axis` that share a place, in an axis of `size`. Places outside it are dropped.
Value sum_by_place(Builder& b, const Value& x, std::int64_t axis, const Shape& places, std::int64_t size) {
  check_table({size});
  Shape counts(size);
  Shape sources(size, -1);
  for (std::int64_t source = 0; source < std::ssize(places); ++source) {
    if (places[source] < 0 || places[source] >= size) continue;
    const std::int64_t entry = counts[places[source]]++ * size + places[source];
    if (entry >= std::ssize(sources)) {
      check_table({std::ssize(sources) + size});
      sources.resize(sources.size() + size, -1);
    }
    sources[entry] = source;
  }
  const std::int64_t taps = std::ssize(sources) / size;
  const Value absent = b.less(b.reshape(b.constant(sources, DataType::int32), {taps, size}), 0.0);
  const Value terms = b.select(ending_at(absent, x, axis), 0.0, gather_taps(b, x, axis, sources, taps));
  return pick(reduce(b, x.type == DataType::boolean ? Reduction::maximum : Reduction::sum, terms, {axis}), axis, 0);
}

Value columns_to_image(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape image = b.integers(call.input(1));
  const Window window = window_of(call, b.filled(joined({{1, 1}, image}), 0, x.type), b.integers(call.input(2)));
  const std::int64_t channels = x.size(1) / window.taps();
  require_shape(x, "the input", {x.size(0), channels * window.taps(), element_count(window.output)});
  const Shape shape = joined({{x.size(0), channels}, image});
  if (element_count(shape) == 0) return b.filled(shape, 0, x.type);
  // One dimension at a time: its blocks and taps become one axis at the end, and then its pixels.
  Value y = b.reshape(x, joined({{x.size(0), channels}, window.size, window.output}));
  for (std::size_t dimension = 0; dimension < image.size(); ++dimension) {
    const auto first_block_axis = static_cast<std::int64_t>(2 + image.size() - dimension);
    y = move_axis(move_axis(y, first_block_axis, -1), 2, -1);
    Shape merged(y.shape.begin(), y.shape.end() - 1);
    merged.back() *= y.size(-1);
    y = sum_by_place(b, b.reshape(y, merged), y.rank() - 2, window_places(window, dimension), image[dimension]);
  }
  return y;
}

}  // namespace

void add_sample_rules(Rules& rules) {
  rules.add("AffineGrid", affine_grid, 20);
  rules.add("Col2Im", columns_to_image, 18);
  rules.add("DeformConv", deform_conv, 19);
  rules.add("GridSample", grid_sample, 16).checks(grid_mode, grid_padding);
  rules.add("RoiAlign", roi_align, 10).checks(roi_mode, roi_transformation);
}

}  // namespace hekla
