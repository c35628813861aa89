// Stored float32 distances times many columns of weights, as three TF32 products on `wgmma`.
// TF32 runs at half the rate of float16, and that is the bound.
#include "cuda/kernels/common/wide_f32.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/pipeline.cuh"
#include "cuda/kernels/sm90/warpgroups.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kSteps = kTf32Steps;
using Stage = Tf32Stage;
using Stream = Pipeline<Stage, 4>;

/// `Half` serves a batch of at most 64 columns, with the same bits.
template <bool Half>
__global__ void __launch_bounds__(kFedThreads, 1)
    wide_f32(const __grid_constant__ WideLaunch<float> launch) {
  Stream& stream = open_shared<Stream>(8);
  constexpr int kSums = Half ? 32 : 64;
  unsigned turn = 0;

  const auto produce = [&] {
    for (WideOutput<float> output(launch); output.exists(); output.advance()) {
      const WideItem item = output.item();
      for (int offset = 0; offset < item.sources; offset += kWarp) {
        output.template fetch<Half, Half ? 4 * kSteps : 1>(stream, turn++, item, offset);
      }
    }
  };

  const auto consume = [&](int warp) {
    for (WideOutput<float> output(launch); output.exists(); output.advance()) {
      const WideItem item = output.item();
      float totals[kSums] = {};
      for (int offset = 0; offset < item.sources; offset += kWarp, ++turn) {
        const Stage& stage = stream.wait(turn);
        std::uint32_t a[2][kSteps][4];
        if (item.transposed) {
          split_entries<true>(a, stage, warp);
        } else {
          split_entries<false>(a, stage, warp);
        }
        const ptx::Operand b(&stage.weights);
        float sums[kSums];
        multiply_parts<kSteps, false>(sums, [&](int row_part, int column_part, int step, bool add) {
          ptx::wgmma_tf32(sums, a[row_part][step], b.step(column_part * kSteps + step), add);
        });
        stream.release(turn);
#pragma unroll
        for (int i = 0; i < kSums; ++i) totals[i] += sums[i];
      }
      output.template add_sums<2, kSums / 2>(
          item, 16 * warp + quad(), 2 * quad_lane(),
          [&](int h, int i) { return totals[i / 2 * 4 + 2 * h + i % 2]; });
    }
  };
  split_roles(produce, consume);
}

}  // namespace

WideProduct<float> wide_f32_product() {
  return {{wide_f32<false>, kFedThreads, sizeof(Stream)},
          {pack_tf32_weights, kWeightPackThreads},
          {wide_f32<true>, kFedThreads, sizeof(Stream)}};
}

}  // namespace pairsum::cuda
