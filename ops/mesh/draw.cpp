#include "ops/mesh/draw.hpp"

#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/shader_library.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {

std::string Draw::describe() const {
  constexpr std::array names{"attributes", "blended attributes", "surface"};
  return formatted("draw {} {}x{}", names.at(static_cast<std::size_t>(result_)), height_, width_);
}

void Draw::encode(Encoder& encoder, const Operation& operation) const {
  const Capabilities& capabilities = encoder.capabilities();
  if (!capabilities.graphics) fail("the device has no graphics queue, which drawing needs");
  if (std::cmp_greater(std::max(height_, width_), capabilities.image_side)) {
    fail("the device draws at most {} pixels a side, not {}", capabilities.image_side, std::max(height_, width_));
  }
  const Value positions = plain_copy(encoder, operation.inputs[0]);
  const Value attributes = plain_copy(encoder, operation.inputs[1]);
  const ImageForm form{.geometry = {.rank = 3, .channels = 4, .row = width_, .plane = height_ * width_},
                       .width = width_,
                       .height = height_};
  const Value canvas =
      encoder.scratch({.count = 4 * height_ * width_, .image = form}, DataType::float32, {height_, width_, 4});

  const vulkan::Drawing drawing{.fragment_name = "mesh.frag",
                                .fragment_source = shader_text("mesh.frag"),
                                .attributes = {4, static_cast<std::uint32_t>(attributes.size(1))},
                                .blend = result_ == Result::blended};
  encoder.add({.shader = {.name = "mesh.vert",
                          .key = "mesh.vert",
                          .source = [] { return shader_text("mesh.vert"); },
                          .constants = {{0, result_ == Result::surface ? 1 : 0}},
                          .drawing = std::make_shared<const vulkan::Drawing>(drawing)},
               .bindings = {{.tensor = positions.tensor, .read = true},
                            {.tensor = attributes.tensor, .read = true},
                            {.tensor = canvas.tensor, .written = true}},
               .canvas = vulkan::Canvas{.vertices = static_cast<std::uint32_t>(positions.size(0)),
                                        .width = static_cast<std::uint32_t>(width_),
                                        .height = static_cast<std::uint32_t>(height_),
                                        .background = background()}},
              "graphics pipeline");
  encode_copy(encoder, slice(canvas, 2, 0, channels(operation)), operation);
}

}  // namespace hekla
