// A warp's tile times one column of weights, added to the exact accumulator.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

inline constexpr int kMostWarps = 16;

/// Adds up values over the lanes `Distance`, 2·`Distance`, ... apart, halving their number at each
/// step: the k-th of those lanes ends with the sum of values[k].
template <int Count, int Distance, class T, int Size>
__device__ __forceinline__ T fold(T (&values)[Size]) {
  if constexpr (Count == 1) {
    return values[0];
  } else {
    constexpr int kHalf = Count / 2;
    const bool upper = lane() & kHalf * Distance;
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const T kept = upper ? values[i + kHalf] : values[i];
      const T given = upper ? values[i] : values[i + kHalf];
      values[i] = kept + __shfl_xor_sync(kAllLanes, given, kHalf * Distance);
    }
    return fold<kHalf, Distance>(values);
  }
}

/// One column of weights for a warp's tile, spread over its lanes. It is loaded well before its
/// use, and then passed through shared memory to the lanes that need it.
template <class T, int Groups>
struct Weights {
  using Columns = Run<T, Groups, sizeof(T) * Groups>;
  struct alignas(16) Shared {
    Columns columns[kWarp];
    T rows[kWarp];
  };

  Columns columns;
  T row;  ///< Of the group of 32 that holds the tile's rows.

  template <int Rows>
  __device__ __forceinline__ Weights(const Tile<T, Rows, Groups>& tile, const T* weights,
                                     bool with_rows)
      : columns(reinterpret_cast<const Columns*>(weights + tile.first_column)[lane()]),
        row(with_rows ? weights[(tile.first_row & -kWarp) + lane()] : 0) {}

  __device__ __forceinline__ void scale(T factor) {
#pragma unroll
    for (T& weight : columns.at) weight *= factor;
    row *= factor;
  }

  __device__ __forceinline__ static Shared& of_warp() {
    __shared__ Shared shared[kMostWarps];
    return shared[warp_index()];
  }

  __device__ __forceinline__ void share(Shared& shared) const {
    __syncwarp();
    shared.columns[lane()] = columns;
    shared.rows[lane()] = row;
    __syncwarp();
  }
};

/// Adds Σ D·weight to column 0 of `sums`, which start at position `first`, for the tile's rows and,
/// if `Mirrored`, its columns. It has no branch until its end, so that its long chains of additions
/// and shuffles overlap.
template <bool Mirrored, class T, int Rows, int Groups>
__device__ __forceinline__ void add_weighted(Tile<T, Rows, Groups>& tile,
                                             const typename Weights<T, Groups>::Shared& weights,
                                             const Sums& sums, int row_end, int first = 0) {
  T row_partials[Rows] = {};
  T column_sums[Groups];
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
    const auto own = load_run<8>(weights.columns[0].at + kWarp * group + 8 * quad_lane());
    T partials[8] = {};
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      const T row_weight = weights.rows[(tile.first_row & (kWarp - 1)) + 2 * h];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        row_partials[h] = fma(tile.at(group, h, i), own.at[i], row_partials[h]);
        partials[i] = fma(tile.at(group, h, i), row_weight, partials[i]);
      }
    }
    if (Mirrored) column_sums[group] = fold<8, 4>(partials);
  }
  T row_sum = fold<Rows, 1>(row_partials);
  if (Rows == 2) row_sum += __shfl_xor_sync(kAllLanes, row_sum, 2);

  if constexpr (Mirrored) {
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      sums.add(0, Index{tile.column(0) + quad()} + group * kWarp, column_sums[group]);
    }
  }
  // Sums of padding are harmless, but with few targets they would be most of the atomics.
  const int row = tile.row(quad_lane());
  if (quad_lane() < Rows && (Mirrored || row < row_end)) sums.add(0, row - first, row_sum);
}

template <class T>
__device__ __forceinline__ Sums from_column(const Sums& sums, int column) {
  return {sums.at<T>(column, 0), sums.stride};
}

}  // namespace pairsum::cuda
