// Stored float32 distances times many columns of weights, as three TF32 products on `mma.sync`,
// which are the bound. Eight warps have 64 points × 32 columns each. The small products come first,
// and each stage's sums join the totals with rounding to nearest, because the tensor cores truncate
// as they add.
#include "cuda/kernels/common/wide_f32.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm80/stages.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 8 * kWarp;
using Stream = Stages<Tf32Stage, 2, kThreads>;

/// [16 points][8 columns][value]
using Totals = float[4][4][4];

template <bool Transposed>
__device__ __forceinline__ void add_stage(Totals& totals, const Tf32Stage& stage, int warp) {
  std::uint32_t b[2][4][2 * kTf32Steps];  // [part][8 columns][slab]
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    ptx::load_matrices(b[i / 8][i / 2 % 4] + i % 2 * 4,
                       stage.weights.parts[i / 8][i % 2 * 4 + lane() / 8]
                                          [warp % 4 * kWarp + i / 2 % 4 * 8 + lane() % 8]);
  }
#pragma unroll
  for (int m = 0; m < 4; ++m) {
    std::uint32_t a[2][kTf32Steps][4];
    split_entries<Transposed>(a, stage, warp / 4 * 4 + m);
    float sums[4][4] = {};
#pragma unroll
    for (int parts = 2; parts >= 0; --parts) {
#pragma unroll
      for (int i = 0; i < 4 * kTf32Steps; ++i) {
        ptx::mma_tf32(sums[i % 4], a[parts / 2][i / 4], b[parts % 2][i % 4] + i / 4 * 2);
      }
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) totals[m][i / 4][i % 4] += sums[i / 4][i % 4];
  }
}

__global__ void __launch_bounds__(kThreads, 1)
    mma_wide_f32(const __grid_constant__ WideLaunch<float> launch) {
  Stream& stream = Stream::open<0>();
  const int warp = warp_index();
  const auto fetch_first = [&](const WideOutput<float>& output, unsigned turn) {
    if (output.exists()) output.fetch(stream, turn, output.item(), 0);
  };
  fetch_first(WideOutput<float>(launch), 0);
  stream.commit();

  unsigned turn = 0;
  for (WideOutput<float> output(launch); output.exists(); output.advance()) {
    const WideItem item = output.item();
    Totals totals = {};
    for (int offset = 0; offset < item.sources; offset += kWarp, ++turn) {
      const Tf32Stage& stage = stream.wait(turn);
      if (offset + kWarp < item.sources) {
        output.fetch(stream, turn + 1, item, offset + kWarp);
      } else {
        WideOutput<float> next = output;
        next.advance();
        fetch_first(next, turn + 1);
      }
      stream.commit();
      if (item.transposed) {
        add_stage<true>(totals, stage, warp);
      } else {
        add_stage<false>(totals, stage, warp);
      }
    }
    output.add_sums<8, 8>(item, warp / 4 * 64 + quad(), warp % 4 * kWarp + 2 * quad_lane(),
                          [&](int h, int i) { return totals[h / 2][i / 2][h % 2 * 2 + i % 2]; });
  }
}

}  // namespace

WideProduct<float> mma_wide_f32_product() {
  return {{mma_wide_f32, kThreads, sizeof(Stream)}, {pack_tf32_weights, kWeightPackThreads}};
}

}  // namespace pairsum::cuda
