// Stored float64 distances times many columns of weights, bound by the FP64 tensor cores.
#include "cuda/kernels/common/wide_f64.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/pipeline.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kWarps = 16;
using Stage = F64Stage;
using Stream = Pipeline<Stage, 3>;

template <bool Transposed>
__device__ __forceinline__ void add_stage(DmmaTile& product, const Stage& stage, int warp) {
  const auto a = stored_operand<Transposed>(stage, warp / 4);
#pragma unroll
  for (int step = 0; step < kF64Steps; step += 2) {
    product.add_two_steps(a, dmma_operand(stage.weights.steps, warp % 4), step);
  }
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    wide_f64(const __grid_constant__ WideLaunch<double> launch) {
  Stream& stream = open_shared<Stream>(kWarps);
  const int warp = warp_index();

  // The warps take turns to feed the pipeline, one turn ahead.
  WideOutput<double> coming(launch);
  int coming_offset = 0;
  int coming_sources = 0;
  const auto fetch = [&](unsigned turn) {
    if (!coming.exists()) return;
    if (coming_offset == 0) coming_sources = coming.item().sources;
    if (warp == turn % kWarps) coming.fetch<F64Weights>(stream, turn, coming.item(), coming_offset);
    coming_offset += kWarp;
    if (coming_offset < coming_sources) return;
    coming_offset = 0;
    coming.advance();
  };
  fetch(0);

  unsigned turn = 0;
  for (WideOutput<double> output(launch); output.exists(); output.advance()) {
    const WideItem item = output.item();
    DmmaTile product = {};
    for (int offset = 0; offset < item.sources; offset += kWarp, ++turn) {
      fetch(turn + 1);
      const Stage& stage = stream.wait(turn);
      if (item.transposed) {
        add_stage<true>(product, stage, warp);
      } else {
        add_stage<false>(product, stage, warp);
      }
      stream.release(turn);
    }
    add_product(output, item, product, warp);
  }
}

}  // namespace

WideProduct<double> wide_f64_product() {
  return f64_product({wide_f64, kWarps * kWarp, sizeof(Stream)});
}

}  // namespace pairsum::cuda
