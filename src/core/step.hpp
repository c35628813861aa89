// The work of linear cost around a product. A *step* is a trivially copyable function object with
// `PAIRSUM_HD void operator()(Index) const`, written once and run by either back end. Its
// `indices()` says how many calls it needs.
//
// A feature keeps its steps in a header whose name ends in `_steps.hpp`, and follows each with
// `PAIRSUM_STEP(Name)`. The build compiles all such headers for the GPU.
//
// A step with much arithmetic for each index sets `kHeavy`. A CPU then runs it with wider vectors
// if it has them, and deals its indices out as threads come free.
#pragma once

#include <type_traits>

#include "core/host_device.hpp"

namespace pairsum {

/// Defined in cuda/step_kernel.cuh, or in cuda/absent_steps.hpp. `stream` is a `cudaStream_t`.
template <class Function>
void queue_on_gpu(const void* function, Index count, void* stream);

#ifdef PAIRSUM_COMPILES_STEPS
#define PAIRSUM_STEP(Name) template void queue_on_gpu<Name>(const void*, Index, void*)
#else
#define PAIRSUM_STEP(Name) static_assert(std::is_trivially_copyable_v<Name>)
#endif

/// A step of any type. It refers to the function object.
struct Step {
  const void* function;
  Index count;
  void (*on_host)(const void* function, Range indices);
  void (*on_gpu)(const void* function, Index count, void* stream);
  bool heavy = false;
};

template <class Function>
void run_on_host(const void* erased, Range indices) {
  const Function copy = *static_cast<const Function*>(erased);  // Its stores cannot alias this.
  for (Index i = indices.begin; i < indices.end; ++i) copy(i);
}

#if defined(__x86_64__) && !defined(__CUDACC__)
/// Without fused multiply-adds, so that every processor gives the same bits.
template <class Function>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(const void* erased, Range indices) {
  run_on_host<Function>(erased, indices);
}
#endif

template <class Function>
Step step_of(const Function& function) {
  Step step{&function, function.indices(), run_on_host<Function>, queue_on_gpu<Function>};
  if constexpr (requires { Function::kHeavy; }) {
    step.heavy = true;
#if defined(__x86_64__) && !defined(__CUDACC__)
    if (__builtin_cpu_supports("avx2")) step.on_host = run_with_avx2<Function>;
#endif
  }
  return step;
}

}  // namespace pairsum
