// What every kernel does with a warp's tile of sums: it applies the metric, and then credits the
// products with the weights to the exact accumulator, or stores D for a second matrix product.
// Nothing is carried from one tile to the next, so any split of the work gives the same integers.
#pragma once

#include "cuda/kernels/tile.cuh"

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

  template <int Rows>
  __device__ __forceinline__ Weights(const Tile<T, Rows, Groups>& tile, const Launch<T>& launch,
                                     const Item& item)
      : Weights(tile, launch.weights, item.credit != Credit::rows) {}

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

/// Adds Σ D·weight to column 0 of `sums`, for the tile's rows and, if `Mirrored`, its columns. It
/// has no branch until its end, so that its long chains of additions and shuffles overlap.
template <bool Mirrored, class T, int Rows, int Groups>
__device__ __forceinline__ void credit(Tile<T, Rows, Groups>& tile,
                                       const typename Weights<T, Groups>::Shared& weights,
                                       const Sums& sums, int row_end) {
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
  if (quad_lane() < Rows && (Mirrored || row < row_end)) sums.add(0, row, row_sum);
}

template <class T>
__device__ __forceinline__ Sums from_column(const Sums& sums, int column) {
  return {sums.at<T>(column, 0), sums.stride};
}

template <bool Mirrored, class T, int Rows, int Groups>
__device__ __forceinline__ void credit_columns(Tile<T, Rows, Groups>& tile,
                                               Weights<T, Groups> weights, const Launch<T>& launch,
                                               const Item& item) {
  auto& shared = weights.of_warp();
  const T* next = launch.weights;
  Sums sums = launch.sums;
#pragma unroll 1
  for (int left = launch.count; left > 0; --left, sums = from_column<T>(sums, 1)) {
    // Before the barriers in `share`, which keep the compiler from delaying these loads.
    const Weights<T, Groups> coming(tile, next += left > 1 ? launch.weight_stride : 0, Mirrored);
    weights.share(shared);
    weights = coming;
    credit<Mirrored>(tile, shared, sums, item.row_end);
  }
}

/// Sources come in the order of their labels, so a tile meets only a few.
template <class T, int Rows, int Groups>
__device__ __forceinline__ void credit_labels(Tile<T, Rows, Groups>& tile,
                                              const Weights<T, Groups>& weights,
                                              const Run<int, Groups, 4 * Groups>& labels,
                                              const Launch<T>& launch, const Item& item) {
  auto& shared = weights.of_warp();
  const int first = max(__shfl_sync(kAllLanes, labels.at[0], 0), launch.first_label);
  const int last = min(__shfl_sync(kAllLanes, labels.at[Groups - 1], kWarp - 1),
                       launch.first_label + launch.count - 1);
#pragma unroll 1
  for (int label = first; label <= last; ++label) {
    Weights<T, Groups> own = weights;
#pragma unroll
    for (int i = 0; i < Groups; ++i)
      own.columns.at[i] = labels.at[i] == label ? own.columns.at[i] : 0;
    own.share(shared);
    credit<false>(tile, shared, from_column<T>(launch.sums, label - launch.first_label),
                  item.row_end);
  }
}

template <class T, int Rows, int Groups>
__device__ __forceinline__ void store(Tile<T, Rows, Groups>& tile, const Launch<T>& launch,
                                      const Item& item) {
  const int row = ptx::opaque(tile.first_row) - item.row;
  T* blocks = launch.store + item.scratch + Index{row / kWarp} * kWarp * item.pitch +
              Index{tile.first_column - item.column} * kWarp;
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
#pragma unroll
      for (int i = 0; i < 8; i += 4) {
        const int offset = block_offset<T>((row + 2 * h) & (kWarp - 1), 8 * quad_lane() + i);
        *reinterpret_cast<Run<T, 4>*>(blocks + group * kBlockValues + offset) = {
            tile.at(group, h, i), tile.at(group, h, i + 1), tile.at(group, h, i + 2),
            tile.at(group, h, i + 3)};
      }
    }
  }
}

/// A panel on the diagonal is computed whole, and so credits only its rows.
template <class T, int Rows, int Groups>
__device__ __forceinline__ bool is_mirrored(const Tile<T, Rows, Groups>& tile, const Item& item) {
  const bool beyond = tile.first_column > (tile.first_row | (kTile - 1));
  // The vote tells the compiler that the lanes agree.
  return __any_sync(kAllLanes,
                    item.credit == Credit::both || (item.credit == Credit::diagonal && beyond));
}

/// `finish` for a mirrored tile of `one_euclidean_column`. Float32 roots have a unit of their own,
/// and without branches they overlap with the sums.
template <class T, int Rows, int Groups>
__device__ __forceinline__ void finish_euclidean(Tile<T, Rows, Groups>& tile,
                                                 const Weights<T, Groups>& weights,
                                                 const Launch<T>& launch, const Item& item) {
  auto& shared = weights.of_warp();
  weights.share(shared);
  apply_formula<Math>(Formula<T>{.root = true}, tile.values);
  credit<true>(tile, shared, launch.sums, item.row_end);
}

/// `weights` is the first column.
template <class T, int Rows, int Groups>
__device__ __forceinline__ void finish(Tile<T, Rows, Groups>& tile, Weights<T, Groups> weights,
                                       const Launch<T>& launch, const Item& item) {
  const bool mirrored = is_mirrored(tile, item);
  if (sizeof(T) == 4 && mirrored && launch.one_euclidean_column) {
    return finish_euclidean(tile, weights, launch, item);
  }

  using Labels = Run<int, Groups, 4 * Groups>;
  const Labels labels =
      launch.labels == nullptr
          ? Labels{}
          : reinterpret_cast<const Labels*>(launch.labels + tile.first_column)[lane()];
  apply_formula<Math>(launch.formula, tile.values);
  if (launch.store != nullptr) return store(tile, launch, item);
  if (launch.labels != nullptr) return credit_labels(tile, weights, labels, launch, item);
  if (mirrored) return credit_columns<true>(tile, weights, launch, item);
  credit_columns<false>(tile, weights, launch, item);
}

}  // namespace pairsum::cuda
