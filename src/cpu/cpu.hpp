// The CPU back end's entry points.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace pairsum::cpu {

/// `ranks_on_node` ranks share this node's memory. Tests may ask for a worse instruction set than
/// the processor's best, by its place in `instruction_sets`.
std::unique_ptr<Device> open_device(int threads, int ranks_on_node = 1, int instruction_set = 0);

}  // namespace pairsum::cpu
