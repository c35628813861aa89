// The GPU's implementation of `Kernel`: it packs points, and hands products to the chosen method.
#pragma once

#include <memory>

#include "cuda/handles.hpp"

namespace pairsum::cuda {

/// The queue's stream must outlive the kernel.
std::unique_ptr<Kernel> make_kernel(const Geometry& geometry, const Queue& queue);

}  // namespace pairsum::cuda
