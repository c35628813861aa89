// Adds what a tensor core's instruction has summed for some points and 8 columns to the sums.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// values[2·h + e] is that of point `first_point` + 2·h and column `first` + 2·quad_lane() + e, if
/// that is below `count`. Neighbouring lanes first trade half of them, so that each atomic
/// instruction covers whole sectors of memory.
template <class T, int Count>
__device__ __forceinline__ void add_product_sums(const Sums& sums, const T (&values)[Count],
                                                 int first_point, int first, int count) {
  constexpr int kPairs = Count / 4;
  const bool odd = quad_lane() % 2 != 0;
  const int own = first + 4 * (quad_lane() / 2);
  const Sums to{sums.at<T>(own, first_point + (odd ? 2 : 0)), sums.stride};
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
      if (own + column >= count) continue;
#pragma unroll
      for (int m = 0; m < kPairs; ++m)
        to.add(column, 4 * m, odd == (upper == 1) ? kept[m] : taken[m]);
    }
  }
}

}  // namespace pairsum::cuda
