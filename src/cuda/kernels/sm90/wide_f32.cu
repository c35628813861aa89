// Stored float32 distances times many columns of weights, as three TF32 products on `wgmma`.
//
// TF32 runs at half the rate of float16, and that is the bound. It is worth it: TF32 has float32's
// range, so a small weight or distance beside a large one keeps its precision. D is split in
// registers, which lets one stored copy serve both its rows and its columns.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/warpgroups.cuh"
#include "cuda/kernels/sm90/wide.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kSteps = kWarp / 8;
enum Part { kHigh, kLow };

struct Weights {
  float parts[2][2 * kSteps][kTile][4];
};
using Stage = WideStage<float, Weights>;
using Stream = Pipeline<Stage, 4>;

__device__ __forceinline__ float round_to_tf32(float x) {
  return __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffU);
}

__global__ void pack(const WeightPacking<float> packing) {
  pack_weight_block<Weights>(packing, [](Weights& packed, int column, int source, float weight) {
    const float high = round_to_tf32(weight);
    packed.parts[kHigh][source / 4][column][source % 4] = high;
    packed.parts[kLow][source / 4][column][source % 4] = round_to_tf32(weight - high);
  });
}

template <bool Transposed>
__device__ __forceinline__ void split_distances(std::uint32_t (&a)[2][kSteps][4],
                                                const Stage& stage, int warp) {
#pragma unroll
  for (int i = 0; i < 4 * kSteps; ++i) {
    const float entry = stored_entry<Transposed>(
        stage.blocks[warp / 2], warp % 2 * 16 + i % 2 * 8 + quad(), i / 2 * 4 + quad_lane());
    const float high = round_to_tf32(entry);
    a[kHigh][i / 4][i % 4] = __float_as_uint(high);
    a[kLow][i / 4][i % 4] = __float_as_uint(entry - high);
  }
}

__global__ void __launch_bounds__(kFedThreads, 1)
    wide_f32(const __grid_constant__ WideLaunch<float> launch) {
  Stream& stream = open_shared<Stream>(8);
  unsigned turn = 0;

  const auto produce = [&] {
    for (WideOutput<float> output(launch); output.exists(); output.advance()) {
      const WideItem item = output.item();
      for (int offset = 0; offset < item.sources; offset += kWarp) {
        output.fetch(stream, turn++, item, offset);
      }
    }
  };

  const auto consume = [&](int warp) {
    for (WideOutput<float> output(launch); output.exists(); output.advance()) {
      const WideItem item = output.item();
      float totals[64] = {};
      for (int offset = 0; offset < item.sources; offset += kWarp, ++turn) {
        const Stage& stage = stream.wait(turn);
        std::uint32_t a[2][kSteps][4];
        if (item.transposed) {
          split_distances<true>(a, stage, warp);
        } else {
          split_distances<false>(a, stage, warp);
        }
        const ptx::Operand b(&stage.weights);
        float sums[64];
        multiply_parts<kSteps, false>(sums, [&](int row_part, int column_part, int step, bool add) {
          ptx::wgmma_tf32(sums, a[row_part][step], b.step(column_part * kSteps + step), add);
        });
        stream.release(turn);
#pragma unroll
        for (int i = 0; i < 64; ++i) totals[i] += sums[i];
      }
      output.add_sums<2, 32>(item, 16 * warp + quad(), 2 * quad_lane(),
                             [&](int h, int i) { return totals[i / 2 * 4 + 2 * h + i % 2]; });
    }
  };
  split_roles(produce, consume);
}

}  // namespace

WideProduct<float> wide_f32_product() {
  return {{wide_f32, kFedThreads, sizeof(Stream)}, {pack, kWeightPackThreads}};
}

}  // namespace pairsum::cuda
