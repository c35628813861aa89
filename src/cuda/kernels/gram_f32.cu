// Float32 distances from the Gram form, as three or four float16 products on Hopper's `wgmma`.
//
// Up to 128 features, three warpgroups keep 64 rows each in registers while panels stream past, and
// take turns between the tensor cores and the epilogue. Above about 40 features the tensor cores,
// and the power that they draw, are the bound; below, the epilogue's 9 instructions a pair are.
// With more features both panels stream through shared memory, 64 features at a time.
#include <algorithm>
#include <cmath>

#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/pipeline.cuh"
#include "cuda/kernels/split_f16.cuh"
#include "cuda/kernels/warpgroups.cuh"

namespace pairsum::cuda {
namespace {

using WarpTile = Tile<float, 2, 4>;

/// A lane's two rows, for one of the block's warps.
struct OwnRows {
  int first;
  float norms[2];
  float highest_limit;

  __device__ __forceinline__ OwnRows(const Launch<float>& launch, const Item& item, int warp)
      : first(item.row + warp / 2 * kWarp + warp % 2 * 4 + first_row_of_lane()) {
    const Margins<float>& margins = margins_at(launch, launch.rows, first);
    const int point = first & (kTile - 1);
    norms[0] = margins.norms[point];
    norms[1] = margins.norms[point + 2];
    highest_limit = fmaxf(margins.limits[point], margins.limits[point + 2]);
  }

  /// Fills the tile with squares, and returns the `highest` argument of `repair`.
  __device__ __forceinline__ float to_squares(WarpTile& tile, const float (&dots)[64], int column,
                                              const Margins<float>& other, float factor) const {
    tile.first_row = first;
    tile.first_column = column;
#pragma unroll
    for (int group = 0; group < 4; ++group) {
      const auto others = load_run<8>(&other.norms[kWarp * group + 8 * quad_lane()]);
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int h = i / 8;
        const int k = i % 8;
        const float dot = dots[16 * group + k / 2 * 4 + 2 * h + k % 2];
        tile.at(group, h, k) = fmaf(dot, factor, norms[h] + others.at[k]);
      }
    }
    const auto limits = load_run<4>(other.highest_limits);
    return highest_limit +
           fmaxf(fmaxf(limits.at[0], limits.at[1]), fmaxf(limits.at[2], limits.at[3]));
  }
};

__device__ __forceinline__ int busy_warps(const Item& item) {
  return (item.row_end - item.row + kWarpgroupRows - 1) / kWarpgroupRows * 4;
}

template <int Steps>
struct Short {
  /// Up to 64 features the fourth product hides behind the epilogue, and makes repairs rarer.
  static constexpr bool kWhole = Steps <= 4;
  static constexpr int kStages = Steps <= 4 ? 4 : 3;
  struct Panel {
    Margins<float> margins;
    Chunk<Steps> chunk;
  };
  using Stream = Pipeline<Panel, kStages>;
};
constexpr int kShortSteps = 8;
constexpr int kShortWarpgroups = 3;

template <int Steps>
__device__ __forceinline__ void load_rows(std::uint32_t (&a)[2][Steps][4],
                                          const Launch<float>& launch, int first_row) {
  const auto& own =
      *reinterpret_cast<const Chunk<Steps>*>(&margins_at(launch, launch.rows, first_row) + 1);
  const int slot = slot_of(first_row & (kTile - 1));
#pragma unroll
  for (int i = 0; i < 2 * Steps * 4; ++i) {
    const int part = i / (4 * Steps);
    const int slab = i / 2 % (2 * Steps);
    a[part][slab / 2][i % 4] =
        __ldg(reinterpret_cast<const std::uint32_t*>(&own.parts[part][slab][slot + i % 2 * 8]) +
              quad_lane());
  }
}

template <int Steps>
__global__ void __launch_bounds__(kShortWarpgroups* kWarpgroup, 1)
    gram_f32_short(const __grid_constant__ Launch<float> launch) {
  using Panel = typename Short<Steps>::Panel;
  constexpr int kAhead = 2;
  const Item item = launch.items[blockIdx.x];
  auto& stream = Short<Steps>::Stream::open(busy_warps(item));
  const int warp = warp_index();
  if (warp >= busy_warps(item)) return;

  const auto fetch = [&](unsigned turn) {
    const int column = item.column + turn * kTile;
    if (warp != 0 || column >= item.column_end) return;
    Panel& panel = stream.fill(turn, sizeof(Panel));
    stream.copy(turn, &panel, packed_panel(launch, launch.columns, column), sizeof(Panel));
  };
  for (int turn = 0; turn < kAhead; ++turn) fetch(turn);

  const OwnRows rows(launch, item, warp);
  std::uint32_t a[2][Steps][4];
  load_rows(a, launch, rows.first);

  unsigned turn = 0;
  for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
    prefetch_weights<kTile>(launch, column);
    const Panel& panel = stream.wait(turn);
    const ptx::Operand b(&panel.chunk);
    float dots[64];
    multiply_parts<Steps, Short<Steps>::kWhole>(
        dots, [&](int row_part, int column_part, int step, bool add) {
          ptx::wgmma_f16(dots, a[row_part][step], b.step(column_part * Steps + step), add);
        });
    WarpTile tile;
    const float highest = rows.to_squares(tile, dots, column, panel.margins, launch.gram_factor);
    stream.release(turn);
    fetch(turn + kAhead);

    // The block's rows span two panels, and the later one has already met the earlier.
    if (item.credit == Credit::diagonal && column + kTile <= item.row + 16 * warp) continue;
    repair<false>(tile, launch, item, highest, packed_limits(launch));
    finish(tile, launch, item);
  }
}

constexpr int kLongSteps = 4;
using LongChunk = Chunk<kLongSteps>;
struct LongStage {
  LongChunk rows;
  LongChunk columns;
};
using LongStream = Pipeline<LongStage, 3>;

__global__ void __launch_bounds__(kFedThreads, 1)
    gram_f32_long(const __grid_constant__ Launch<float> launch) {
  const Item item = launch.items[blockIdx.x];
  LongStream& stream = LongStream::open(busy_warps(item));
  const int chunks = launch.packed_bytes / sizeof(LongChunk);
  unsigned turn = 0;

  const auto produce = [&] {
    const auto chunks_at = [&](const Side<float>& side, int position) {
      return reinterpret_cast<const LongChunk*>(&margins_at(launch, side, position) + 1);
    };
    for (int column = item.column; column < item.column_end; column += kTile) {
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        LongStage& stage = stream.fill(turn, sizeof(LongStage));
        stream.copy(turn, &stage.rows, chunks_at(launch.rows, item.row) + chunk, sizeof(LongChunk));
        stream.copy(turn, &stage.columns, chunks_at(launch.columns, column) + chunk,
                    sizeof(LongChunk));
      }
    }
  };

  const auto consume = [&](int warp) {
    if (warp >= busy_warps(item)) return;
    const OwnRows rows(launch, item, warp);
    for (int column = item.column; column < item.column_end; column += kTile) {
      const Margins<float>& other = margins_at(launch, launch.columns, column);
      ptx::prefetch(&other.norms[lane() * 8 % kTile]);
      prefetch_weights<kTile>(launch, column);
      float totals[64] = {};
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        const LongStage& stage = stream.wait(turn);
        const ptx::Operand a(&stage.rows.parts[0][0][warp / 4 * kWarpgroupRows]);
        const ptx::Operand b(&stage.columns);
        float dots[64];
        multiply_parts<kLongSteps, false>(
            dots, [&](int row_part, int column_part, int step, bool add) {
              ptx::wgmma_f16(dots, a.step(row_part * kLongSteps + step),
                             b.step(column_part * kLongSteps + step), add);
            });
        stream.release(turn);
#pragma unroll
        for (int i = 0; i < 64; ++i) totals[i] += dots[i];
      }
      WarpTile tile;
      const float highest = rows.to_squares(tile, totals, column, other, launch.gram_factor);
      repair<true>(tile, launch, item, highest, packed_limits(launch));
      finish(tile, launch, item);
    }
  };
  split_roles(produce, consume);
}

/// Roundings of a square, relative to the norms: 4 in the tensor cores and 2 in the norms.
constexpr double kRoundings = 6;

template <int Steps = 1>
Tiles<float> short_tiles(Index dim) {
  if constexpr (Steps < kShortSteps) {
    if (dim > Steps * kStepFeatures) return short_tiles<Steps + 1>(dim);
  }
  return {.entry = {gram_f32_short<Steps>, kShortWarpgroups * kWarpgroup,
                    sizeof(typename Short<Steps>::Stream)},
          .rows = kShortWarpgroups * kWarpgroupRows,
          .pack = {pack_split<Steps, Short<Steps>::kWhole>, kTile},
          .packed_bytes = sizeof(typename Short<Steps>::Panel),
          .rounding = kRoundings * 0x1p-24};
}

Tiles<float> long_tiles(Index dim) {
  const Index chunks = ceil_div(dim, kLongSteps * kStepFeatures);
  return {.entry = {gram_f32_long, kFedThreads, sizeof(LongStream)},
          .rows = kTile,
          .pack = {pack_split<kLongSteps, false>, kTile},
          .packed_bytes = static_cast<int>(sizeof(Margins<float>) + chunks * sizeof(LongChunk)),
          .rounding = (kRoundings + 0.35 * static_cast<double>(chunks)) * 0x1p-24};
}

}  // namespace

Tiles<float> gram_f32_tiles(const Geometry& geometry) {
  const Index dim = geometry.dim;
  Tiles<float> tiles = dim <= kShortSteps * kStepFeatures ? short_tiles(dim) : long_tiles(dim);
  // Most coordinates come to at most 2⁹: float16 then has room for points 100 times further out,
  // and full precision for those 1,000 times further in. The clamp keeps 1 / scale² a normal float.
  tiles.scale = std::ldexp(1.0, 8 - std::ilogb(std::clamp(geometry.reach, 0x1p-40, 0x1p50)));
  return tiles;
}

}  // namespace pairsum::cuda
