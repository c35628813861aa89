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

static __global__ void pack_f64_weights(const WeightPacking<double> packing) {
  pack_weight_block<F64Weights>(packing,
                                [](F64Weights& packed, int column, int source, double weight) {
                                  dmma_element(packed.steps, column, source) = weight;
                                });
}

/// The operand for one group of 32 of the stage's points.
template <bool Transposed>
__device__ __forceinline__ auto stored_operand(const F64Stage& stage, int group) {
  return [&stage, group](int step, int n) {
    return stored_entry<Transposed>(stage.blocks[group], 8 * n + quad(), 4 * step + quad_lane());
  };
}

__device__ __forceinline__ void add_product(const WideOutput<double>& output, const WideItem& item,
                                            DmmaTile& product, int warp) {
  output.add_sums<4, 8>(item, warp / 4 * kWarp + quad(), warp % 4 * kWarp + 2 * quad_lane(),
                        [&](int h, int i) { return product.at(h, i); });
}

}  // namespace pairsum::cuda
