#version 460
// Gives the interpolated attributes or, for the surface, the triangle's number and its depth.

layout(constant_id = 0) const bool surface = false;

layout(location = 0) in vec4 interpolated;
layout(location = 1) flat in int triangle;
layout(location = 0) out vec4 color;

void main() { color = surface ? vec4(triangle, gl_FragCoord.z, 0, 0) : interpolated; }
