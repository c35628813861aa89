#include <algorithm>

#include "core/steps.hpp"
#include "cuda/steps.hpp"

namespace pairsum::cuda {
namespace {

/// Small blocks spread a short step over many multiprocessors.
constexpr int kThreads = 128;
constexpr Index kMostBlocks = 1 << 22;

template <class Function>
__global__ void __launch_bounds__(kThreads) for_each(const Function function, const Index count) {
  const Index stride = Index{gridDim.x} * kThreads;
  for (Index i = Index{blockIdx.x} * kThreads + threadIdx.x; i < count; i += stride) function(i);
}

}  // namespace

void run_step(const Step& step, Index count, const Queue& queue) {
  if (count <= 0) return;
  const auto blocks = static_cast<unsigned>(std::min(ceil_div(count, kThreads), kMostBlocks));
  std::visit(
      [&](const auto& function) {
        for_each<<<blocks, kThreads, 0, queue.stream>>>(function, count);
      },
      step.function);
  check(cudaPeekAtLastError(), "starting a GPU step");
}

}  // namespace pairsum::cuda
