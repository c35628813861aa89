// A float32 times a power of two, as the sum of two float16 parts. They hold it to 2⁻²² of its size
// or to 2⁻²⁵, whichever is more.
#pragma once

#include <cuda_fp16.h>

#include <bit>
#include <cstdint>

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// The power of two that takes a size into [2¹⁴, 2¹⁵), or as near as float32 allows.
__device__ __forceinline__ float scale_to_f16(float size) {
  return __int_as_float((268 - max(__float_as_int(size) >> 23, 27)) << 23);
}

__device__ __forceinline__ float inverse_of_power(float power) {
  return __int_as_float((254 << 23) - __float_as_int(power));
}

/// The scale for 32 weights of a column, of which each lane of a quad has 8.
__device__ __forceinline__ float scale_of_quad(const float (&weights)[8]) {
  float largest = 0;
#pragma unroll
  for (const float weight : weights) largest = fmaxf(largest, fabsf(weight));
  return scale_to_f16(quad_max(largest));
}

/// The scale for a warp's entries of D, from each lane's least and highest `rank_of`, or 0 unless
/// they are all within a factor of 2¹⁷ / `Sources` of each other. Then weights of any range will
/// do, of which that many share a scale: each loses at most 2⁻³⁹ of the largest, and so all
/// together 2⁻²² of its term. Three products of the parts are thus good to 1e-6, as those of TF32
/// parts are.
template <int Sources = kWarp>
__device__ __forceinline__ float scale_for_range(int least, int most) {
  constexpr int kBits = 17 - std::countr_zero(unsigned{Sources});
  most = warp_max(most);
  return warp_min(least) >= most - (kBits << 23) ? scale_to_f16(__int_as_float(most)) : 0;
}

/// Two neighbouring values as their high and low parts.
__device__ __forceinline__ void split_pair(float first, float second, std::uint32_t& high,
                                           std::uint32_t& low) {
  const __half2 rounded = __floats2half2_rn(first, second);
  const __half2 rest =
      __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded));
  memcpy(&high, &rounded, sizeof high);
  memcpy(&low, &rest, sizeof low);
}

}  // namespace pairsum::cuda
