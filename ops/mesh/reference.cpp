// Drawing on the CPU, by Vulkan's rules.

#include <algorithm>
#include <utility>

#include "backend/execution/host_tensor.hpp"
#include "ops/mesh/draw.hpp"

namespace hekla {
namespace {

// Vulkan allows as few as 16, but GPUs of all makers place corners on a grid of this many steps a pixel.
constexpr double subpixels = 256;
// Triangles are cut this far outside the picture, where the cut cannot move an edge by much.
constexpr double guard_band = 64;

struct Corner {
  Eigen::Array4d position;
  Eigen::Array4d attributes;
};

using Polygon = std::vector<Corner>;

/// The part where the product of the position with `plane` is not negative.
Polygon clipped(const Polygon& polygon, const Eigen::Array4d& plane) {
  Polygon kept;
  for (std::size_t index = 0; index < polygon.size(); ++index) {
    const Corner& a = polygon[index];
    const Corner& b = polygon[(index + 1) % polygon.size()];
    const double here = (a.position * plane).sum();
    const double next = (b.position * plane).sum();
    if (here >= 0) kept.push_back(a);
    if ((here >= 0) == (next >= 0)) continue;
    const double part = here / (here - next);
    kept.push_back(
        {a.position + part * (b.position - a.position), a.attributes + part * (b.attributes - a.attributes)});
  }
  return kept;
}

/// Twice the signed area of a triangle.
double area_of(const Eigen::Array2d& a, const Eigen::Array2d& b, const Eigen::Array2d& c) {
  return (b.x() - a.x()) * (c.y() - a.y()) - (b.y() - a.y()) * (c.x() - a.x());
}

/// Calls `shade` with the pixel, the depth and the attributes of each fragment.
template <class Shade>
void scan(std::array<Corner, 3> corners, const Eigen::Array2d& size, const Shade& shade) {
  std::array<Eigen::Array2d, 3> points;
  std::ranges::transform(corners, points.begin(), [&](const Corner& corner) {
    return Eigen::Array2d(((corner.position.head<2>() / corner.position.w() + 1) / 2 * size * subpixels).rint() /
                          subpixels);
  });
  if (area_of(points[0], points[1], points[2]) < 0) {
    std::swap(points[1], points[2]);
    std::swap(corners[1], corners[2]);
  }
  const double whole = area_of(points[0], points[1], points[2]);
  if (whole == 0 || !std::isfinite(whole)) return;
  const Eigen::Array2i first = points[0].min(points[1]).min(points[2]).max(0).floor().cast<int>();
  const Eigen::Array2i last = points[0].max(points[1]).max(points[2]).min(size).ceil().cast<int>();
  for (int y = first.y(); y < last.y(); ++y) {
    for (int x = first.x(); x < last.x(); ++x) {
      bool inside = true;
      double depth = 0;
      double total = 0;
      Eigen::Array4d attributes = Eigen::Array4d::Zero();
      for (std::size_t index = 0; index < 3; ++index) {
        const Eigen::Array2d& a = points.at((index + 1) % 3);
        const Eigen::Array2d& b = points.at((index + 2) % 3);
        const double share = area_of(a, b, {x + 0.5, y + 0.5}) / whole;
        // A centre on an edge belongs to the triangle whose left or top edge that is.
        inside = inside && (share > 0 || (share == 0 && std::pair(b.y(), a.x()) < std::pair(a.y(), b.x())));
        const double weight = share / corners.at(index).position.w();
        depth += weight * corners.at(index).position.z();
        attributes += weight * corners.at(index).attributes;
        total += weight;
      }
      if (inside)
        shade(y * static_cast<std::int64_t>(size.x()) + x, static_cast<float>(depth),
              Eigen::Array4d(attributes / total));
    }
  }
}

}  // namespace

std::vector<Tensor> Draw::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const Reals positions = reals_of(inputs[0]);
  const Reals attributes = reals_of(inputs[1]);
  const std::int64_t given = operation.inputs[1].size(1);
  const std::array<float, 4> empty = background();
  Eigen::Array4Xd picture = Eigen::Array4f::Map(empty.data()).cast<double>().replicate(1, height_ * width_);
  std::vector<float> depths(height_ * width_, 1);
  const std::array<Eigen::Array4d, 6> planes{{{0, 0, 1, 0},
                                              {0, 0, -1, 1},
                                              {1, 0, 0, guard_band},
                                              {-1, 0, 0, guard_band},
                                              {0, 1, 0, guard_band},
                                              {0, -1, 0, guard_band}}};
  for (std::int64_t triangle = 0; triangle < positions.size() / 12; ++triangle) {
    Polygon polygon(3, {.attributes = Eigen::Array4d::Zero()});
    for (std::int64_t corner = 0; corner < 3; ++corner) {
      polygon[corner].position = positions.segment<4>((3 * triangle + corner) * 4);
      for (std::int64_t lane = 0; lane < given; ++lane) {
        polygon[corner].attributes[lane] = attributes[(3 * triangle + corner) * given + lane];
      }
    }
    for (const Eigen::Array4d& plane : planes) polygon = clipped(polygon, plane);
    const auto shade = [&](std::int64_t pixel, float depth, Eigen::Array4d color) {
      if (depth > depths[pixel]) return;
      depths[pixel] = depth;
      if (result_ == Result::surface) color = {static_cast<double>(triangle), depth, 0, 0};
      if (result_ == Result::blended) {
        const double alpha = std::exchange(color.w(), 1);
        color = alpha * color + (1 - alpha) * picture.col(pixel);
      }
      picture.col(pixel) = color;
    };
    for (std::size_t last = 2; last < polygon.size(); ++last) {
      scan({polygon[0], polygon[last - 1], polygon[last]}, {static_cast<double>(width_), static_cast<double>(height_)},
           shade);
    }
  }
  const Value& y = operation.outputs[0];
  return {make_tensor(y.type, y.shape, Reals(picture.topRows(channels(operation)).reshaped()))};
}

}  // namespace hekla
