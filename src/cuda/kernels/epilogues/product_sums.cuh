// Adds what a tensor core's instruction has summed for some points and 8 columns to the sums.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// Where `add_product_sums` adds for a lane's first point and 8 columns from `first` on.
template <class T>
__device__ __forceinline__ Sums own_product_sums(const Sums& sums, int first_point, int first) {
  return {sums.at<T>(first + 4 * (quad_lane() / 2), first_point + 2 * (quad_lane() % 2)),
          sums.stride};
}

/// values[2·h + e] is that of a lane's point 2·h and column 2·quad_lane() + e, if that is below
/// `count`. Neighbouring lanes first trade half of them, so that each atomic instruction covers
/// whole sectors of memory.
template <class T, int Count>
__device__ __forceinline__ void add_product_sums(const Sums& to, const T (&values)[Count],
                                                 int count) {
  constexpr int kPairs = Count / 4;
  const bool odd = quad_lane() % 2 != 0;
#pragma unroll
  for (int e = 0; e < 2; ++e) {
    T kept[kPairs];
    T taken[kPairs];
#pragma unroll
    for (int m = 0; m < kPairs; ++m) {
      kept[m] = odd ? values[4 * m + 2 + e] : values[4 * m + e];
      taken[m] = __shfl_xor_sync(kAllLanes, odd ? values[4 * m + e] : values[4 * m + 2 + e], 1);
    }
#pragma unroll
    for (int upper = 0; upper < 2; ++upper) {
      const int column = 2 * upper + e;
      if (count < 8 && 4 * (quad_lane() / 2) + column >= count) continue;
#pragma unroll
      for (int m = 0; m < kPairs; ++m)
        to.add(column, 4 * m, odd == (upper == 1) ? kept[m] : taken[m]);
    }
  }
}

}  // namespace pairsum::cuda
