// What code needs in order to compile for both the host and the GPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PAIRSUM_HD __host__ __device__ __forceinline__
#else
#define PAIRSUM_HD inline
#endif

#ifdef __CUDA_ARCH__
#define PAIRSUM_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define PAIRSUM_UNROLL
#else
#define PAIRSUM_UNROLL _Pragma("GCC unroll 16")
#endif

// Before a short loop over independent sums, which GCC would otherwise unroll and leave scalar.
#ifdef __CUDACC__
#define PAIRSUM_LANES PAIRSUM_UNROLL
#else
#define PAIRSUM_LANES _Pragma("omp simd")
#endif

namespace pairsum {

using Index = std::int64_t;

PAIRSUM_HD constexpr Index ceil_div(Index value, Index unit) { return (value + unit - 1) / unit; }
PAIRSUM_HD constexpr Index round_up(Index value, Index unit) {
  return ceil_div(value, unit) * unit;
}

/// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] PAIRSUM_HD Index size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// Adds with wrap-around, safely from any number of threads. Returns the sum before.
PAIRSUM_HD std::int64_t atomic_add(std::int64_t* sum, std::int64_t value) {
#ifdef __CUDA_ARCH__
  return static_cast<std::int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(sum),
                                             static_cast<unsigned long long>(value)));
#else
  return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
#endif
}

}  // namespace pairsum
