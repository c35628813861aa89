// The CPU back end's entry points.
#pragma once

#include <memory>

#include "core/device.hpp"

namespace pairsum::cpu {

/// `ranks_on_node` ranks share this node's memory.
std::unique_ptr<Device> open_device(int threads, int ranks_on_node = 1);

}  // namespace pairsum::cpu
