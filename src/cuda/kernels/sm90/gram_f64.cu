// Float64 distances from the Gram form, on Hopper's FP64 tensor cores, at any dimension.
//
// Matrix and scalar FP64 instructions share one pipe, and that pipe is the bound: a pair costs d /
// 2 slots in it for the product and about 9 for the root and the sums. Sixteen warps, each with a
// 32 × 32 tile, keep it busy while some of them wait for shuffles or loads. Both panels stream
// through shared memory 16 features at a time, which takes 16 bytes a clock from L2.
#include "cuda/kernels/common/gram_f64.cuh"
#include "cuda/kernels/sm90/pipeline.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 16 * kWarp;
constexpr int kStageSteps = 4;
constexpr int kStages = 6;
constexpr int kAhead = 3;

struct Stage {
  DmmaStep rows[kStageSteps];
  DmmaStep columns[kStageSteps];
};
using Stream = Pipeline<Stage, kStages>;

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
  // The first four warps feed the pipeline in turn. One alone would fall behind the others.
  int coming_step = 0;
  int coming_column = item.column;
  const auto fetch = [&](unsigned turn) {
    if (warp == turn % 4 && coming_column < item.column_end) {
      const int bytes = min(steps - coming_step, kStageSteps) * sizeof(DmmaStep);
      Stage& stage = stream.fill(turn, 2 * bytes);
      stream.copy(turn, stage.rows, steps_at(launch, launch.targets, item.row) + coming_step,
                  bytes);
      stream.copy(turn, stage.columns,
                  steps_at(launch, launch.sources, coming_column) + coming_step, bytes);
    }
    coming_step += kStageSteps;
    if (coming_step < steps) return;
    coming_step = 0;
    coming_column += kTile;
  };
  for (int turn = 0; turn < kAhead; ++turn) fetch(turn);

  unsigned turn = 0;
  for (int column = item.column; column < item.column_end; column += kTile) {
    Tile<double, 4, 1> tile(item.row + kWarp * row_group + first_row_of_lane(),
                            column + kWarp * column_group);
    const Margins<double>& own = margins_at(launch, launch.targets, item.row);
    const Margins<double>& other = margins_at(launch, launch.sources, column);

    DmmaTile product;
    const double* norms = panel_norms(launch.sources, column, strip_of(launch, item.row));
    start_from_norms(product, &norms[tile.column(0) - column]);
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
    sum_steps<Long>(product, steps, add_steps);
    to_squares(tile, product, panel_norms(launch.targets, item.row, strip_of(launch, column)));
    repair<Long>(tile, launch, item, highest, MarginLimits<double>{launch});
    auto epilogue = begin_epilogue(reduction, tile, item);
    if constexpr (std::is_same_v<Reduction, SeveralColumns>) {
      epilogue.template finish<Joined::rows>(tile, launch, item);
    } else {
      epilogue.finish(tile, launch, item);
    }
  }
}

}  // namespace

Tiles<double> gram_f64_tiles(const Geometry& geometry) {
  return f64_tiles(geometry,
                   {kThreads, sizeof(Stream),
                    [&]<class Reduction>(std::type_identity<Reduction>) {
                      return geometry.dim > kSumFeatures ? gram_f64<true, Reduction>
                                                         : gram_f64<false, Reduction>;
                    }},
                   kTile);
}

}  // namespace pairsum::cuda
