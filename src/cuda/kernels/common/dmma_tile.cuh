// A warp's 32 × 32 matrix product in float64. A step is 4 features. For operands a and b,
// `a(step, n)` is this lane's value: slot 8·n + quad(), feature quad_lane() of the step.
#pragma once

#include "cuda/kernels/common/tile.cuh"
#include "cuda/ptx/dmma.cuh"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {

/// One step of 128 slots, in the order that lanes read it: [group][n][lane].
using DmmaStep = double[4][4][kWarp];

__device__ __forceinline__ double& dmma_element(DmmaStep* steps, int slot, int feature) {
  return steps[feature / 4][slot / 32][slot % 32 / 8][slot % 8 * 4 + feature % 4];
}

/// The operand for one group of 32 slots.
__device__ __forceinline__ auto dmma_operand(const DmmaStep* steps, int group) {
  return [=](int step, int n) { return steps[step][group][n][lane()]; };
}

struct DmmaTile {
  double c[32];  ///< Eight instructions' results: [m][n][4].

  /// Row slot 8·h + quad(), column slot 8·(i / 2) + 2·quad_lane() + i % 2.
  __device__ __forceinline__ double& at(int h, int i) {
    return c[h / 2 * 16 + i / 2 * 4 + h % 2 * 2 + i % 2];
  }

  /// With the instruction that every GPU from Ampere on has. The other two need Hopper.
  template <class A, class B>
  __device__ __forceinline__ void add_step_by_eights(A a, B b, int step) {
#pragma unroll
    for (int i = 0; i < 16; ++i)
      ptx::mma_f64(&at(i / 4, i % 4 * 2), a(step, i / 4), b(step, i % 4));
  }

  template <class A, class B>
  __device__ __forceinline__ void add_step(A a, B b, int step) {
#pragma unroll
    for (int m = 0; m < 2; ++m) {
#pragma unroll
      for (int n = 0; n < 4; ++n)
        ptx::dmma_k4(c + 16 * m + 4 * n, a(step, 2 * m), a(step, 2 * m + 1), b(step, n));
    }
  }

  template <class A, class B>
  __device__ __forceinline__ void add_two_steps(A a, B b, int step) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        ptx::dmma_k8(c + 16 * m + 4 * n, a(step, 2 * m), a(step, 2 * m + 1), a(step + 1, 2 * m),
                     a(step + 1, 2 * m + 1), b(step, n), b(step + 1, n));
      }
    }
  }
};

}  // namespace pairsum::cuda
