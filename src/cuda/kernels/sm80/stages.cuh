// Stages in shared memory, which all threads of a block fill with asynchronous copies and then
// read. Turns count up from 0, and turn k uses stage k % Count. A block first fetches the turns
// below `kAhead`. In each turn it then waits, fetches turn + kAhead, and computes. Every fetch ends
// with `commit`, even if it copies nothing.
#pragma once

#include "cuda/kernels/common/tile.cuh"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {

template <class Stage, int Count, int Threads>
struct alignas(128) Stages {
  static constexpr int kAhead = Count - 1;

  Stage stages[Count];

  /// `StaticBytes` is the room for the kernel's other shared memory, which a test holds it to.
  template <int StaticBytes = 8192>
  __device__ __forceinline__ static Stages& open() {
    static_assert(sizeof(Stages) + StaticBytes <= 99 * 1024, "some GPUs give a block no more");
    extern __shared__ __align__(128) std::byte memory[];
    return *reinterpret_cast<Stages*>(memory);
  }

  __device__ __forceinline__ Stage& fill(unsigned turn, int /*bytes*/ = 0) {
    return stages[turn % Count];
  }

  /// `bytes` is a multiple of 16.
  __device__ __forceinline__ void copy(unsigned /*turn*/, void* to, const void* from, int bytes) {
#pragma unroll
    for (int first = 0; first < bytes; first += 16 * Threads) {
      const int at = first + 16 * threadIdx.x;
      if (first + 16 * Threads <= bytes || at < bytes) {
        ptx::copy_async(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at);
      }
    }
  }

  __device__ __forceinline__ void commit() { ptx::commit_copies(); }

  /// The barrier also tells that every warp has left the stage that is fetched next.
  __device__ __forceinline__ const Stage& wait(unsigned turn) {
    ptx::wait_for_copies<(Count > 1 ? Count - 2 : 0)>();
    __syncthreads();
    return stages[turn % Count];
  }
};

}  // namespace pairsum::cuda
