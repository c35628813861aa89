// Chooses the CPU's compute kernel, and deals its work to threads.
#pragma once

#include <memory>

#include "core/kernel.hpp"
#include "cpu/simd.hpp"

namespace pairsum::cpu {

/// As `Device::make_kernel`.
std::unique_ptr<Kernel> make_kernel(const Geometry& geometry, int threads,
                                    const InstructionSet& set);

}  // namespace pairsum::cpu
