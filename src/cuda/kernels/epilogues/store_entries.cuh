// The epilogue for `StoreEntries`.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

template <class T, int Rows, int Groups>
class TileEpilogue<StoreEntries, T, Rows, Groups> {
 public:
  using Values = Tile<T, Rows, Groups>;

  __device__ __forceinline__ TileEpilogue(const StoreEntries& patch, const Values&, const Item&)
      : patch_(patch) {}

  __device__ __forceinline__ void finish(Values& tile, const Launch<T>& launch, const Item& item) {
    apply_formula<Math>(launch.formula, tile.values);
    const int row = ptx::opaque(tile.first_row) - item.row;
    const Index first = item.scratch + Index{row / kWarp} * kWarp * item.pitch +
                        Index{tile.first_column - item.column} * kWarp;
    T* blocks = static_cast<T*>(patch_.store) + first;
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
#pragma unroll
      for (int h = 0; h < Rows; ++h) {
#pragma unroll
        for (int i = 0; i < 8; i += kRun) {
          Run<T, kRun> run;
#pragma unroll
          for (int k = 0; k < kRun; ++k) run.at[k] = tile.at(group, h, i + k);
          const int offset = block_offset<T>((row + 2 * h) & (kWarp - 1), 8 * quad_lane() + i);
          *reinterpret_cast<Run<T, kRun>*>(blocks + group * kBlockValues + offset) = run;
        }
      }
    }
    if constexpr (sizeof(T) == 4) store_range(tile, patch_.ranges + first / kBlockValues, row);
  }

 private:
  static constexpr int kRun = 16 / sizeof(T);

  __device__ __forceinline__ static void store_range(const Values& tile, BlockRange* ranges,
                                                     int row) {
    const BlockRange::Half range{warp_min(least_rank(tile.values)),
                                 warp_max(most_rank<Values::kValues>(tile.values))};
    // Two warps share a block if they have 16 rows each, which alternate in fours.
    const int half = Rows == 2 ? row / 4 % 2 : lane() / Groups;
    if (lane() < Groups * Rows / 2) ranges[lane() % Groups].halves[half] = range;
  }

  const StoreEntries& patch_;
};

}  // namespace pairsum::cuda
