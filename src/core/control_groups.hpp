// The control groups through which SLURM or a container limits this process.
#pragma once

#include <string>
#include <vector>

namespace pairsum {

struct ControlGroup {
  std::string folder{};
  int version = 2;  ///< Versions 1 and 2 name their files differently.
};

/// The groups whose limits on `controller`, such as "cpu" or "memory", bind this process: its own
/// first, and then each ancestor. `root` is put before /proc and /sys.
std::vector<ControlGroup> control_groups(const std::string& controller, const std::string& root);

}  // namespace pairsum
