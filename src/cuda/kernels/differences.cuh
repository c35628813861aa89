// Sums over coordinate differences, which never cancel.
#pragma once

#include "cuda/kernels/tile.cuh"

namespace pairsum::cuda {

/// Sums run over this many features in T before they are added to a total in double.
inline constexpr int kFeaturesPerSum = 128;

template <bool Manhattan, class T>
__device__ __forceinline__ T add_difference(T sum, T x, T y) {
  const T difference = x - y;
  return Manhattan ? sum + fabs(difference) : fma(difference, difference, sum);
}

/// sums[8·h + i] over features [first, last) for points rows[2·h] and columns[i], read through L1.
template <bool Manhattan, int Rows, int Unroll, class T>
__device__ __forceinline__ void sum_features(T (&sums)[Rows * 8], const T* rows, const T* columns,
                                             int first, int last) {
  constexpr int kAhead = 8;
#pragma unroll
  for (T& sum : sums) sum = 0;
#pragma unroll Unroll
  for (int feature = first; feature < last; ++feature) {
    const Index at = Index{feature} * kTile;
    if (feature + kAhead < last) {
      ptx::prefetch((lane() < 4 ? columns : rows) + at + kAhead * kTile);
    }
    const Run<T, 8> y = load_constant_run<8>(columns + at);
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      const T x = __ldg(rows + at + 2 * h);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        sums[8 * h + i] = add_difference<Manhattan>(sums[8 * h + i], x, y.at[i]);
      }
    }
  }
}

/// The same over all features. `Long` costs registers, and keeps long sums from drifting.
template <bool Manhattan, bool Long, int Rows, int Unroll, class T>
__device__ __forceinline__ void sum_differences(T (&sums)[Rows * 8], const T* rows,
                                                const T* columns, int dim) {
  if constexpr (Long) {
    double totals[Rows * 8] = {};
    for (int first = 0; first < dim; first += kFeaturesPerSum) {
      sum_features<Manhattan, Rows, Unroll>(sums, rows, columns, first,
                                            min(dim, first + kFeaturesPerSum));
      if (dim <= kFeaturesPerSum) return;
#pragma unroll
      for (int i = 0; i < Rows * 8; ++i) totals[i] += sums[i];
    }
#pragma unroll
    for (int i = 0; i < Rows * 8; ++i) sums[i] = static_cast<T>(totals[i]);
  } else {
    sum_features<Manhattan, Rows, Unroll>(sums, rows, columns, 0, dim);
  }
}

/// One squared distance, by the whole warp.
template <bool Long, class T>
__device__ __forceinline__ T square_of_pair(const T* row, const T* column, int dim) {
  std::conditional_t<Long, double, T> sum = 0;
#pragma unroll 4
  for (int feature = lane(); feature < dim; feature += kWarp) {
    const Index at = Index{feature} * kTile;
    sum = add_difference<false, decltype(sum)>(sum, __ldg(row + at), __ldg(column + at));
  }
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(kAllLanes, sum, distance);
  }
  return static_cast<T>(sum);
}

}  // namespace pairsum::cuda
