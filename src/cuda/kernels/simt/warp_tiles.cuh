// The shape of the kernels that have no copy pipeline: 8 warps, each with a 32 × 32 tile.
#pragma once

#include "cuda/kernels/epilogues/epilogues.cuh"

namespace pairsum::cuda {

inline constexpr int kPlainRows = 2 * kWarp;
inline constexpr int kPlainThreads = 8 * kWarp;

/// Calls `compute(tile, item)` and then the epilogue for each of this warp's tiles. Only a search's
/// items may have more than `kPlainRows`.
template <class T, class Reduction, class Compute>
__device__ __forceinline__ void for_each_warp_tile(const Launch<T>& launch,
                                                   const Reduction& reduction, Compute compute) {
  const Item item = launch.items[blockIdx.x];
  const int warp = warp_index();
  for (int row = item.row + warp / 4 * kWarp; row < item.row_end; row += kPlainRows) {
    for (int column = item.column + warp % 4 * kWarp; column < item.column_end; column += kTile) {
      Tile<T, 4, 1> tile(row + first_row_of_lane(), column);
      auto epilogue = begin_epilogue(reduction, tile, item);
      compute(tile, item);
      epilogue.finish(tile, launch, item);
    }
    if (!std::is_same_v<Reduction, CollectNear>) return;
  }
}

}  // namespace pairsum::cuda
