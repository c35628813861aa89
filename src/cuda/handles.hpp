// Error checks, and owners for the CUDA runtime's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <span>
#include <vector>

#include "cuda/card.hpp"
#include "cuda/kernels/common/launch.hpp"

namespace pairsum::cuda {

/// Throws an `Error` that says what was being done.
void check(cudaError_t status, const char* doing);

struct DestroyStream {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
};
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

/// Waits for the event first.
struct FinishEvent {
  void operator()(cudaEvent_t event) const {
    cudaEventSynchronize(event);
    cudaEventDestroy(event);
  }
};

/// Where kernels are queued.
struct Queue {
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  Card card{};
  cudaMemPool_t pool = nullptr;  ///< Fractional virtual GPUs cannot allocate in stream order.
};

/// Device memory that only grows, and keeps no contents when it does. It is allocated and freed in
/// stream order where the GPU can, because `cudaFree` would wait for the transfers of other
/// streams.
class Workspace {
 public:
  explicit Workspace(const Queue& queue) : memory_(nullptr, Free{queue}) {}

  template <class T>
  T* reserve(Index count) {
    return static_cast<T*>(reserve_bytes(count * Index{sizeof(T)}));
  }

  /// `values` may be changed as soon as this returns.
  template <class T>
  const T* upload(std::span<const T> values) {
    return static_cast<const T*>(upload_bytes(std::as_bytes(values)));
  }

 private:
  struct Free {
    Queue queue;
    void operator()(void* memory) const {
      queue.pool != nullptr ? cudaFreeAsync(memory, queue.stream) : cudaFree(memory);
    }
  };

  void* reserve_bytes(Index bytes);
  const void* upload_bytes(std::span<const std::byte> bytes);

  std::unique_ptr<void, Free> memory_;
  Index bytes_ = 0;
  std::vector<std::byte> outgoing_;  ///< CUDA may read it until `sent_`.
  std::unique_ptr<CUevent_st, FinishEvent> sent_;
};

/// The device address `count` elements before an array, which kernels add at least as many to.
template <class T>
const T* before(const void* array, Index count) {
  return reinterpret_cast<const T*>(reinterpret_cast<std::uintptr_t>(array) - count * sizeof(T));
}

/// Grants a kernel its shared memory, and returns how many of its blocks the GPU runs at once.
int prepare(const void* function, int threads, int shared_bytes, const Queue& queue);

template <class... Arguments>
int prepare(const Entry<Arguments...>& entry, const Queue& queue) {
  return prepare(reinterpret_cast<const void*>(entry.function), entry.threads, entry.shared_bytes,
                 queue);
}

template <class... Arguments>
void start(const Entry<Arguments...>& entry, const Queue& queue, dim3 blocks,
           Arguments... arguments) {
  if (blocks.x == 0) return;
  void* addresses[] = {&arguments...};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(entry.function), blocks, dim3(entry.threads),
                         addresses, entry.shared_bytes, queue.stream),
        "starting a GPU kernel");
}

}  // namespace pairsum::cuda
