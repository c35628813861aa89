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

/// The tightest quota of this process's control group and its ancestors, in cgroup v1 or v2.
CpuQuota cpu_quota(const std::string& membership_file = "/proc/self/cgroup",
                   const std::string& mount = "/sys/fs/cgroup");

}  // namespace pairsum::comm
