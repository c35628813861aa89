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

/// The same for four neighbouring warps of at most 16, which all have values for the same 32 points
/// and call it together. `to` starts at the first point and column. Each warp adds two columns.
template <class T>
__device__ __forceinline__ void add_joined_sums(const Sums& to, const T (&values)[8], int count) {
  __shared__ Run<T, 4> exchange[4][4][2][kWarp];  // [four warps][warp][e][lane]
  const int four = warp_index() / 4;
  const int member = warp_index() % 4;
  // Each quad's lanes are rotated, so that one lane of every quad is read without bank conflicts.
  const auto slot = [](int quad, int quad_lane) { return 4 * quad + (quad_lane + quad / 2) % 4; };
#pragma unroll
  for (int e = 0; e < 2; ++e) {
    exchange[four][member][e][slot(quad(), quad_lane())] = {values[e], values[2 + e], values[4 + e],
                                                            values[6 + e]};
  }
  ptx::sync_threads<4 * kWarp>(1 + four);
  T sums[2];
#pragma unroll
  for (int e = 0; e < 2; ++e) {
    const auto of = [&](int warp) {
      return exchange[four][warp][e][slot(lane() / 8 * 2 + lane() % 2, member)].at[lane() % 8 / 2];
    };
    sums[e] = (of(0) + of(1)) + (of(2) + of(3));
  }
  ptx::sync_threads<4 * kWarp>(1 + four);
#pragma unroll
  for (int e = 0; e < 2; ++e) {
    if (2 * member + e < count) to.add(2 * member + e, lane(), sums[e]);
  }
}

}  // namespace pairsum::cuda
