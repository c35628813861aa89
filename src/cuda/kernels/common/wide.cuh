// What the kernels for many columns share. They multiply stored patches of D by packed weights,
// 128 points × a tile of columns at a time. Thread blocks take such *outputs* in turn, so that
// neighbours read the same part of D at the same moment, and a pipeline stage holds 32 sources.
#pragma once

#include "cuda/kernels/common/tile.cuh"

namespace pairsum::cuda {

template <class T, class Weights>
struct WideStage {
  Weights weights;
  T blocks[kTile / kWarp][kBlockValues];
};

/// Where the stored block lies that starts this many points and sources into an item.
__device__ __forceinline__ Index block_start(const WideItem& item, int point, int source) {
  return item.scratch + Index{item.transposed ? source : point} * item.pitch +
         (item.transposed ? point : source) * kWarp;
}

/// One of this thread block's outputs.
template <class T, int Columns = kTile>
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

  /// Starts the copies for the sum's 32 sources from the `done`-th on. Of their `Packed` block of
  /// weights it takes the `Part` that lies `at` bytes into it.
  template <class Packed, class Part = Packed, class Stream>
  __device__ __forceinline__ void fetch(Stream& stream, unsigned turn, const WideItem& patch,
                                        int done, int at = 0) const {
    auto& stage = stream.fill(turn, sizeof(Part) + sizeof stream.stages[0].blocks);
    int offset = done + patch.rotation;
    if (offset >= patch.sources) offset -= patch.sources;
    const Index block = column_tile() * launch_.weight_blocks + (patch.source + offset) / kWarp;
    stream.copy(turn, &stage.weights, launch_.weights + block * sizeof(Packed) + at, sizeof(Part));
    for (int i = 0; i < kTile / kWarp; ++i) {
      stream.copy(turn, stage.blocks[i], launch_.store + block_start(patch, i * kWarp, offset),
                  sizeof stage.blocks[i]);
    }
  }

  /// Adds `sum(h, i)` to point `point + 8·h` and column `column + 8·(i / 2) + i % 2`, both
  /// counted within the output: the tensor cores' layout.
  template <int Rows, int Own, class Sum>
  __device__ __forceinline__ void add_sums(const WideItem& patch, int point, int column,
                                           Sum sum) const {
    column += column_tile() * Columns;
    const int columns_left = launch_.count - column;
    const Sums own{launch_.sums.template at<T>(column, patch.point + point), launch_.sums.stride};
#pragma unroll
    for (int i = 0; i < Own; ++i) {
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

/// For the kernels that pack weights: this thread block's block.
template <class Packed, class T>
__device__ __forceinline__ Packed& own_block(const WeightPacking<T>& packing) {
  return reinterpret_cast<Packed*>(
      packing.packed)[blockIdx.y * packing.weight_blocks + packing.first_block + blockIdx.x];
}

/// A weight of that block.
template <int Columns, class T>
__device__ __forceinline__ T own_weight(const WeightPacking<T>& packing, int column, int source) {
  const Index from = Index{blockIdx.y} * Columns + column;
  const Index position = (packing.first_block + blockIdx.x) * kWarp + source;
  return from < packing.count ? packing.weights[from * packing.weight_stride + position] : 0;
}

}  // namespace pairsum::cuda
