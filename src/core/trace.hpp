// Named ranges for NVIDIA's profilers. Without the toolkit's NVTX headers they do nothing.
#pragma once

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define PAIRSUM_NVTX(call) call
#else
#define PAIRSUM_NVTX(call)
#endif

namespace pairsum {

class TraceRange {
 public:
  explicit TraceRange([[maybe_unused]] const char* name) { PAIRSUM_NVTX(nvtxRangePushA(name)); }
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange() { PAIRSUM_NVTX(nvtxRangePop()); }
};

}  // namespace pairsum
