#include "comm/launch/host.hpp"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

#include "core/control_groups.hpp"

namespace pairsum::comm {
namespace {

// In CPUs, or 0. Version 1 writes -1 for no quota, and version 2 "max".
double quota_of(const ControlGroup& group) {
  double quota = 0;
  double period = 0;
  if (group.version == 2) {
    std::ifstream(group.folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(group.folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group.folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<int> count_in_environment(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  int count = 0;
  const char* rest = std::from_chars(text, text + std::strlen(text), count).ptr;
  if (count < 1 || (*rest != '\0' && *rest != ',')) return std::nullopt;
  return count;
}

std::vector<int> allowed_cpus() {
  std::set<int> cpus;
  // With OMP_PROC_BIND, OpenMP has already pinned this thread to the first of its places.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) == 0) {
    for (int cpu = 0; cpu < static_cast<int>(mask.size()) * CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.insert(cpu);
    }
  }
  return {cpus.begin(), cpus.end()};
}

CpuQuota cpu_quota(const std::string& root) {
  CpuQuota tightest;
  for (const ControlGroup& group : control_groups("cpu", root)) {
    const double cpus = quota_of(group);
    // An ancestor with the same quota is shared by more ranks.
    if (cpus > 0 && (tightest.cpus == 0 || cpus <= tightest.cpus)) tightest = {group.folder, cpus};
  }
  return tightest;
}

}  // namespace pairsum::comm
