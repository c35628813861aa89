// The host's memory.
#pragma once

#include <string>

#include "core/device.hpp"

namespace pairsum::cpu {

struct HostMemory {
  Index total = 0;
  Index available = 0;  ///< Counts file cache that the system would drop.
};

/// The node's memory, or what this process's control groups (as set by SLURM or a container) leave
/// of it. `root` is put before /proc and /sys.
HostMemory host_memory(const std::string& root = "");

/// Uninitialised. Throws `Error` when there is too little.
Buffer allocate_aligned(Index bytes);

}  // namespace pairsum::cpu
