#include "ops/raster/blit.hpp"

#include <algorithm>

namespace hekla {
namespace {

/// The same channels of some pixels.
struct Texels {
  Value pixels;
  std::int64_t first_group = 0;
};

/// How many neighbouring channels `x` shows at a time; none if it is not in an image.
std::int64_t channel_run(const DeviceTensor& tensor, const Value& x) {
  if (!tensor.image || tensor.staging) return 0;
  const Runs runs = runs_of(x);
  return runs.empty() || runs.back().stride != 1
             ? 1
             : std::min<std::int64_t>(runs.back().size, tensor.image->geometry.channels);
}

std::optional<Texels> texels_of(const DeviceTensor& tensor, const Value& x, std::int64_t channels, bool written) {
  const std::int64_t all = tensor.image.value().geometry.channels;
  const std::int64_t first = x.offset % all;
  // Past the last channel a texel holds nothing that a store could spoil.
  const bool owns_texels = !written || channels % 4 == 0 || first + channels == all;
  const auto axes = runs_by_axis(x, Shape{x.count() / channels, channels});
  if (first % 4 != 0 || first + channels > all || !owns_texels || !axes) return std::nullopt;
  Texels texels{.pixels = {.tensor = x.tensor, .offset = x.offset / all}, .first_group = first / 4};
  for (const Run& run : (*axes)[0]) {
    if (run.stride % all != 0) return std::nullopt;
    texels.pixels.shape.push_back(run.size);
    texels.pixels.strides.push_back(run.stride / all);
  }
  return texels;
}

}  // namespace

bool encode_blit(Encoder& encoder, const Value& from, const Value& to, bool later) {
  const std::int64_t channels = std::min(channel_run(encoder.tensor(from), from), channel_run(encoder.tensor(to), to));
  if (channels == 0 || from.count() % channels != 0) return false;
  const std::optional<Texels> source = texels_of(encoder.tensor(from), from, channels, false);
  const std::optional<Texels> target = texels_of(encoder.tensor(to), to, channels, true);
  if (!source || !target) return false;

  const std::int64_t pixels = from.count() / channels;
  Kernel kernel = encoder.kernel("blit.comp");
  kernel.texels("source", source->pixels, false);
  kernel.texels("target", target->pixels, true);
  kernel.pass("PIXELS", pixels);
  kernel.pass("SOURCE_GROUP", source->first_group);
  kernel.pass("TARGET_GROUP", target->first_group);
  if (later) kernel.follow(to);
  encoder.dispatch_items(std::move(kernel), pixels * divide_up(channels, 4), "direct blit");
  return true;
}

}  // namespace hekla
