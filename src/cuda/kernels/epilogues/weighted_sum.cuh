// The epilogue for `WeightedSum`.
#pragma once

#include "cuda/kernels/epilogues/weighting.cuh"

namespace pairsum::cuda {

/// A panel on the diagonal is computed whole, and so adds only to its rows.
template <class T, int Rows, int Groups>
__device__ __forceinline__ bool is_mirrored(const Tile<T, Rows, Groups>& tile, const Item& item) {
  const bool beyond = tile.first_column > (tile.first_row | (kTile - 1));
  // The vote tells the compiler that the lanes agree.
  return __any_sync(kAllLanes,
                    item.mirror == Mirror::all || (item.mirror == Mirror::diagonal && beyond));
}

template <class T, int Rows, int Groups>
class TileEpilogue<WeightedSum, T, Rows, Groups> {
 public:
  using Values = Tile<T, Rows, Groups>;

  __device__ __forceinline__ TileEpilogue(const WeightedSum& batch, const Values& tile,
                                          const Item& item)
      : batch_(batch), weights_(tile, first_weights(), item.mirror != Mirror::none) {}

  /// `finish` for a mirrored tile of `one_euclidean_column`. Float32 roots have a unit of their
  /// own, and without branches they overlap with the sums. The squares may be in other units, if a
  /// factor for the weights makes up for it.
  template <class... Factor>
  __device__ __forceinline__ void finish_euclidean(Values& tile, const Item& item,
                                                   Factor... factor) {
    (weights_.scale(factor), ...);
    auto& shared = weights_.of_warp();
    weights_.share(shared);
    apply_formula<Math>(Formula<T>{.profile = Profile::root}, tile.values);
    add_weighted<true>(tile, shared, batch_.sums, item.row_end);
  }

  __device__ __forceinline__ void finish(Values& tile, const Launch<T>& launch, const Item& item) {
    const bool mirrored = is_mirrored(tile, item);
    if (sizeof(T) == 4 && mirrored && launch.one_euclidean_column)
      return finish_euclidean(tile, item);
    apply_formula<Math>(launch.formula, tile.values);
    if (mirrored) return add_columns<true>(tile, item);
    add_columns<false>(tile, item);
  }

 private:
  [[nodiscard]] __device__ __forceinline__ const T* first_weights() const {
    return static_cast<const T*>(batch_.weights);
  }

  template <bool Mirrored>
  __device__ __forceinline__ void add_columns(Values& tile, const Item& item) {
    auto& shared = weights_.of_warp();
    const T* next = first_weights();
    Sums sums = batch_.sums;
#pragma unroll 1
    for (int left = static_cast<int>(batch_.count); left > 0;
         --left, sums = from_column<T>(sums, 1)) {
      // Before the barriers in `share`, which keep the compiler from delaying these loads.
      const Weights<T, Groups> coming(tile, next += left > 1 ? batch_.weight_stride : 0, Mirrored);
      weights_.share(shared);
      weights_ = coming;
      add_weighted<Mirrored>(tile, shared, sums, item.row_end);
    }
  }

  const WeightedSum& batch_;
  Weights<T, Groups> weights_;  ///< The first column.
};

}  // namespace pairsum::cuda
