#version 460
// Blurs a picture along its rows: a sampled image in, a storage image out.

layout(local_size_x = 8, local_size_y = 8) in;

layout(constant_id = 0) const int radius = 1;
layout(push_constant) uniform Parameters { float gain; };
layout(set = 0, binding = 0) uniform sampler2D picture;
layout(set = 1, binding = 0, rgba32f) writeonly uniform image2D blurred;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(blurred);
  if (any(greaterThanEqual(pixel, size))) return;
  vec4 sum = vec4(0);
  for (int step = -radius; step <= radius; ++step) sum += texture(picture, (pixel + vec2(step + 0.5, 0.5)) / size);
  imageStore(blurred, pixel, gain * sum / (2 * radius + 1));
}
