// Float64 weights and entries for sixteen warps, which have 32 points × 32 columns each.
#pragma once

#include "cuda/kernels/common/dmma_tile.cuh"
#include "cuda/kernels/common/wide.cuh"

namespace pairsum::cuda {

inline constexpr int kF64Steps = kWarp / 4;

struct F64Weights {
  DmmaStep steps[kF64Steps];
};
using F64Stage = WideStage<double, F64Weights>;

inline constexpr int kF64PackThreads = 256;

static __global__ void pack_f64_weights(const WeightPacking<double> packing) {
  for (int i = threadIdx.x; i < kTile * kWarp; i += kF64PackThreads) {
    // A warp takes 8 columns × 4 sources, which are neighbours in the packed form.
    const int column = i / 256 * 8 + i / 4 % 8;
    const int source = i / 32 % 8 * 4 + i % 4;
    dmma_element(own_block<F64Weights>(packing).steps, column, source) =
        own_weight<kTile>(packing, column, source);
  }
}

static WideProduct<double> f64_product(const Entry<WideLaunch<double>>& entry) {
  return {entry, {pack_f64_weights, kF64PackThreads}, kTile, sizeof(F64Weights)};
}

/// The operand for one group of 32 of the stage's points.
template <bool Transposed>
__device__ __forceinline__ auto stored_operand(const F64Stage& stage, int group) {
  return [&stage, group](int step, int n) {
    // The shuffle repeats every 4 rows, which the compiler does not see.
    return Transposed ? stored_entry<true>(stage.blocks[group] + 4 * step * kWarp, 8 * n + quad(),
                                           quad_lane())
                      : stored_entry<false>(stage.blocks[group] + 8 * n * kWarp, quad(),
                                            4 * step + quad_lane());
  };
}

__device__ __forceinline__ void add_product(const WideOutput<double>& output, const WideItem& item,
                                            DmmaTile& product, int warp) {
  output.add_sums<4, 8>(item, warp / 4 * kWarp + quad(), warp % 4 * kWarp + 2 * quad_lane(),
                        [&](int h, int i) { return product.at(h, i); });
}

}  // namespace pairsum::cuda
