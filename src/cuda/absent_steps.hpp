// Stands in for step_kernel.cuh in a build without CUDA. The steps' callers are then the same code
// in both kinds of build, and a compiler cache serves one from the other.
#pragma once

#include <cstdlib>

#define PAIRSUM_COMPILES_STEPS
#include "core/step.hpp"

namespace pairsum {

/// Only a GPU calls it, and this build opens none.
template <class Function>
void queue_on_gpu(const void* /*function*/, Index /*count*/, void* /*stream*/) {
  std::abort();
}

}  // namespace pairsum
