// Stored float32 distances times many columns of weights, as three products on `mma.sync`, which
// are the bound. Eight warps have 32 points × 64 columns each. The small products come first, and
// each stage's sums join the totals with rounding to nearest, because the tensor cores truncate as
// they add.
#include "cuda/kernels/common/wide_f32.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm80/stages.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 8 * kWarp;
using Stage = F32Stage<kTile>;
using Stream = Stages<Stage, 2, kThreads>;
using Work = F32Work<kTile>;

/// [16 columns][16 points][8 columns][value]
using Totals = float[4][2][2][4];

/// The products of `Count` times 16 points and 16 columns of weights.
template <int Count, int Steps, class Form>
__device__ __forceinline__ void multiply(float (&sums)[Count][2][4],
                                         const std::uint32_t (&a)[Count][2][Steps][4],
                                         const Form& weights, int sixteen) {
  std::uint32_t b[2][Steps][4];  // [part][step][8 columns and slab]
#pragma unroll
  for (int i = 0; i < 2 * Steps; ++i) {
    ptx::load_matrices(b[i / Steps][i % Steps],
                       &weights.parts[i / Steps][i % Steps * 2 + lane() / 8 % 2]
                                     [16 * sixteen + lane() / 16 * 8 + lane() % 8]);
  }
#pragma unroll
  for (int parts = 2; parts >= 0; --parts) {
#pragma unroll
    for (int i = 0; i < 2 * Steps * Count; ++i) {
      const int m = i % Count;
      const int eight = i / Count % 2;
      const int step = i / Count / 2;
      (Form::kIsF16 ? ptx::mma_f16 : ptx::mma_tf32)(sums[m][eight], a[m][parts / 2][step],
                                                    b[parts % 2][step] + 2 * eight);
    }
  }
}

template <class Form, bool Transposed>
__device__ __forceinline__ void add_stage(Totals& totals, const Stage& stage, const Work& work,
                                          int warp) {
  constexpr int kSteps = Form::kSteps;
  const auto& weights = reinterpret_cast<const Form&>(stage.weights);
  // TF32 parts take twice the registers, so they go 16 points at a time.
  constexpr int kCount = Form::kIsF16 ? 2 : 1;
#pragma unroll 1
  for (int first = 0; first < 2; first += kCount) {
    std::uint32_t a[kCount][2][kSteps][4];
#pragma unroll
    for (int m = 0; m < kCount; ++m)
      work.split<Form, Transposed>(a[m], stage, warp / 2 * 2 + first + m);
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      // Or the compiler loads all the weights first, and runs out of registers.
      if (n == 2) __syncwarp();
      const int sixteen = warp % 2 * 4 + n;
      float sums[kCount][2][4] = {};
      multiply(sums, a, weights, sixteen);
      const Run<float, 4> units = weights.own_units(sixteen);
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        float& total = totals[n][i / 8][i / 4 % 2][i % 4];
        const float sum = sums[i / 8 % kCount][i / 4 % 2][i % 4];
        if (kCount == 2 || first == i / 8)
          total = fmaf(sum, units.at[i / 4 % 2 * 2 + i % 2], total);
      }
    }
  }
}

__global__ void __launch_bounds__(kThreads, 1)
    mma_wide_f32(const __grid_constant__ WideLaunch<float> launch) {
  Stream& stream = Stream::open<0>();
  const int warp = warp_index();
  unsigned turn = 0;
  for (WideOutput<float> output(launch); output.exists(); output.advance()) {
    const Work work(launch, output.item());
    Totals totals = {};
    work.with_layout([&]<class Form>(std::type_identity<Form>, auto transposed) {
      work.fetch<Form>(output, stream, turn, 0);
      stream.commit();
      for (int done = kWarp; done <= work.item.sources; done += kWarp, ++turn) {
        const Stage& stage = stream.wait(turn);
        if (done < work.item.sources) work.fetch<Form>(output, stream, turn + 1, done);
        stream.commit();
        add_stage<Form, transposed()>(totals, stage, work, warp);
      }
    });
    output.add_sums<4, 16>(
        work.item, warp / 2 * kWarp + quad(), warp % 2 * 64 + 2 * quad_lane(), [&](int h, int i) {
          return totals[i / 4][h / 2][i / 2 % 2][h % 2 * 2 + i % 2] * work.unit();
        });
  }
}

}  // namespace

WideProduct<float> mma_wide_f32_product() {
  return f32_product<kTile>({mma_wide_f32, kThreads, sizeof(Stream)});
}

}  // namespace pairsum::cuda
