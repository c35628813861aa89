// Runs the engine's steps on a GPU.
#pragma once

#include "core/device.hpp"
#include "cuda/handles.hpp"

namespace pairsum::cuda {

void run_step(const Step& step, Index count, const Queue& queue);

}  // namespace pairsum::cuda
