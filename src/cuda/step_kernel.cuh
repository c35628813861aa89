// Runs a step (core/step.hpp) on the GPU. The build includes this before the steps' headers.
#pragma once

#include <algorithm>

#define PAIRSUM_COMPILES_STEPS
#include "core/step.hpp"

namespace pairsum {
namespace cuda {

/// Small blocks spread a short step over many multiprocessors.
inline constexpr int kStepThreads = 128;

template <class Function>
__global__ void __launch_bounds__(kStepThreads)
    for_each(const Function function, const Index count) {
  const Index stride = Index{gridDim.x} * kStepThreads;
  for (Index i = Index{blockIdx.x} * kStepThreads + threadIdx.x; i < count; i += stride) {
    function(i);
  }
}

}  // namespace cuda

template <class Function>
void queue_on_gpu(const void* function, Index count, void* stream) {
  constexpr Index kMostBlocks = 1 << 22;
  const auto blocks =
      static_cast<unsigned>(std::min(ceil_div(count, cuda::kStepThreads), kMostBlocks));
  cuda::for_each<<<blocks, cuda::kStepThreads, 0, static_cast<cudaStream_t>(stream)>>>(
      *static_cast<const Function*>(function), count);
}

}  // namespace pairsum
