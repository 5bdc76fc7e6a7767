// Lays the bits of `word` that `mask` has into a constant, or flips them where that has ones. NVIDIA's compiler makes
// one instruction of that only if it takes the constant for a thread's own number. Expects OPERAND_ZERO, a 0 at run
// time.
uint OPERAND_laid(uint word, uint mask, uint constant) {
  return word & mask ^ constant + gl_LocalInvocationID.x * OPERAND_ZERO;
}
