// A float32 times a power of two, as the sum of two float16 parts. They hold it to 2⁻²² of its size
// or to 2⁻²⁵, whichever is more.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

namespace pairsum::cuda {

/// The power of two that takes a size into [2¹⁴, 2¹⁵), or as near as float32 allows.
__device__ __forceinline__ float scale_to_f16(float size) {
  return __int_as_float((268 - max(__float_as_int(size) >> 23, 27)) << 23);
}

__device__ __forceinline__ float inverse_of_power(float power) {
  return __int_as_float((254 << 23) - __float_as_int(power));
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
