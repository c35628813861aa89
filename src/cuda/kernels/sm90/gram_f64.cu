// Float64 distances from the Gram form, on Hopper's FP64 tensor cores, at any dimension.
//
// Matrix and scalar FP64 instructions share one pipe, and that pipe is the bound: a pair costs d /
// 2 slots in it for the product and about 9 for the root and the sums. Sixteen warps, each with a
// 32 × 32 tile, keep it busy while some of them wait for shuffles or loads. Both panels stream
// through shared memory 16 features at a time, which takes 16 bytes a clock from L2.
#include <algorithm>

#include "cuda/kernels/common/long_sums.cuh"
#include "cuda/kernels/common/margins.cuh"
#include "cuda/kernels/epilogues/epilogues.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/sm90/dmma_tile.cuh"
#include "cuda/kernels/sm90/pipeline.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 16 * kWarp;
constexpr int kStageSteps = 4;
constexpr int kStages = 6;
constexpr int kAhead = 3;

/// A sum starts again after this many features, which bounds its error at any dimension.
constexpr int kSumFeatures = 1024;
constexpr int kSumSteps = kSumFeatures / 4;

/// The sums start from the norms, and are then the squares times this.
constexpr double kNormFactor = -0.5;

struct Stage {
  DmmaStep rows[kStageSteps];
  DmmaStep columns[kStageSteps];
};
using Stream = Pipeline<Stage, kStages>;

/// A panel is its `Margins`, with each norm times `kNormFactor`, and then its steps.
__global__ void pack(const Packing<double> packing) {
  const double* exact = packing.exact + Index{blockIdx.x} * packing.dim * kTile + threadIdx.x;
  auto* margins =
      reinterpret_cast<Margins<double>*>(packing.packed + Index{blockIdx.x} * packing.packed_bytes);
  Norm sum;
  for (int feature = 0; feature < round_up(packing.dim, 4); ++feature) {
    const double x = feature < packing.dim
                         ? exact[Index{feature} * kTile] - packing.centre_of(blockIdx.x)[feature]
                         : 0;
    dmma_element(reinterpret_cast<DmmaStep*>(margins + 1), slot_of(threadIdx.x), feature) = x;
    sum.add(x);
  }
  const double norm = sum.value();
  margins->set(kNormFactor * norm, packing.budget.limit(packing.rounding * norm, norm));
}

template <bool Long, class Reduction>
__global__ void __launch_bounds__(kThreads, 1)
    gram_f64(const __grid_constant__ Launch<double> launch,
             const __grid_constant__ Reduction reduction) {
  const Item item = launch.items[blockIdx.x];
  const int row_groups = (item.row_end - item.row + kWarp - 1) / kWarp;
  Stream& stream = open_shared<Stream>(4 * row_groups);
  const int warp = warp_index();
  const int row_group = warp / 4;
  const int column_group = warp % 4;
  if (row_group >= row_groups) return;

  const int steps = (launch.dim + 3) / 4;
  __builtin_assume(steps > 0);
  const unsigned turns_per_panel = (steps + kStageSteps - 1) / kStageSteps;
  const unsigned turns = turns_per_panel * panels_of(item);
  const auto fetch = [&](unsigned turn) {
    if (warp != 0 || turn >= turns) return;
    const int step = turn % turns_per_panel * kStageSteps;
    const int column = item.column + turn / turns_per_panel * kTile;
    const int bytes = min(steps - step, kStageSteps) * sizeof(DmmaStep);
    const int offset = sizeof(Margins<double>) + step * sizeof(DmmaStep);
    Stage& stage = stream.fill(turn, 2 * bytes);
    stream.copy(turn, stage.rows, packed_panel(launch, launch.targets, item.row) + offset, bytes);
    stream.copy(turn, stage.columns, packed_panel(launch, launch.sources, column) + offset, bytes);
  };
  for (int turn = 0; turn < kAhead; ++turn) fetch(turn);

  unsigned turn = 0;
  for (int column = item.column; column < item.column_end; column += kTile) {
    Tile<double, 4, 1> tile(item.row + kWarp * row_group + first_row_of_lane(),
                            column + kWarp * column_group);
    const Margins<double>& own = margins_at(launch, launch.targets, item.row);
    const Margins<double>& other = margins_at(launch, launch.sources, column);

    // Start from the columns' norms, which saves an addition for each pair.
    DmmaTile product;
    const double* norms = panel_norms(launch.sources, column, strip_of(launch, item.row));
    const auto halves = load_constant_run<8>(&norms[tile.column(0) - column]);
#pragma unroll
    for (int i = 0; i < 32; ++i) product.at(i / 8, i % 8) = halves.at[i % 8];
    const double highest =
        __ldg(&own.highest_limits[row_group]) + __ldg(&other.highest_limits[column_group]);
    if (column + kTile < item.column_end) {
      const Margins<double>& next = margins_at(launch, launch.sources, column + kTile);
      const double* next_norms = norms + launch.sources.norms.panel_bytes / sizeof(double);
      ptx::prefetch(lane() < 8 ? &next_norms[kWarp * column_group + 4 * lane()]
                               : next.highest_limits);
    }

    const auto add_steps = [&](int count) {
      __builtin_assume(count > 0);
      for (int left = count; left > 0; left -= kStageSteps, ++turn) {
        fetch(turn + kAhead);
        const Stage& stage = stream.wait(turn);
        const auto a = dmma_operand(stage.rows, row_group);
        const auto b = dmma_operand(stage.columns, column_group);
        if (left >= kStageSteps) {
#pragma unroll
          for (int step = 0; step < kStageSteps; step += 2) product.add_two_steps(a, b, step);
        } else {
#pragma unroll 1
          for (int step = 0; step < left; ++step) product.add_step(a, b, step);
        }
        stream.release(turn);
      }
    };
    if constexpr (Long) {
      SetAside<double, 32> earlier;
#pragma unroll 1
      for (int left = steps; left > 0; left -= kSumSteps) {
        add_steps(min(left, kSumSteps));
        earlier.take(product.c, left == steps);
      }
      earlier.give_back(product.c);
    } else {
      add_steps(steps);
    }

    const double* own_norms = panel_norms(launch.targets, item.row, strip_of(launch, column));
#pragma unroll
    for (int h = 0; h < 4; ++h) {
      const double norm = -2 * __ldg(&own_norms[tile.row(h) - item.row]);
#pragma unroll
      for (int i = 0; i < 8; ++i) tile.at(0, h, i) = fma(product.at(h, i), -2.0, norm);
    }
    repair<Long>(tile, launch, item, highest, MarginLimits<double>{launch});
    begin_epilogue(reduction, tile, item).finish(tile, launch, item);
  }
}

}  // namespace

Tiles<double> gram_f64_tiles(const Geometry& geometry) {
  const Index terms = std::min<Index>(geometry.dim, kSumFeatures) + geometry.dim / kSumFeatures;
  return {.entries = {kThreads, sizeof(Stream),
                      [&]<class Reduction>(std::type_identity<Reduction>) {
                        return geometry.dim > kSumFeatures ? gram_f64<true, Reduction>
                                                           : gram_f64<false, Reduction>;
                      }},
          .rows = kTile,
          .pack = {pack, kTile},
          .packed_bytes = static_cast<int>(sizeof(Margins<double>) +
                                           ceil_div(geometry.dim, 4) * sizeof(DmmaStep)),
          // Each term rounds a partial sum that, in the square, is at most twice the norms, or with
          // local norms three times those and the square itself.
          .rounding = static_cast<double>((geometry.local_centres ? 3 : 2) * terms + 6) * 0x1p-53 +
                      local_rounding(geometry),
          .norm_factor = kNormFactor};
}

}  // namespace pairsum::cuda
