// A ring of stages in shared memory, which the copy engine fills and the warps drain. Turns count
// up from 0, and turn k uses stage k % Stages. Warps may drift apart by as many turns as fit.
#pragma once

#include "cuda/kernels/common/tile.cuh"
#include "cuda/ptx/bulk_copy.cuh"

namespace pairsum::cuda {

template <class Stage, int Stages>
struct alignas(128) Pipeline {
  Stage stages[Stages];
  std::uint64_t full[Stages];
  std::uint64_t empty[Stages];

  /// One thread calls it, within `open_shared`.
  __device__ __forceinline__ void init(int consumer_warps) {
    for (int stage = 0; stage < Stages; ++stage) {
      ptx::barrier_init(&full[stage], 1);
      ptx::barrier_init(&empty[stage], consumer_warps * kWarp);
    }
  }

  /// For the one producing warp: waits for the stage, into which it must then copy `bytes`.
  __device__ __forceinline__ Stage& fill(unsigned turn, int bytes) {
    if (turn >= Stages) ptx::barrier_wait(&empty[turn % Stages], (turn / Stages - 1) & 1);
    if (ptx::elect_one()) ptx::barrier_expect(&full[turn % Stages], bytes);
    return stages[turn % Stages];
  }

  __device__ __forceinline__ void copy(unsigned turn, void* to, const void* from, int bytes) {
    if (ptx::elect_one()) ptx::bulk_copy(to, from, bytes, &full[turn % Stages]);
  }

  /// Fills a whole stage from one place.
  __device__ __forceinline__ void load(unsigned turn, const void* from) {
    copy(turn, &fill(turn, sizeof(Stage)), from, sizeof(Stage));
  }

  __device__ __forceinline__ const Stage& wait(unsigned turn) {
    ptx::barrier_wait(&full[turn % Stages], turn / Stages & 1);
    return stage(turn);
  }

  /// Between `wait` and `release`.
  [[nodiscard]] __device__ __forceinline__ const Stage& stage(unsigned turn) const {
    return stages[turn % Stages];
  }

  /// An arrival does not wait for earlier loads, and the copy engine does not queue behind them:
  /// without the fence, a refill can overtake them. All lanes arrive, so racecheck can follow.
  __device__ __forceinline__ void release(unsigned turn) {
    ptx::fence_async();
    ptx::barrier_arrive(&empty[turn % Stages]);
  }
};

/// Lays a pipeline, or a struct of them, over the block's dynamic shared memory. All threads call
/// it.
template <class Shared>
__device__ __forceinline__ Shared& open_shared(int consumer_warps) {
  static_assert(sizeof(Shared) <= 216 * 1024,
                "a Hopper block has 227 KiB, and the epilogue takes some");
  extern __shared__ __align__(128) std::byte memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  if (warp_index() == 0 && ptx::elect_one()) {
    shared.init(consumer_warps);
    ptx::fence_async();
  }
  __syncthreads();
  return shared;
}

}  // namespace pairsum::cuda
