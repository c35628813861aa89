// The three float16 products of a warp's tile, 16 features at a time. high·high has sums of its
// own, which stay exact (common/split_f16.cuh), so only the small products feel the tensor cores'
// truncation.
#pragma once

#include "cuda/kernels/common/gram_f32.cuh"
#include "cuda/kernels/sm80/stages.cuh"

namespace pairsum::cuda {

using Slot = Run<__half, 8>;

/// One step of a warp's 32 rows: [part][16 rows][word].
using RowFragments = std::uint32_t[2][2][4];

template <int Groups>
struct SplitSums {
  using Sums = float[Groups][2][4][4];  ///< [32 columns][16 rows][8 columns][value]

  Sums large = {};
  Sums small = {};

  /// `high` and `low` are the columns' first slots in the step's first slab, and slabs lie `slab`
  /// apart.
  __device__ __forceinline__ void add_step(const RowFragments& rows, const Slot* high,
                                           const Slot* low, int slab) {
    const int own = lane() % 8 + lane() / 8 % 2 * slab + lane() / 16 * 8;
#pragma unroll
    for (int pair = 0; pair < 2 * Groups; ++pair) {
      std::uint32_t highs[4];
      std::uint32_t lows[4];
      ptx::load_matrices(highs, high + own + 16 * pair);
      ptx::load_matrices(lows, low + own + 16 * pair);
      // Products that share sums lie apart, so that none waits for another.
      const auto for_each = [&](Sums& sums, int part, const std::uint32_t* columns) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          ptx::mma_f16(sums[pair / 2][i % 2][pair % 2 * 2 + i / 2], rows[part][i % 2],
                       columns + i / 2 * 2);
        }
      };
      for_each(small, 1, highs);
      for_each(large, 0, highs);
      for_each(small, 0, lows);
    }
  }

  /// As `Tile::at`.
  __device__ __forceinline__ static float& at(Sums& sums, int group, int h, int i) {
    return sums[group][h / 2][i / 2][h % 2 * 2 + i % 2];
  }
};

}  // namespace pairsum::cuda
