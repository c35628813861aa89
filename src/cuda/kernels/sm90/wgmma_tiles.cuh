// What the float32 Gram kernels share. All compute up to four float16 products on Hopper's
// `wgmma`; they differ in where the rows wait and in the shape of a warp's tile.
#pragma once

#include "cuda/kernels/common/gram_f32.cuh"
#include "cuda/kernels/sm90/pipeline.cuh"
#include "cuda/kernels/sm90/warpgroups.cuh"

namespace pairsum::cuda {

/// A packed panel of at most `kShortDim` features.
template <int Steps>
struct ShortPanel {
  /// With few features the fourth product hides behind the epilogue, and makes repairs rarer.
  static constexpr bool kWhole = Steps <= 4;

  Margins<float> margins;
  Chunk<Steps> chunk;
};

/// The kernel for local centres serves one centre too. These epilogues take too long to feel the
/// difference, so no second kernel is compiled for them.
template <class Reduction>
inline constexpr bool kOnlyLocal =
    std::is_same_v<Reduction, CollectNear> || std::is_same_v<Reduction, ScaledSum> ||
    std::is_same_v<Reduction, Gradient>;

/// Starts the copy of a panel of sources, with the norms that it has in the item's cell.
template <class Stream, class Panel>
__device__ __forceinline__ void copy_sources(Stream& stream, unsigned turn, Panel& to,
                                             const Launch<float>& launch, const Item& item,
                                             int column) {
  constexpr int kNormBytes = sizeof to.margins.norms;
  stream.copy(turn, to.margins.norms,
              panel_norms(launch.sources, column, strip_of(launch, item.row)), kNormBytes);
  stream.copy(turn, to.margins.limits, packed_panel(launch, launch.sources, column) + kNormBytes,
              sizeof to - kNormBytes);
}

/// The same for a stage that holds nothing else.
template <bool Local, class Stream>
__device__ __forceinline__ void load_sources(Stream& stream, unsigned turn,
                                             const Launch<float>& launch, const Item& item,
                                             int column) {
  if (!Local) return stream.load(turn, packed_panel(launch, launch.sources, column));
  copy_sources(stream, turn, stream.fill(turn, sizeof stream.stages[0]), launch, item, column);
}

/// Where a place in a tile lies among the sums of `wgmma`. With four rows those are two products:
/// one of rows 0 and 2, and one of rows 1 and 3.
template <int Rows>
__device__ __forceinline__ constexpr int product_index(int group, int h, int i) {
  return (Rows == 2 ? 2 * h : h % 2 * 32 + h / 2 * 2) + 16 * group + i / 2 * 4 + i % 2;
}

/// Those sums as the `dot` of `OwnRows::to_squares`.
template <int Rows>
__device__ __forceinline__ auto dots_of(const float (&sums)[64]) {
  return [&sums](int group, int h, int i) { return sums[product_index<Rows>(group, h, i)]; };
}

/// Where warps have 16 rows each: this lane's first.
__device__ __forceinline__ int first_flat_row(const Item& item, int warp) {
  return item.row + warp / 2 * kWarp + warp % 2 * 4 + first_row_of_lane();
}

/// Where warps have 16 rows each: those whose warpgroup has any.
__device__ __forceinline__ int busy_flat_warps(const Item& item) {
  return (item.row_end - item.row + kWarpgroupRows - 1) / kWarpgroupRows * 4;
}

}  // namespace pairsum::cuda
