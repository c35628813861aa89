// What the kernels built on `wgmma` share.
#pragma once

#include "cuda/kernels/common/tile.cuh"
#include "cuda/ptx/wgmma.cuh"

namespace pairsum::cuda {

inline constexpr int kWarpgroup = 4 * kWarp;
inline constexpr int kWarpgroupRows = 64;

/// The product of two operands that are split into a high part (0) and a low part (1), with low·low
/// only if `Whole`. The small products come first, because the tensor cores truncate as they add.
/// `multiply(row_part, column_part, step, add)` issues one instruction.
template <int Steps, bool Whole, int Count, class Multiply>
__device__ __forceinline__ void multiply_parts(float (&dots)[Count], Multiply multiply) {
  constexpr int kFirst = Whole ? 3 : 2;
  ptx::wgmma_begin();
#pragma unroll
  for (int parts = kFirst; parts >= 0; --parts) {
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      multiply(parts / 2, parts % 2, step, parts < kFirst || step > 0);
    }
  }
  ptx::wgmma_finish(dots);
}

constexpr int fed_threads(int warpgroups) { return (warpgroups + 1) * kWarpgroup; }
inline constexpr int kFedThreads = fed_threads(2);

/// A thread block of two or three warpgroups that multiply, 64 rows each, and one warp that feeds
/// them. Two suit long sums: each stage's product is added to a second set of registers, with
/// rounding to nearest, while the other warpgroup has the tensor cores.
/// `consume` gets the warp's index among those that multiply.
template <int Warpgroups = 2, class Produce, class Consume>
__device__ __forceinline__ void split_roles(Produce produce, Consume consume) {
  const int warp = warp_index();
  if (warp < 4 * Warpgroups) {
    ptx::claim_registers<Warpgroups == 2 ? 232 : 160>();
    consume(warp);
  } else {
    ptx::release_registers<Warpgroups == 2 ? 40 : 32>();
    if (warp == 4 * Warpgroups) produce();
  }
}

}  // namespace pairsum::cuda
