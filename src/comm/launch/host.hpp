// What the operating system and the environment give this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pairsum::comm {

std::string host_name();

/// The positive number that the variable holds, or that its comma-separated list begins with.
std::optional<int> count_in_environment(const char* name);

/// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

struct CpuQuota {
  std::string group{};  ///< Processes of one host with the same group share the quota.
  double cpus = 0;      ///< With 0 there is none.
};

/// The tightest quota of this process's control groups. `root` is put before /proc and /sys.
CpuQuota cpu_quota(const std::string& root = "");

}  // namespace pairsum::comm
