// A warp's candidates for `CollectNear`, on their way to the lists. Picking one out of a tile's
// registers and taking its place in a list, which is a round trip to L2, would hold up the warp for
// longer than the tile took. So whole runs of 8 wait here, until each lane can see to one.
#pragma once

#include <cstdint>

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

/// A bit for each of a run of 8 sources whose value is within the limit, and that is no padding.
template <class T>
__device__ __forceinline__ unsigned near_marks(const T* values, T limit, int column,
                                               const Item& item) {
  unsigned marks = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (rank_of(values[i]) <= rank_of(limit)) marks |= 1U << i;
  }
  return marks & ((1U << min(max(item.column_end - column, 0), 8)) - 1);
}

/// The mirror image: lists the target `row` for each of a run of 8 sources that it is near enough
/// to.
template <class T>
__device__ __forceinline__ void list_for_sources(const CollectNear& near, const T* values, int row,
                                                 int column, const Item& item) {
  const int first = column - static_cast<int>(near.first_target);
  const Run<float, 8> limits = load_constant_run<8>(near.limits + first);
  unsigned marks = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (values[i] <= limits.at[i] && column + i < item.column_end && row < item.row_end)
      marks |= 1U << i;
  }
#pragma unroll 1
  for (; marks != 0; marks &= marks - 1) {
    const int i = __ffs(marks) - 1;
    const int slot = atomicAdd(near.counts + first + i, 1);
    T value = values[0];
#pragma unroll
    for (int k = 1; k < 8; ++k) value = i == k ? values[k] : value;
    if (slot < near.capacity)
      near.lists[near.place(first + i, slot)] = {static_cast<float>(value), row};
  }
}

/// All lanes call each function. The warp's targets are among 32 aligned ones.
class NearQueue {
 public:
  /// The runs that one tile may add.
  static constexpr int kRoom = 28;
  static constexpr int kKept = 28;

  /// In shared memory.
  struct Memory {
    Run<float, 8> values[kKept + kRoom];
    float limits[kKept + kRoom];
    int columns[kKept + kRoom];
    std::uint8_t targets[kKept + kRoom];
  };

  __device__ __forceinline__ explicit NearQueue(Memory& memory) : memory_(memory) {}

  /// Adds a run for each lane that `has` one.
  __device__ __forceinline__ void push(bool has, const float* values, float limit, int column,
                                       int target) {
    const unsigned lanes = __ballot_sync(kAllLanes, has);
    const int slot = count_ + __popc(lanes & ((1U << lane()) - 1));
    count_ += __popc(lanes);
    if (!has) return;
    Run<float, 8> run;
#pragma unroll
    for (int i = 0; i < 8; ++i) run.at[i] = values[i];
    memory_.values[slot] = run;
    memory_.limits[slot] = limit;
    memory_.columns[slot] = column;
    memory_.targets[slot] = target;
  }

  /// Takes runs to the lists until at most `most` are left. `any_target` is one of the warp's.
  __device__ __forceinline__ void flush(const CollectNear& near, const Item& item, int any_target,
                                        int most = kKept) {
#pragma unroll 1
    for (; count_ > most; count_ = max(count_ - kWarp, 0)) {
      __syncwarp();
      const int own = max(count_ - 1 - lane(), 0);
      const Run<float, 8> run = memory_.values[own];
      const int column = memory_.columns[own];
      const int target = (any_target & -kWarp) + memory_.targets[own] % kWarp;
      const unsigned marks =
          lane() < count_ ? near_marks(run.at, memory_.limits[own], column, item) : 0;
      __syncwarp();
      int slot = marks != 0 ? atomicAdd(near.counts + target, __popc(marks)) : 0;
      if (item.mirror != Mirror::none && lane() < count_)
        list_for_sources(near, run.at, static_cast<int>(near.first_target) + target, column, item);
      NearSource* const list = near.lists + near.place(target, 0);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const bool kept = (marks >> i & 1) != 0 && slot < near.capacity;
        if (kept) list[Index{slot} << near.interleaving] = {run.at[i], column + i};
        slot += kept ? 1 : 0;
      }
    }
  }

 private:
  Memory& memory_;
  int count_ = 0;
};

}  // namespace pairsum::cuda
