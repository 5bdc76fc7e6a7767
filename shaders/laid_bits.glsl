// (word & mask) ^ constant, which lays a code into the mantissa of a float. NVIDIA's compiler makes one instruction of
// that only if the constant is in a register, so it is made to seem to depend on the thread. Expects OPERAND_ZERO, a 0
// at run time.
uint OPERAND_laid(uint word, uint mask, uint constant) {
  return word & mask ^ constant + gl_LocalInvocationID.x * OPERAND_ZERO;
}
