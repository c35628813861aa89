// Float32 distances at any number of features, bound by the tensor cores. Both panels stream
// through shared memory 64 features at a time, and each such chunk's product joins the total with
// one rounding.
#include "cuda/kernels/gram_f32.cuh"
#include "cuda/kernels/long_sums.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kSteps = 4;

struct Stage {
  Chunk<kSteps> rows;
  Chunk<kSteps> columns;
};
using Stream = Pipeline<Stage, 3>;

__global__ void __launch_bounds__(kFedThreads, 1)
    gram_f32_long(const __grid_constant__ Launch<float> launch) {
  const Item item = launch.items[blockIdx.x];
  Stream& stream = open_shared<Stream>(busy_flat_warps(item));
  const int chunks = launch.packed_bytes / sizeof(Chunk<kSteps>);
  unsigned turn = 0;

  const auto produce = [&] {
    const auto chunks_at = [&](const Side<float>& side, int position) {
      return reinterpret_cast<const Chunk<kSteps>*>(&margins_at(launch, side, position) + 1);
    };
    for (int column = item.column; column < item.column_end; column += kTile) {
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        Stage& stage = stream.fill(turn, sizeof(Stage));
        stream.copy(turn, &stage.rows, chunks_at(launch.rows, item.row) + chunk, sizeof stage.rows);
        stream.copy(turn, &stage.columns, chunks_at(launch.columns, column) + chunk,
                    sizeof stage.columns);
      }
    }
  };

  const auto consume = [&](int warp) {
    if (warp >= busy_flat_warps(item)) return;
    const OwnRows<2> rows(launch, first_flat_row(item, warp));
    for (int column = item.column; column < item.column_end; column += kTile) {
      const Margins<float>& other = margins_at(launch, launch.columns, column);
      ptx::prefetch(lane() < 16 ? &other.norms[8 * lane()] : other.highest_limits);
      Tile<float, 2, 4> tile(rows.first, column);
      const Weights weights(tile, launch, item);
      float totals[64] = {};
      SetAside<float, 64> earlier;
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        if (chunk > 0 && chunk % kSumChunks == 0) earlier.take(totals, chunk == kSumChunks);
        const Stage& stage = stream.wait(turn);
        const ptx::Operand a(stage.rows.parts[0][0] + warp / 4 * kWarpgroupRows);
        const ptx::Operand b(&stage.columns);
        float dots[64];
        multiply_parts<kSteps, false>(dots, [&](int row_part, int column_part, int step, bool add) {
          ptx::wgmma_f16(dots, a.step(row_part * kSteps + step),
                         b.step(column_part * kSteps + step), add);
        });
        stream.release(turn);
#pragma unroll
        for (int i = 0; i < 64; ++i) totals[i] += dots[i];
      }
      if (chunks > kSumChunks) earlier.give_back(totals);
      const float highest =
          rows.to_squares(tile, totals, OwnColumns<4>(other, 0), launch.gram_factor);
      repair<true>(tile, launch, item, highest, MarginLimits<float>{launch});
      finish(tile, weights, launch, item);
    }
  };
  split_roles(produce, consume);
}

}  // namespace

Tiles<float> gram_f32_long_tiles(const Geometry& geometry) {
  return split_tiles<kSteps, false>(geometry, {gram_f32_long, kFedThreads, sizeof(Stream)}, kTile);
}

}  // namespace pairsum::cuda
