// Q4_K and Q5_K begin with two halves, which multiply a scale and a minimum of six bits for each group of 32 elements.
// Those of the last four groups have their top two bits in the bytes of the first four.
vec2 OPERAND_scale_and_minimum(uvec4 head, uint group) {
  const uvec3 own = head.yzw >> group % 4 * 8;
  const uvec2 factors = group < 4 ? own.xy & 63u : uvec2(own.z, own.z >> 4) & 15u | own.xy >> 2 & 48u;
  return unpackHalf2x16(head.x) * vec2(factors);
}
