// Error checks, and owners for the CUDA runtime's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <span>
#include <vector>

#include "cuda/kernels/launch.hpp"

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
  int compute_capability = 0;
};

/// Device memory that only grows, and keeps no contents when it does. It is allocated and freed in
/// stream order, because `cudaFree` would wait for the transfers of other streams.
class Workspace {
 public:
  explicit Workspace(cudaStream_t stream) : memory_(nullptr, Free{stream}) {}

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
    cudaStream_t stream;
    void operator()(void* memory) const { cudaFreeAsync(memory, stream); }
  };

  void* reserve_bytes(Index bytes);
  const void* upload_bytes(std::span<const std::byte> bytes);

  std::unique_ptr<void, Free> memory_;
  Index bytes_ = 0;
  std::vector<std::byte> outgoing_;  ///< CUDA may read it until `sent_`.
  std::unique_ptr<CUevent_st, FinishEvent> sent_;
};

/// Grants a kernel its shared memory, and returns how many of its blocks the GPU runs at once.
int prepare(const void* function, int threads, int shared_bytes, const Queue& queue);

template <class Argument>
int prepare(const Entry<Argument>& entry, const Queue& queue) {
  return prepare(reinterpret_cast<const void*>(entry.function), entry.threads, entry.shared_bytes,
                 queue);
}

template <class Argument>
void start(const Entry<Argument>& entry, Argument argument, const Queue& queue, Index blocks,
           Index grid_rows = 1) {
  if (blocks == 0) return;
  void* address = &argument;
  check(cudaLaunchKernel(reinterpret_cast<const void*>(entry.function), dim3(blocks, grid_rows),
                         dim3(entry.threads), &address, entry.shared_bytes, queue.stream),
        "starting a GPU kernel");
}

}  // namespace pairsum::cuda
