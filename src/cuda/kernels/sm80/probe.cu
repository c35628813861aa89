// Checks on the GPU at hand what the error bounds assume of its tensor cores. NVIDIA does not
// specify how they round, and generations differ in how many products they add at once and in the
// bits that they keep. The bounds need only the properties of `TensorFault`.
#include <cuda_fp16.h>

#include "cuda/kernels/common/tile.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kTrials = 8;

/// A whole number of at most `bits` bits, with either sign.
__device__ float whole(int trial, int line, int feature, int bits) {
  const std::uint64_t word = scramble(1 + (trial * 64 + line) * 16 + feature);
  const auto size = static_cast<float>(word >> (64 - bits));
  return trial % 2 == 1 && (word & 1) != 0 ? -size : size;
}

/// The error of c + Σ a·b over one float16 instruction, in this lane's first result.
template <class A, class B>
__device__ double f16_error(A a, B b, float c) {
  const auto pair = [](auto value, int line, int slab) {
    const __half2 both = __floats2half2_rn(value(line, 8 * slab + 2 * quad_lane()),
                                           value(line, 8 * slab + 2 * quad_lane() + 1));
    return reinterpret_cast<const std::uint32_t&>(both);
  };
  const std::uint32_t rows[4] = {pair(a, quad(), 0), 0, pair(a, quad(), 1), 0};
  const std::uint32_t columns[2] = {pair(b, quad(), 0), pair(b, quad(), 1)};
  float sums[4] = {c};
  ptx::mma_f16(sums, rows, columns);
  double exact = c;
  for (int k = 0; k < 16; ++k) exact += double{a(quad(), k)} * b(2 * quad_lane(), k);
  return fabs(sums[0] - exact);
}

/// One warp for each trial.
__global__ void __launch_bounds__(kWarp) probe(unsigned* faults) {
  const int trial = blockIdx.x;
  const auto report = [&](bool sound, TensorFault fault) {
    if (!sound) atomicOr(faults, fault);
  };
  // One large product, and many of a few units that a narrow adder would drop.
  const auto a = [=](int line, int k) { return whole(trial, line, k, k == trial ? 11 : 2); };
  const auto b = [=](int line, int k) { return whole(trial, 32 + line, k, k == trial ? 11 : 1); };
  const float c = whole(trial, 16, lane() % 16, 23) + (trial % 2 == 0 ? 0x1p21F : 0);
  report(f16_error(a, b, c) == 0, kInexactSums);
  report(f16_error(a, b, whole(trial, 17, lane() % 16, 20) * 0x1p-12F) <= 1, kCoarseSums);
  const auto tiny = [=](int line, int k) { return whole(trial, line, k, 9) * 0x1p-24F; };
  const auto plain = [=](int line, int k) { return whole(trial, 32 + line, k, 9); };
  report(f16_error(tiny, plain, 0) == 0, kFlushedSubnormals);

  const auto word = [](float value) { return __float_as_uint(value); };
  const std::uint32_t rows[4] = {word(a(quad(), quad_lane())), 0, word(a(quad(), 4 + quad_lane())),
                                 0};
  const std::uint32_t columns[2] = {word(b(quad(), quad_lane())), word(b(quad(), 4 + quad_lane()))};
  float sums[4] = {c};
  ptx::mma_tf32(sums, rows, columns);
  double exact = c;
  for (int k = 0; k < 8; ++k) exact += double{a(quad(), k)} * b(2 * quad_lane(), k);
  report(sums[0] == exact, kInexactSums);

  // Whole numbers below 2⁵³, which only a full float64 product and sum can keep.
  const auto wide = [=](int line, int k) { return 2.0 * whole(trial, line, k, 24) + 1; };
  double product[2] = {1};
  ptx::mma_f64(product, wide(quad(), quad_lane()), wide(32 + quad(), quad_lane()));
  exact = 1;
  for (int k = 0; k < 4; ++k) exact += wide(quad(), k) * wide(32 + 2 * quad_lane(), k);
  report(product[0] == exact, kInexactFloat64);
}

}  // namespace

Probe tensor_probe() { return {{probe, kWarp}, kTrials}; }

}  // namespace pairsum::cuda
