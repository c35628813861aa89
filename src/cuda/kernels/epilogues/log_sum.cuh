// The epilogue for `LogSum`.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// This lane's 8 values of an array by source.
template <class T, int Rows, int Groups>
__device__ __forceinline__ Run<T, 8> of_columns(const void* array,
                                                const Tile<T, Rows, Groups>& tile, int group) {
  return load_constant_run<8>(static_cast<const T*>(array) + tile.column(group));
}

template <class T, int Rows, int Groups>
__device__ __forceinline__ T of_row(const void* array, const Tile<T, Rows, Groups>& tile, int h) {
  return __ldg(static_cast<const T*>(array) + tile.row(h));
}

template <class T, int Rows, int Groups>
class TileEpilogue<LogSum, T, Rows, Groups> {
 public:
  using Values = Tile<T, Rows, Groups>;

  __device__ __forceinline__ TileEpilogue(const LogSum& batch, const Values& tile, const Item&)
      : batch_(batch) {
    ptx::prefetch(static_cast<const T*>(batch.shifting.logs) + tile.first_column + lane() * Groups);
  }

  __device__ __forceinline__ void finish(Values& tile, const Launch<T>& launch, const Item& item) {
    const Formula<T>& formula = launch.formula;
    const ShiftedTerms<Math, T> terms{formula};
    if (formula.takes_root())
      apply_formula<Math>(Formula<T>{.profile = Profile::root}, tile.values);
    const int row = tile.row(quad_lane());
    const bool own = quad_lane() < Rows && row < item.row_end;
    if (batch_.largest != nullptr) {
      const T largest = over_row(
          tile, -INFINITY, [](T a, T b) { return fmax(a, b); },
          [&](T argument, T log, T) { return terms.exponent(argument, log); });
      if (own) atomic_max(batch_.largest + row, key_of(largest));
      return;
    }
    const T sum = over_row(
        tile, 0, [](T a, T b) { return a + b; },
        [&](T argument, T log, T shift) { return terms.term(argument, log, shift); });
    if (own && sum > 0) {
      batch_.sums.add(0, row, double{sum * of_row(batch_.shifting.factors, tile, quad_lane())});
    }
  }

 private:
  /// Joins the terms of each row. Lane h of a quad gets the result of row h.
  template <class Join, class Term>
  __device__ __forceinline__ T over_row(Values& tile, T identity, Join join, Term term) const {
    T results[Rows];
#pragma unroll
    for (T& result : results) result = identity;
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      const Run<T, 8> logs = of_columns(batch_.shifting.logs, tile, group);
#pragma unroll
      for (int h = 0; h < Rows; ++h) {
        const T shift = of_row(batch_.shifting.shifts, tile, h);
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          results[h] = join(results[h], term(tile.at(group, h, i), logs.at[i], shift));
        }
      }
    }
    T own = identity;
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      T result = join(results[h], __shfl_xor_sync(kAllLanes, results[h], 1));
      result = join(result, __shfl_xor_sync(kAllLanes, result, 2));
      if (h == quad_lane()) own = result;
    }
    return own;
  }

  const LogSum& batch_;
};

}  // namespace pairsum::cuda
