// A warp's candidates for `CollectNear`, on their way to the lists. Taking a place in a list is a
// round trip to L2, which a tile should not wait for if it has only a few.
#pragma once

#include <cstdint>

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// It lies in shared memory. The warp's targets are among 32 aligned ones.
class NearQueue {
 public:
  /// What one tile may add.
  static constexpr int kRoom = 192;

  __device__ __forceinline__ void open() {
    if (lane() == 0) count_ = 0;
    __syncwarp();
  }

  __device__ __forceinline__ void push(int target, NearSource source) {
    const int slot = atomicAdd(&count_, 1);
    sources_[slot] = source;
    targets_[slot] = target % kWarp;
  }

  /// Empties the queue if it holds more than `most`. All lanes call it, with any of the warp's
  /// targets.
  __device__ __forceinline__ void flush(const CollectNear& near, int any_target, int most = kKept) {
    __syncwarp();
    const int count = count_;
    __syncwarp();
    if (count <= most) return;
#pragma unroll 1
    for (int first = lane(); first < count; first += kAtOnce * kWarp) {
      int targets[kAtOnce];
      int slots[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int i = first + k * kWarp;
        targets[k] = (any_target & -kWarp) + targets_[min(i, count - 1)];
        slots[k] = i < count ? atomicAdd(near.counts + targets[k], 1) : near.capacity;
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (slots[k] < near.capacity)
          near.lists[near.place(targets[k], slots[k])] = sources_[first + k * kWarp];
      }
    }
    open();
  }

 private:
  static constexpr int kKept = 64;
  static constexpr int kAtOnce = 3;

  NearSource sources_[kKept + kRoom];
  std::uint8_t targets_[kKept + kRoom];
  int count_;
};

}  // namespace pairsum::cuda
