// A float32 as two TF32 parts. TF32 has float32's range, so a small weight or distance beside a
// large one keeps its precision. Three products of the parts are good to 1.2e-6.
#pragma once

#include <cstdint>

namespace pairsum::cuda {

__device__ __forceinline__ float round_to_tf32(float x) {
  return __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffU);
}

/// The tensor cores ignore the last bits of `low`.
__device__ __forceinline__ void split_tf32(float x, std::uint32_t& high, std::uint32_t& low) {
  high = __float_as_uint(round_to_tf32(x));
  low = __float_as_uint(x - __uint_as_float(high));
}

}  // namespace pairsum::cuda
