#include "cpu/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <optional>

#include "core/control_groups.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cpu {
namespace {

constexpr Index kAlignment = 256;
constexpr Index kHugePage = Index{2} << 20;

/// The number that starts the file or, given a key, that follows the key at the start of a line.
std::optional<Index> read_number(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  Index value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

/// What one version of control groups calls things.
struct Names {
  const char* limit;
  const char* usage;
  const char* cache_prefix;
};

constexpr Names kVersion1{"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_"};
constexpr Names kVersion2{"/memory.max", "/memory.current", ""};

void apply_limit(const ControlGroup& group, HostMemory& memory) {
  const Names& names = group.version == 1 ? kVersion1 : kVersion2;
  const std::optional<Index> limit = read_number(group.folder + names.limit);
  if (!limit) return;
  const std::string prefix = names.cache_prefix;
  Index used = read_number(group.folder + names.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    used -= read_number(group.folder + "/memory.stat", prefix + cache).value_or(0);
  }
  memory.total = std::min(memory.total, *limit);
  memory.available = std::min(memory.available, *limit - std::clamp<Index>(used, 0, *limit));
}

}  // namespace

HostMemory host_memory(const std::string& root) {
  const Index installed_kib = sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024);
  const std::string meminfo = root + "/proc/meminfo";
  const Index total_kib = read_number(meminfo, "MemTotal:").value_or(installed_kib);
  HostMemory memory{total_kib * 1024,
                    read_number(meminfo, "MemAvailable:").value_or(total_kib) * 1024};
  for (const ControlGroup& group : control_groups("memory", root)) apply_limit(group, memory);
  return memory;
}

Buffer allocate_aligned(Index bytes) {
  // Huge pages make the first touch of a large array several times cheaper.
  const bool large = bytes >= 4 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : kAlignment, std::max<Index>(bytes, 1)) != 0) {
    throw Error("cannot allocate " + std::to_string(bytes) +
                " bytes of host memory; set a lower memory limit, or use more nodes");
  }
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { std::free(owned); }};
}

std::vector<std::jthread> touch_pages(void* memory, Index bytes, int threads) {
  const Index share = std::max(ceil_div(bytes, threads), 16 * kHugePage);
  std::vector<std::jthread> workers;
  for (Index first = 0; memory != nullptr && bytes >= share && first < bytes; first += share) {
    workers.emplace_back([=](const std::stop_token& stop) {
      const Index page = sysconf(_SC_PAGESIZE);
      for (Index at = first; at < std::min(first + share, bytes) && !stop.stop_requested();
           at += page) {
        __atomic_fetch_add(static_cast<volatile char*>(memory) + at, 0, __ATOMIC_RELAXED);
      }
    });
  }
  return workers;
}

}  // namespace pairsum::cpu
