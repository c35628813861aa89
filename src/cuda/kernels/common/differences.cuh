// Sums over coordinate differences, which never cancel.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// Sums run over this many features in T before they are added to a total in double.
inline constexpr int kFeaturesPerSum = 128;

template <bool Manhattan, class T>
__device__ __forceinline__ T add_difference(T sum, T x, T y) {
  const T difference = x - y;
  return Manhattan ? sum + fabs(difference) : fma(difference, difference, sum);
}

/// sums[8·h + i] over features [first, last) for points rows[2·h] and columns[i]. They come through
/// L1, `Ahead` features before their use.
template <bool Manhattan, int Rows, int Ahead, class T>
__device__ __forceinline__ void sum_features(T (&sums)[Rows * 8], const T* rows, const T* columns,
                                             int first, int last) {
  struct Feature {
    Run<T, 8> y;
    T x[Rows];
  } coming[Ahead];
  rows += Index{first} * kTile;
  columns += Index{first} * kTile;
  const auto load = [&](Feature& feature, int offset) {
    feature.y = load_constant_run<8>(columns + offset * kTile);
#pragma unroll
    for (int h = 0; h < Rows; ++h) feature.x[h] = __ldg(rows + offset * kTile + 2 * h);
  };
  const auto add = [&](const Feature& feature) {
#pragma unroll
    for (int i = 0; i < Rows * 8; ++i) {
      sums[i] = add_difference<Manhattan>(sums[i], feature.x[i / 8], feature.y.at[i % 8]);
    }
  };

#pragma unroll
  for (T& sum : sums) sum = 0;
  int left = last - first;
#pragma unroll
  for (int k = 0; k < Ahead; ++k) load(coming[k], min(k, left - 1));
#pragma unroll 1
  for (; left > 0; left -= Ahead, rows += Ahead * kTile, columns += Ahead * kTile) {
    if (left > 4 * Ahead) {
      // Lanes that share points ask for different features.
      ptx::prefetch(columns + (3 * Ahead + quad() % Ahead) * kTile);
      ptx::prefetch(rows + (3 * Ahead + quad_lane() % Ahead) * kTile);
    }
#pragma unroll
    for (int k = 0; k < Ahead; ++k) {
      if (k >= left) break;
      add(coming[k]);
      if (Ahead + k < left) load(coming[k], Ahead + k);
    }
  }
}

/// The same over all features. `Long` keeps long sums from drifting.
template <bool Manhattan, bool Long, int Rows, int Ahead, class T>
__device__ __forceinline__ void sum_differences(T (&sums)[Rows * 8], const T* rows,
                                                const T* columns, int dim) {
  if constexpr (Long) {
    volatile double totals[Rows * 8];  // In local memory: rarely touched, and registers are short.
    for (int first = 0; first < dim; first += kFeaturesPerSum) {
      sum_features<Manhattan, Rows, Ahead>(sums, rows, columns, first,
                                           min(dim, first + kFeaturesPerSum));
      if (dim <= kFeaturesPerSum) return;
#pragma unroll
      for (int i = 0; i < Rows * 8; ++i) totals[i] = first == 0 ? sums[i] : totals[i] + sums[i];
    }
#pragma unroll
    for (int i = 0; i < Rows * 8; ++i) sums[i] = static_cast<T>(totals[i]);
  } else {
    sum_features<Manhattan, Rows, Ahead>(sums, rows, columns, 0, dim);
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
