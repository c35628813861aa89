// The host's memory.
#pragma once

#include <string>
#include <thread>
#include <vector>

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

/// Starts threads that make the system provide an array's pages, which takes longer than filling
/// them later does. They change no value, and end when they are dropped.
std::vector<std::jthread> touch_pages(void* memory, Index bytes, int threads);

}  // namespace pairsum::cpu
