// The epilogue for `SumByLabel`. Sources come in the order of their labels, so a tile meets few.
#pragma once

#include "cuda/kernels/epilogues/weighting.cuh"

namespace pairsum::cuda {

template <class T, int Rows, int Groups>
class TileEpilogue<SumByLabel, T, Rows, Groups> {
 public:
  using Values = Tile<T, Rows, Groups>;

  __device__ __forceinline__ TileEpilogue(const SumByLabel& batch, const Values& tile, const Item&)
      : batch_(batch), weights_(tile, static_cast<const T*>(batch.weights), false) {}

  __device__ __forceinline__ void finish(Values& tile, const Launch<T>& launch, const Item& item) {
    using Labels = Run<int, Groups, 4 * Groups>;
    const Labels labels =
        reinterpret_cast<const Labels*>(batch_.labels + tile.first_column)[lane()];
    apply_formula<Math>(launch.formula, tile.values);
    auto& shared = weights_.of_warp();
    const auto first_wanted = static_cast<int>(batch_.wanted.begin);
    const int first = max(__shfl_sync(kAllLanes, labels.at[0], 0), first_wanted);
    const int last = min(__shfl_sync(kAllLanes, labels.at[Groups - 1], kWarp - 1),
                         static_cast<int>(batch_.wanted.end) - 1);
#pragma unroll 1
    for (int label = first; label <= last; ++label) {
      Weights<T, Groups> own = weights_;
#pragma unroll
      for (int i = 0; i < Groups; ++i) {
        own.columns.at[i] = labels.at[i] == label ? own.columns.at[i] : 0;
      }
      own.share(shared);
      add_weighted<false>(tile, shared, from_column<T>(batch_.sums, label - first_wanted),
                          item.row_end, static_cast<int>(batch_.first_target));
    }
  }

 private:
  const SumByLabel& batch_;
  Weights<T, Groups> weights_;
};

}  // namespace pairsum::cuda
