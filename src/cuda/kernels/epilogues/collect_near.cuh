// The epilogue for `CollectNear`. Once the limits are tight, most tiles end after one integer
// minimum for every two values. In the others, each lane takes its places in a row's list with one
// atomic addition, and all of those wait together. A kernel may spare it that wait with a queue.
#pragma once

#include <climits>

#include "cuda/kernels/epilogues/near_queue.cuh"

namespace pairsum::cuda {

template <class T, int Rows, int Groups>
class TileEpilogue<CollectNear, T, Rows, Groups> {
 public:
  using Values = Tile<T, Rows, Groups>;

  __device__ __forceinline__ TileEpilogue(const CollectNear& near, const Values& tile,
                                          const Item& item)
      : near_(near) {
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      // From L2, since other thread blocks may lower it.
      limits_[h] = tile.row(h) < item.row_end ? __ldcg(near.limits + target(tile, h)) : -1;
    }
  }

  __device__ __forceinline__ void finish(Values& tile, const Launch<T>&, const Item& item) {
    if (find_near(tile, item)) append(tile, item);
    if (item.mirror != Mirror::none) mirror(tile, item);
  }

  /// A bit for each of this lane's runs in which a source's limit takes in the target. The `limits`
  /// are those of the tile's sources.
  __device__ __forceinline__ static unsigned mirrored_runs(Values& tile, const float* limits) {
    unsigned runs = 0;
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      const auto own = load_run<8>(limits + kWarp * group + 8 * quad_lane());
#pragma unroll
      for (int h = 0; h < Rows; ++h) {
        bool any = false;
#pragma unroll
        for (int i = 0; i < 8; ++i) any |= tile.at(group, h, i) <= own.at[i];
        if (any) runs |= 1U << (h * Groups + group);
      }
    }
    return runs;
  }

  /// `runs` are the `mirrored_runs`, if the item is mirrored.
  __device__ __forceinline__ void finish(Values& tile, const Item& item, NearQueue& queue,
                                         unsigned runs) {
    if (!find_near(tile, item) && !__any_sync(kAllLanes, runs != 0)) return;
#pragma unroll
    for (int i = 0; i < Rows * Groups; ++i) {
      const int h = i / Groups;
      if (is_near(least_[h][i % Groups], h) && tile.row(h) < item.row_end) runs |= 1U << i;
    }
    if (warp_sum(__popc(runs)) > NearQueue::kRoom) {
      append(tile, item);
      if (item.mirror != Mirror::none) mirror(tile, item);
      return;
    }
    const unsigned anywhere = warp_or(runs);
#pragma unroll
    for (int i = 0; i < Rows * Groups; ++i) {
      if ((anywhere >> i & 1) == 0) continue;
      const int h = i / Groups;
      queue.push((runs >> i & 1) != 0, &tile.at(i % Groups, h, 0), limits_[h],
                 tile.column(i % Groups), target(tile, h));
    }
    queue.flush(near_, item, target(tile, 0));
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool is_near(int rank, int h) const {
    return rank <= rank_of(T{limits_[h]});
  }

  /// Whether the warp has any value within its limit.
  __device__ __forceinline__ bool find_near(Values& tile, const Item& item) {
    int least[Rows];
    bool any = false;
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      least[h] = INT_MAX;
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        const auto rank = [&](int i) { return rank_of(tile.at(group, h, i)); };
        least_[h][group] =
            __vimin3_s32(__vimin3_s32(rank(0), rank(1), rank(2)),
                         __vimin3_s32(rank(3), rank(4), rank(5)), min(rank(6), rank(7)));
        least[h] = min(least[h], least_[h][group]);
      }
      any |= is_near(least[h], h);
    }
    if (!__any_sync(kAllLanes, any)) return false;
    // The padding's values may be too low.
    if (near_.nearest_only && tile.first_column + kWarp * Groups <= item.column_end) {
      lower_limits(tile, least);
    }
    return true;
  }

  [[nodiscard]] __device__ __forceinline__ int target(const Values& tile, int h) const {
    return tile.row(h) - static_cast<int>(near_.first_target);
  }

  __device__ __forceinline__ void lower_limits(const Values& tile, const int (&least)[Rows]) {
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      int rank = min(least[h], __shfl_xor_sync(kAllLanes, least[h], 1));
      rank = max(min(rank, __shfl_xor_sync(kAllLanes, rank, 2)), 0);
      const float limit = near_.widened(
          target(tile, h),
          sizeof(T) == 4 ? __int_as_float(rank) : static_cast<float>(__hiloint2double(rank, -1)));
      if (limit < limits_[h]) {
        limits_[h] = limit;
        if (quad_lane() == 0) {
          atomicMin(reinterpret_cast<int*>(near_.limits) + target(tile, h), __float_as_int(limit));
        }
      }
    }
  }

  __device__ __forceinline__ void append(Values& tile, const Item& item) {
    unsigned marks[Rows];
    int slots[Rows];
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      marks[h] = 0;
#pragma unroll
      for (int group = 0; group < Groups; ++group)
        marks[h] |= near_marks(&tile.at(group, h, 0), T{limits_[h]}, tile.column(group), item)
                    << 8 * group;
      if (tile.row(h) >= item.row_end) marks[h] = 0;
      slots[h] = marks[h] != 0 ? atomicAdd(near_.counts + target(tile, h), __popc(marks[h])) : 0;
    }
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      NearSource* const list = near_.lists + near_.place(target(tile, h), 0);
#pragma unroll 1
      for (; marks[h] != 0 && slots[h] < near_.capacity; marks[h] &= marks[h] - 1, ++slots[h]) {
        const int i = __ffs(marks[h]) - 1;
        list[Index{slots[h]} << near_.interleaving] = {static_cast<float>(pick(tile, h, i)),
                                                       tile.column(i / 8) + i % 8};
      }
    }
    __syncwarp();
  }

  __device__ __forceinline__ void mirror(Values& tile, const Item& item) {
#pragma unroll
    for (int i = 0; i < Rows * Groups; ++i) {
      list_for_sources(near_, &tile.at(i / Rows, i % Rows, 0), tile.row(i % Rows),
                       tile.column(i / Rows), item);
    }
    __syncwarp();
  }

  /// A row's value by a tree of selections, since registers cannot be indexed.
  template <int First = 0, int Count = 8 * Groups>
  __device__ __forceinline__ static T pick(Values& tile, int h, int i) {
    if constexpr (Count == 1) {
      return tile.at(First / 8, h, First % 8);
    } else {
      const T low = pick<First, Count / 2>(tile, h, i);
      const T high = pick<First + Count / 2, Count / 2>(tile, h, i);
      return (i & Count / 2) != 0 ? high : low;
    }
  }

  const CollectNear& near_;
  float limits_[Rows];
  int least_[Rows][Groups];  ///< The least rank in each run of 8 sources.
};

}  // namespace pairsum::cuda
