#version 460
// The device's copy bandwidth: each workgroup copies 8 KiB.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 128) in;
layout(binding = 0) restrict readonly buffer Source { uvec4 source[]; };
layout(binding = 1) restrict writeonly buffer Target { uvec4 target[]; };

void main() {
  const uint first = gl_WorkGroupID.x * 512 + gl_LocalInvocationID.x;
  uvec4 words[4];
  [[unroll]] for (uint step = 0; step < 4; ++step)
    words[step] = source[first + 128 * step];
  [[unroll]] for (uint step = 0; step < 4; ++step)
    target[first + 128 * step] = words[step];
}
