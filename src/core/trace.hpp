// Named ranges for NVIDIA's profilers. Without the toolkit's NVTX headers they do nothing.
#pragma once

namespace pairsum {

class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace pairsum
