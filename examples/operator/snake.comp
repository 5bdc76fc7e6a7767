#version 460
// The Snake activation of neural vocoders: y = x + sin²(alpha x) / (alpha + epsilon), with an alpha for each channel.

layout(local_size_x = 64) in;

layout(push_constant) uniform Parameters {
  uint channels, samples;
  float epsilon;
};
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Alpha { float alpha[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };

void main() {
  const uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
  if (column >= samples) return;
  const uint index = row * samples + column;
  const float frequency = alpha[row % channels], wave = sin(frequency * x[index]);
  y[index] = x[index] + wave * wave / (frequency + epsilon);
}
