// Include before Highway, to choose the instruction sets that a file of kernels is compiled for.
#pragma once

// Our kernels use nothing that the extensions of AVX-512 (the bits below HWY_AVX3) or SSSE3 add to
// their neighbours, so those targets would only lengthen the build. Scalable vectors cannot be kept
// in arrays, so Arm uses NEON.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  ((HWY_AVX3 - 1) | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif
