// What every kernel does with a warp's tile of sums: it applies the metric, and then credits the
// products with the weights to the exact accumulator, or stores D for a second matrix product.
// Nothing is carried from one tile to the next, so any split of the work gives the same integers.
#pragma once

#include "cuda/kernels/tile.cuh"

namespace pairsum::cuda {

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

/// sums[column][row] += Σ D·weight, where `weights_of(group)` gives this lane's 8 weights.
template <class T, int Rows, int Groups, class Weights>
__device__ __forceinline__ void credit_rows(Tile<T, Rows, Groups>& tile, const Sums& sums,
                                            int column, int row_end, Weights weights_of) {
  T partials[Rows] = {};
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
    const Run<T, 8> weights = weights_of(group);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
#pragma unroll
      for (int h = 0; h < Rows; ++h)
        partials[h] = fma(tile.at(group, h, i), weights.at[i], partials[h]);
    }
  }
  T partial = fold<Rows, 1>(partials);
  if (Rows == 2) partial += __shfl_xor_sync(kAllLanes, partial, 2);
  const int row = tile.row(quad_lane());
  if (quad_lane() < Rows && row < row_end) sums.add(column, row, partial);
}

template <class T, int Rows, int Groups>
__device__ __forceinline__ void credit_columns(Tile<T, Rows, Groups>& tile, const Sums& sums,
                                               int column, const T (&row_weights)[Rows]) {
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
    T partials[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      partials[i] = tile.at(group, 0, i) * row_weights[0];
#pragma unroll
      for (int h = 1; h < Rows; ++h)
        partials[i] = fma(tile.at(group, h, i), row_weights[h], partials[i]);
    }
    sums.add(column, Index{tile.column(0) + quad()} + group * kWarp, fold<8, 4>(partials));
  }
}

/// Sources come in the order of their labels, so a tile meets only a few.
template <class T, int Rows, int Groups>
__device__ __forceinline__ void credit_labels(Tile<T, Rows, Groups>& tile, const Launch<T>& launch,
                                              const Item& item) {
  const std::int32_t* labels = launch.labels + tile.first_column;
  const int first = max(__ldg(labels), launch.first_label);
  const int last = min(__ldg(labels + Groups * kWarp - 1), launch.first_label + launch.count - 1);
#pragma unroll 1
  for (int label = first; label <= last; ++label) {
    // Plain loads, so that they are not hoisted into 64 registers.
    credit_rows(tile, launch.sums, label - launch.first_label, item.row_end, [&](int group) {
      const auto own = load_run<8>(launch.labels + tile.column(0) + group * kWarp);
      auto weights = load_run<8>(launch.weights + tile.column(0) + group * kWarp);
#pragma unroll
      for (int i = 0; i < 8; ++i) weights.at[i] = own.at[i] == label ? weights.at[i] : 0;
      return weights;
    });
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

/// Asks for the weights that `finish` will read for `Columns` sources from `first_column` on.
template <int Columns, class T>
__device__ __forceinline__ void prefetch_weights(const Launch<T>& launch, int first_column,
                                                 int column = 0) {
  constexpr int kPerSector = 32 / sizeof(T);
  ptx::prefetch(launch.weights + column * launch.weight_stride + first_column +
                lane() * kPerSector % Columns);
}

template <class T, int Rows, int Groups>
__device__ __forceinline__ void finish(Tile<T, Rows, Groups>& tile, const Launch<T>& launch,
                                       const Item& item) {
  apply_formula<Math>(launch.formula, tile.values);
  if (launch.store != nullptr) return store(tile, launch, item);
  if (launch.labels != nullptr) return credit_labels(tile, launch, item);

  // A panel on the diagonal is computed whole, and so credits only its rows.
  // The vote tells the compiler that the lanes agree.
  const bool mirrored = __any_sync(
      kAllLanes,
      item.credit == Credit::both ||
          (item.credit == Credit::diagonal && tile.first_column > (tile.first_row | (kTile - 1))));
  const T* weights = launch.weights;
#pragma unroll 1
  for (int column = 0; column < launch.count; ++column, weights += launch.weight_stride) {
    if (column + 1 < launch.count) {
      prefetch_weights<Groups * kWarp>(launch, tile.first_column, column + 1);
    }
    T row_weights[Rows];
#pragma unroll
    for (int h = 0; h < Rows; ++h) row_weights[h] = mirrored ? __ldg(weights + tile.row(h)) : 0;
    credit_rows(tile, launch.sums, column, item.row_end, [&](int group) {
      return load_constant_run<8>(weights + tile.column(0) + group * kWarp);
    });
    if (mirrored) credit_columns(tile, launch.sums, column, row_weights);
  }
}

}  // namespace pairsum::cuda
