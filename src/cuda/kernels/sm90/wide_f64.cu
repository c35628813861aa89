// Stored float64 distances times many columns of weights, bound by the FP64 tensor cores.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/dmma_tile.cuh"
#include "cuda/kernels/sm90/wide.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kSteps = kWarp / 4;

struct Weights {
  DmmaStep steps[kSteps];
};
using Stage = WideStage<double, Weights>;
using Stream = Pipeline<Stage, 3>;

__global__ void pack(const WeightPacking<double> packing) {
  pack_weight_block<Weights>(packing, [](Weights& packed, int column, int source, double weight) {
    dmma_element(packed.steps, column, source) = weight;
  });
}

template <bool Transposed>
__device__ __forceinline__ void add_stage(DmmaTile& product, const Stage& stage, int warp) {
  const auto a = [&](int step, int n) {
    return stored_entry<Transposed>(stage.blocks[warp / 4], 8 * n + quad(), 4 * step + quad_lane());
  };
#pragma unroll
  for (int step = 0; step < kSteps; step += 2) {
    product.add_two_steps(a, dmma_operand(stage.weights.steps, warp % 4), step);
  }
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    wide_f64(const __grid_constant__ WideLaunch<double> launch) {
  Stream& stream = open_shared<Stream>(kWarps);
  const int warp = warp_index();

  // Warp 0 also feeds the pipeline, one turn ahead.
  WideOutput<double> coming(launch);
  int coming_offset = 0;
  const auto fetch = [&](unsigned turn) {
    if (warp != 0 || !coming.exists()) return;
    const WideItem item = coming.item();
    coming.fetch(stream, turn, item, coming_offset);
    coming_offset += kWarp;
    if (coming_offset < item.sources) return;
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
    output.add_sums<4, 8>(item, warp / 4 * kWarp + quad(), warp % 4 * kWarp + 2 * quad_lane(),
                          [&](int h, int i) { return product.at(h, i); });
  }
}

}  // namespace

WideProduct<double> wide_f64_product() {
  return {{wide_f64, kWarps * kWarp, sizeof(Stream)}, {pack, kWeightPackThreads}};
}

}  // namespace pairsum::cuda
