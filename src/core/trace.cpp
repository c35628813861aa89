#include "core/trace.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define PAIRSUM_NVTX(call) call
#else
#define PAIRSUM_NVTX(call)
#endif

namespace pairsum {

TraceRange::TraceRange([[maybe_unused]] const char* name) { PAIRSUM_NVTX(nvtxRangePushA(name)); }

TraceRange::~TraceRange() { PAIRSUM_NVTX(nvtxRangePop()); }

}  // namespace pairsum
