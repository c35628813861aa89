// Stored float64 distances times many columns of weights on `mma.sync`, bound by the FP64 tensor
// cores. Only one stage fits the smallest shared memory, but its copy takes a small part of its
// products' time.
#include "cuda/kernels/common/wide_f64.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm80/stages.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 16 * kWarp;
using Stream = Stages<F64Stage, 1, kThreads>;

template <bool Transposed>
__device__ __forceinline__ void add_stage(DmmaTile& product, const F64Stage& stage, int warp) {
#pragma unroll
  for (int step = 0; step < kF64Steps; ++step) {
    product.add_step_by_eights(stored_operand<Transposed>(stage, warp / 4),
                               dmma_operand(stage.weights.steps, warp % 4), step);
  }
}

__global__ void __launch_bounds__(kThreads, 1)
    mma_wide_f64(const __grid_constant__ WideLaunch<double> launch) {
  Stream& stream = Stream::open<0>();
  const int warp = warp_index();
  for (WideOutput<double> output(launch); output.exists(); output.advance()) {
    const WideItem item = output.item();
    DmmaTile product = {};
    for (int offset = 0; offset < item.sources; offset += kWarp) {
      __syncthreads();
      output.fetch<F64Weights>(stream, 0, item, offset);
      stream.commit();
      if (item.transposed) {
        add_stage<true>(product, stream.wait(0), warp);
      } else {
        add_stage<false>(product, stream.wait(0), warp);
      }
    }
    add_product(output, item, product, warp);
  }
}

}  // namespace

WideProduct<double> mma_wide_f64_product() {
  return f64_product({mma_wide_f64, kThreads, sizeof(Stream)});
}

}  // namespace pairsum::cuda
