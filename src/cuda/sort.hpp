#pragma once

#include "core/device.hpp"
#include "cuda/handles.hpp"

namespace pairsum::cuda {

/// As `Device::sort`.
void sort_pairs(std::uint64_t* keys, Row* values, Index count, void* scratch, const Queue& queue);

}  // namespace pairsum::cuda
