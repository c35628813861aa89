// The special-function unit's estimates, and control over loads and threads. For every GPU.
#pragma once

#include <cstdint>

namespace pairsum::cuda::ptx {

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Relative error at most 2⁻²³.
__device__ __forceinline__ float sqrt_approx(float x) {
  float root;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x));
  return root;
}

/// Relative error at most 2⁻²².
__device__ __forceinline__ float rsqrt_approx(float x) {
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  return inverse;
}

/// Relative error at most 2⁻²².
__device__ __forceinline__ float exp2_approx(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

/// Reads only the upper word of x, and is good to about 20 bits.
__device__ __forceinline__ double rsqrt_approx(double x) {
  double inverse;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x));
  return inverse;
}

/// Hides a value's origin. What a rare branch derives from it then stays in that branch, instead of
/// being hoisted out of the loop to occupy registers throughout.
__device__ __forceinline__ int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ float opaque(float value) {
  asm volatile("" : "+f"(value));
  return value;
}

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/// `__syncthreads` for some warps of a block. That takes barrier 0, and there are 16.
template <int Threads>
__device__ __forceinline__ void sync_threads(int barrier) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(Threads) : "memory");
}

}  // namespace pairsum::cuda::ptx
