#version 460
// The device's peak rate in fp32: each thread does 64 multiply-adds a round, in 16 chains that do not wait for each
// other.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint rounds = 1;
layout(binding = 0) restrict readonly buffer Source { vec4 source[]; };
layout(binding = 1) restrict writeonly buffer Target { vec4 target[]; };

void main() {
  const uint first = gl_LocalInvocationID.x * 5;
  const vec4 factors = source[first + 4];
  vec4 sums[4];
  [[unroll]] for (uint chain = 0; chain < 4; ++chain)
    sums[chain] = source[first + chain];
  for (uint done = 0; done < rounds; ++done) {
    [[unroll]] for (uint step = 0; step < 16; ++step)
      sums[step % 4] = fma(sums[step % 4], factors.xxxx, factors.yyyy);
  }
  target[gl_GlobalInvocationID.x] = sums[0] + sums[1] + sums[2] + sums[3];
}
