// A back end: one GPU, or one rank's cores. The engine is written against this interface alone.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Owned memory, aligned to 256 bytes.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

template <class T>
T* data_of(const Buffer& buffer) {
  return reinterpret_cast<T*>(buffer.get());
}

/// What `Device::sort` needs besides its arrays.
constexpr Index sort_scratch_bytes(Index count) {
  return 16 * round_up(count, 64) + (Index{32} << 10);
}

struct DeviceInfo {
  std::string model{};         ///< The GPU's name, or the CPU's instruction set.
  std::string uuid{};          ///< Empty for a CPU.
  int ordinal = -1;            ///< The CUDA device number.
  int compute_capability = 0;  ///< Such as 90.
  int threads = 0;             ///< On a CPU.
  Index memory_bytes = 0;
  int f64_ratio = 2;  ///< Its rate in float32 over that in float64, once it is open.
};

/// What a bug report needs to know of a device.
struct Diagnosis {
  bool sound = true;  ///< Whether its arithmetic is what the fastest kernels assume.
  std::string text{};
};

/// Work is queued in order and may run later: call `wait` before the host reads a result, or reuses
/// or frees host memory that a queued copy reads.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;
  [[nodiscard]] virtual Diagnosis diagnose() const { return {true, info().model}; }
  [[nodiscard]] virtual Index free_bytes() const = 0;
  /// Whether the host can use pointers from `allocate` directly.
  [[nodiscard]] virtual bool is_host() const = 0;
  /// The `cudaStream_t` that work is queued on; null on a CPU.
  [[nodiscard]] virtual void* stream() const = 0;
  /// Makes the calling thread use this device. Call it on entry to the library.
  virtual void activate() = 0;

  /// Uninitialised device memory. Throws `Error` when there is too little.
  virtual Buffer allocate(Index bytes) = 0;
  /// Uninitialised host memory that copies quickly to and from the device. A step may write to it.
  virtual Buffer allocate_pinned(Index bytes) = 0;

  /// Either side may be host or device memory.
  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void zero(void* memory, Index bytes) = 0;
  /// Calls the step for each of its indices, in any order and in parallel.
  virtual void run(const Step& step) = 0;
  /// Sorts rising `values` by their keys, stably. The keys are left undefined.
  virtual void sort(std::uint64_t* keys, Row* values, Index count, void* scratch) = 0;
  virtual void wait() = 0;

  /// Throws `InputError` if `geometry.kernel` is unknown or cannot serve the problem.
  virtual std::unique_ptr<Kernel> make_kernel(const Geometry& geometry) = 0;
};

}  // namespace pairsum
