// Float64 distances from the Gram form on `mma.sync`, at any dimension, bound by the FP64 tensor
// cores. Eight warps have 32 × 32 of a tile each, and half a panel of rows and a panel of columns
// stream through shared memory 8 features at a time. Two such blocks fit a multiprocessor of any
// GPU.
#include "cuda/kernels/common/gram_f64.cuh"
#include "cuda/kernels/sm80/stages.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kRowGroups = 2;
constexpr int kThreads = 4 * kRowGroups * kWarp;
constexpr int kStageSteps = 2;

struct Stage {
  double rows[kStageSteps][kRowGroups][4][kWarp];
  DmmaStep columns[kStageSteps];
};
using Stream = Stages<Stage, 3, kThreads>;

template <bool Long, class Reduction>
__global__ void __launch_bounds__(kThreads, 2)
    mma_f64(const __grid_constant__ Launch<double> launch,
            const __grid_constant__ Reduction reduction) {
  const Item& item = launch.items[blockIdx.x];
  Stream& stream = Stream::open();
  const int warp = warp_index();
  const int steps = (launch.dim + 3) / 4;
  const int first_row = item.row;
  const int column_end = item.column_end;

  int coming_column = item.column;
  int coming_step = 0;
  const auto fetch = [&](unsigned turn) {
    if (coming_column < column_end) {
      Stage& stage = stream.fill(turn);
      const DmmaStep* rows = steps_at(launch, launch.targets, first_row) + coming_step;
      const DmmaStep* columns = steps_at(launch, launch.sources, coming_column) + coming_step;
#pragma unroll
      for (int step = 0; step < kStageSteps; ++step) {
        if (coming_step + step == steps) break;
        stream.copy(turn, stage.rows[step], rows[step][first_row % kTile / kWarp],
                    sizeof stage.rows[step]);
        stream.copy(turn, stage.columns[step], columns[step], sizeof stage.columns[step]);
      }
      coming_step += kStageSteps;
      if (coming_step >= steps) {
        coming_step = 0;
        coming_column += kTile;
      }
    }
    stream.commit();
  };
  for (int turn = 0; turn < stream.kAhead; ++turn) fetch(turn);

  unsigned turn = 0;
  for (int column = item.column; column < column_end; column += kTile) {
    Tile<double, 4, 1> tile(first_row + warp / 4 * kWarp + first_row_of_lane(),
                            column + warp % 4 * kWarp);
    DmmaTile product;
    start_from_norms(product, panel_norms(launch.sources, column, strip_of(launch, first_row)) +
                                  (tile.column(0) - column));
    sum_steps<Long>(product, steps, [&](int count) {
#pragma unroll 1
      for (int left = count; left > 0; left -= kStageSteps, ++turn) {
        const Stage& stage = stream.wait(turn);
        fetch(turn + stream.kAhead);
        const auto a = [&](int step, int n) { return stage.rows[step][warp / 4][n][lane()]; };
#pragma unroll
        for (int step = 0; step < kStageSteps; ++step) {
          if (step < left)
            product.add_step_by_eights(a, dmma_operand(stage.columns, warp % 4), step);
        }
      }
    });
    if (first_row + warp / 4 * kWarp >= item.row_end) continue;
    to_squares(tile, product, panel_norms(launch.targets, first_row, strip_of(launch, column)));
    const double highest =
        __ldg(&margins_at(launch, launch.targets, first_row)
                   .highest_limits[tile.first_row % kTile / kWarp]) +
        __ldg(&margins_at(launch, launch.sources, column).highest_limits[warp % 4]);
    repair<Long>(tile, launch, item, highest, MarginLimits<double>{launch});
    begin_epilogue(reduction, tile, item).finish(tile, launch, item);
  }
}

}  // namespace

Tiles<double> mma_f64_tiles(const Geometry& geometry) {
  return f64_tiles(geometry,
                   {kThreads, sizeof(Stream),
                    [&]<class Reduction>(std::type_identity<Reduction>) {
                      return geometry.dim > kSumFeatures ? mma_f64<true, Reduction>
                                                         : mma_f64<false, Reduction>;
                    }},
                   kRowGroups * kWarp);
}

}  // namespace pairsum::cuda
