// What the float32 Gram kernels of every architecture share.
#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/kernels/common/split_f16.cuh"
#include "cuda/kernels/epilogues/epilogues.cuh"
#include "cuda/kernels/kernels.hpp"

namespace pairsum::cuda {

/// The margins of a lane's columns, from a panel's point `first` on.
template <int Groups>
struct OwnColumns {
  Run<float, 8> norms[Groups];
  float highest_limit = 0;

  __device__ __forceinline__ OwnColumns(const Margins<float>& margins, int first)
      : OwnColumns(margins, margins.norms, first) {}

  __device__ __forceinline__ OwnColumns(const Margins<float>& margins, const float* cell_norms,
                                        int first) {
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      norms[group] = load_run<8>(&cell_norms[first + kWarp * group + 8 * quad_lane()]);
      highest_limit = fmaxf(highest_limit, margins.highest_limits[first / kWarp + group]);
    }
  }
};

/// The margins of a lane's rows. `Local` says that each strip has its own centre; even the few
/// instructions that this takes cost 4% at few features.
template <int Rows, bool Local>
struct OwnRows {
  int first;
  int norms_end = 0;  ///< The end of the strip of sources that the norms are for.
  float norms[Rows];
  float highest_limit = 0;

  __device__ __forceinline__ OwnRows(const Launch<float>& launch, int first_row)
      : first(first_row) {
    const Margins<float>& margins = margins_at(launch, launch.targets, first);
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      if (!Local) norms[h] = margins.norms[(first & (kTile - 1)) + 2 * h];
      highest_limit = fmaxf(highest_limit, margins.limits[(first & (kTile - 1)) + 2 * h]);
    }
  }

  /// Call it before each tile. Returns whether that is in another cell than the last.
  __device__ __forceinline__ bool follow(const Launch<float>& launch, int column) {
    if (!Local || __builtin_expect(column < norms_end, 1)) return false;
    const int strip = strip_of(launch, column);
    norms_end = (strip + 1) * launch.strip;
    const int row = ptx::opaque(first);
    const float* own = panel_norms(launch.targets, row, strip) + (row & (kTile - 1));
#pragma unroll
    for (int h = 0; h < Rows; ++h) norms[h] = __ldg(own + 2 * h);
    return true;
  }

  /// Fills the tile with squares from `dot(group, h, i)`, and returns the `highest` argument of
  /// `repair`.
  template <int Groups, class Dot>
  __device__ __forceinline__ float to_squares(Tile<float, Rows, Groups>& tile, Dot dot,
                                              const OwnColumns<Groups>& columns,
                                              float factor) const {
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
#pragma unroll
      for (int h = 0; h < Rows; ++h) {
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          tile.at(group, h, i) =
              fmaf(dot(group, h, i), factor, norms[h] + columns.norms[group].at[i]);
        }
      }
    }
    return highest_limit + columns.highest_limit;
  }
};

/// A sum over chunks starts again after this many, which bounds its error at any dimension.
inline constexpr int kSumChunks = 16;

/// A kernel's tiles, for points that are packed in chunks of `Steps`. It is static, like all that
/// names a shared kernel, so that the linker never gives another GPU the copy built for Hopper.
template <int Steps, bool Whole>
static Tiles<float> split_tiles(const Geometry& geometry, const Entries<float>& entries, int rows,
                                int panels = 1) {
  const Index chunks = ceil_div(geometry.dim, Steps * kStepFeatures);
  // A short step that takes all its products at once truncates once more.
  const Index additions = std::min<Index>(chunks, kSumChunks) - 1 + (chunks - 1) / kSumChunks +
                          (!Whole && chunks == 1 && has_short_step(geometry.dim) ? 2 : 0);
  // Local norms, which reach 2⁹⁶, must fit a float in the packed units too.
  const double reach =
      std::clamp(geometry.reach, geometry.local_centres ? 0x1p-6 : 0x1p-40, 0x1p50);
  return {.entries = entries,
          .rows = rows,
          .panels = panels,
          .pack = {pack_split<Steps, Whole>, kTile},
          .packed_bytes = static_cast<int>(sizeof(Margins<float>) + chunks * sizeof(Chunk<Steps>)),
          // Most coordinates come to at most 2⁹: float16 then has room for points 100 times further
          // out, and precision for those 1,000 times further in. 1 / scale² must be a normal float.
          .scale = std::ldexp(1.0, 8 - std::ilogb(reach)),
          // 4 roundings in the tensor cores, 2 in the norms, and those of the sum over chunks.
          .rounding = static_cast<double>(6 + additions) * 0x1p-24 + added_rounding(geometry),
          .usual_loss = Whole ? 0 : usual_low_share(lesser(geometry.dim, Steps * kStepFeatures))};
}

/// Calls `make` with the number of steps that `dim` needs, as a constant.
template <int Steps = 1, class Make>
auto with_steps(Index dim, Make make) {
  if constexpr (Steps * kStepFeatures < kShortDim) {
    if (dim > Steps * kStepFeatures) return with_steps<Steps + 1>(dim, make);
  }
  return make(std::integral_constant<int, Steps>{});
}

}  // namespace pairsum::cuda
