// What the kernels for many columns share. They multiply stored patches of D by packed weights,
// 128 points × 128 columns at a time. Thread blocks take such *outputs* in turn, so that neighbours
// read the same part of D at the same moment, and a pipeline stage holds 32 sources.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

template <class T, class Weights>
struct WideStage {
  static_assert(sizeof(Weights) == kWeightBlockBytes, "the host sizes the packed weights");
  Weights weights;
  T blocks[kTile / kWarp][kBlockValues];
};

/// One of this thread block's outputs.
template <class T>
class WideOutput {
 public:
  __device__ __forceinline__ explicit WideOutput(const WideLaunch<T>& launch) : launch_(launch) {}

  [[nodiscard]] __device__ __forceinline__ bool exists() const {
    return index_ < launch_.item_count * launch_.column_tiles;
  }
  __device__ __forceinline__ void advance() { index_ += gridDim.x; }

  [[nodiscard]] __device__ __forceinline__ WideItem item() const {
    return launch_.items[index_ / launch_.column_tiles];
  }
  [[nodiscard]] __device__ __forceinline__ int column_tile() const {
    return index_ % launch_.column_tiles;
  }

  /// Starts the copies for the 32 sources from `item().source + offset` on. A block of weights has
  /// `Runs` runs of its columns, and `Half` copies only the first half of each.
  template <bool Half = false, int Runs = 1, class Stream>
  __device__ __forceinline__ void fetch(Stream& stream, unsigned turn, const WideItem& patch,
                                        int offset) const {
    auto& stage = stream.fill(turn, sizeof stream.stages[0] - (Half ? kWeightBlockBytes / 2 : 0));
    const Index block = column_tile() * launch_.weight_blocks + (patch.source + offset) / kWarp;
    constexpr int kRunBytes = kWeightBlockBytes / Runs;
#pragma unroll
    for (int at = 0; at < kWeightBlockBytes; at += kRunBytes) {
      stream.copy(turn, reinterpret_cast<std::byte*>(&stage.weights) + at,
                  launch_.weights + block * kWeightBlockBytes + at,
                  Half ? kRunBytes / 2 : kRunBytes);
    }
    const Index point_stride = patch.transposed ? kWarp : patch.pitch;
    const Index source_stride = patch.transposed ? patch.pitch : kWarp;
    const T* first = launch_.store + patch.scratch + offset * source_stride;
    for (int i = 0; i < kTile / kWarp; ++i) {
      stream.copy(turn, stage.blocks[i], first + i * kWarp * point_stride, sizeof stage.blocks[i]);
    }
  }

  /// Adds `sum(h, i)` to point `point + 8·h` and column `column + 8·(i / 2) + i % 2`, both
  /// counted within the output: the tensor cores' layout.
  template <int Rows, int Columns, class Sum>
  __device__ __forceinline__ void add_sums(const WideItem& patch, int point, int column,
                                           Sum sum) const {
    column += column_tile() * kTile;
    const int columns_left = launch_.count - column;
    const Sums own{launch_.sums.template at<T>(column, patch.point + point), launch_.sums.stride};
#pragma unroll
    for (int i = 0; i < Columns; ++i) {
      if (i / 2 * 8 + i % 2 >= columns_left) break;
#pragma unroll
      for (int h = 0; h < Rows; ++h) own.add(i / 2 * 8 + i % 2, 8 * h, sum(h, i));
    }
  }

 private:
  const WideLaunch<T>& launch_;
  int index_ = blockIdx.x;
};

/// The entry of a stored block for one credited point and one source.
template <bool Transposed, class T>
__device__ __forceinline__ T stored_entry(const T* block, int point, int source) {
  return block[Transposed ? block_offset<T>(source, point) : block_offset<T>(point, source)];
}

inline constexpr int kWeightPackThreads = 256;

/// Calls `put(packed, column, source, weight)` for this thread's share of its block of weights.
template <class Weights, class T, class Put>
__device__ __forceinline__ void pack_weight_block(const WeightPacking<T>& packing, Put put) {
  const Index block = packing.first_block + blockIdx.x;
  auto& packed =
      reinterpret_cast<Weights*>(packing.packed)[blockIdx.y * packing.weight_blocks + block];
  for (int i = threadIdx.x; i < kTile * kWarp; i += kWeightPackThreads) {
    // A warp takes 8 columns × 4 sources, which are neighbours in both packed forms.
    const int column = i / 256 * 8 + i / 4 % 8;
    const int source = i / 32 % 8 * 4 + i % 4;
    const Index from = Index{blockIdx.y} * kTile + column;
    put(packed, column, source,
        from < packing.count
            ? packing.weights[from * packing.weight_stride + block * kWarp + source]
            : T{0});
  }
}

}  // namespace pairsum::cuda
