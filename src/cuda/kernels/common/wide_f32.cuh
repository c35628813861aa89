// Float32 weights and stored entries for three TF32 products. D is split in registers, which lets
// one stored copy serve both its rows and its columns.
#pragma once

#include "cuda/kernels/common/tf32.cuh"
#include "cuda/kernels/common/wide.cuh"

namespace pairsum::cuda {

inline constexpr int kTf32Steps = kWarp / 8;

struct Tf32Weights {
  float parts[2][2 * kTf32Steps][kTile][4];
};
using Tf32Stage = WideStage<float, Tf32Weights>;

static __global__ void pack_tf32_weights(const WeightPacking<float> packing) {
  pack_weight_block<Tf32Weights>(
      packing, [](Tf32Weights& packed, int column, int source, float weight) {
        const float high = round_to_tf32(weight);
        packed.parts[0][source / 4][column][source % 4] = high;
        packed.parts[1][source / 4][column][source % 4] = round_to_tf32(weight - high);
      });
}

/// The operand for the stage's points from 16·`points` on, as a high part (0) and a low part (1).
template <bool Transposed>
__device__ __forceinline__ void split_entries(std::uint32_t (&a)[2][kTf32Steps][4],
                                              const Tf32Stage& stage, int points) {
#pragma unroll
  for (int i = 0; i < 4 * kTf32Steps; ++i) {
    const float entry = stored_entry<Transposed>(
        stage.blocks[points / 2], points % 2 * 16 + i % 2 * 8 + quad(), i / 2 * 4 + quad_lane());
    split_tf32(entry, a[0][i / 4][i % 4], a[1][i / 4][i % 4]);
  }
}

}  // namespace pairsum::cuda
