#version 460
// Passes a corner of a triangle on. Every three vertices are a triangle of their own.

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 attributes;
layout(location = 0) out vec4 interpolated;
layout(location = 1) flat out int triangle;

void main() {
  gl_Position = position;
  interpolated = attributes;
  triangle = gl_VertexIndex / 3;
}
