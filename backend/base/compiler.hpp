#pragma once

// The compilers' extensions. No other source has any, but for the public mark of exports in `hekla/export.h`.

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <immintrin.h>

/// Defined where a function with this mark may use AVX and F16C, which its caller has to ask `has_f16c` for.
#define HEKLA_F16C [[gnu::target("avx,f16c")]]

namespace hekla {

[[gnu::target("xsave")]] inline bool has_f16c() {
  constexpr unsigned features = bit_OSXSAVE | bit_AVX | bit_F16C;
  constexpr unsigned saved_vectors = 6;
  unsigned other = 0;
  unsigned offered = 0;
  return __get_cpuid(1, &other, &other, &offered, &other) != 0 && (offered & features) == features &&
         (_xgetbv(0) & saved_vectors) == saved_vectors;
}

}  // namespace hekla
#endif
