// Float32 distances at any number of features on `mma.sync`, bound by the tensor cores and by the
// reads of their operands. Eight warps have 32 × 64 of a tile each, and both panels stream through
// shared memory 32 features at a time. Each chunk's exact high·high joins the total with one
// rounding.
#include "cuda/kernels/common/long_sums.cuh"
#include "cuda/kernels/sm80/split_products.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kThreads = 8 * kWarp;
constexpr int kSteps = 4;
constexpr int kStageSteps = 2;

struct Stage {
  Chunk<kStageSteps> rows;
  Chunk<kStageSteps> columns;
};
using Stream = Stages<Stage, 2, kThreads>;

template <class Reduction>
__global__ void __launch_bounds__(kThreads, 1)
    mma_f32_long(const __grid_constant__ Launch<float> launch,
                 const __grid_constant__ Reduction reduction) {
  const Item& item = launch.items[blockIdx.x];
  Stream& stream = Stream::open();
  const int warp = warp_index();
  const int steps = (launch.dim + kStepFeatures - 1) / kStepFeatures;

  int coming_column = item.column;
  int coming_step = 0;
  const int column_end = item.column_end;
  const int row = item.row + warp / 2 * kWarp;
  const auto fetch = [&](unsigned turn) {
    if (coming_column < column_end) {
      Stage& stage = stream.fill(turn);
      const auto load = [&](Chunk<kStageSteps>& to, const Side<float>& side, int position) {
        const auto& chunk = reinterpret_cast<const Chunk<kSteps>*>(
            &margins_at(launch, side, position) + 1)[coming_step / kSteps];
#pragma unroll
        for (int part = 0; part < 2; ++part) {
          stream.copy(turn, to.parts[part], chunk.parts[part][coming_step % kSteps * 2],
                      sizeof to.parts[part]);
        }
      };
      load(stage.rows, launch.targets, row);
      load(stage.columns, launch.sources, coming_column);
      coming_step += kStageSteps;
      if (coming_step >= steps) {
        coming_step = 0;
        coming_column += kTile;
      }
    }
    stream.commit();
  };
  for (int turn = 0; turn < stream.kAhead; ++turn) fetch(turn);

  const int half = warp % 2 * (kTile / 2);
  const int own_slot = warp / 2 * kWarp + lane() % 16 + lane() / 16 * kTile;
  unsigned turn = 0;
  for (int column = item.column; column < column_end; column += kTile) {
    SplitSums<2> sums;
    float totals[64] = {};
    SetAside<float, 64> earlier;
    const auto take = [&](SplitSums<2>::Sums& from) {
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        float& sum = sums.at(from, i / 32, i / 8 % 4, i % 8);
        totals[i] += sum;
        sum = 0;
      }
    };
#pragma unroll 1
    for (int first = 0; first < steps; first += kSteps) {
      if (first > 0 && first % (kSumChunks * kSteps) == 0) {
        take(sums.small);
        earlier.take(totals, first == kSumChunks * kSteps);
      }
#pragma unroll 1
      for (int left = min(steps - first, kSteps); left > 0; left -= kStageSteps, ++turn) {
        const Stage& stage = stream.wait(turn);
        fetch(turn + stream.kAhead);
        const auto add_step = [&](int step) {
          RowFragments rows;
#pragma unroll
          for (int i = 0; i < 4; ++i)
            ptx::load_matrices(rows[i / 2][i % 2],
                               stage.rows.parts[i / 2][2 * step] + own_slot + i % 2 * 16);
          sums.add_step(rows, stage.columns.parts[0][2 * step] + half,
                        stage.columns.parts[1][2 * step] + half, kTile);
        };
        add_step(0);
        if (left > 1) add_step(1);
      }
      take(sums.large);
    }
    take(sums.small);
    if (steps > kSumChunks * kSteps) earlier.give_back(totals);

    if (row >= item.row_end) continue;
    OwnRows<4, true> rows(launch, row + first_row_of_lane());
    rows.follow(launch, column);
    Tile<float, 4, 2> tile(rows.first, column + half);
    auto epilogue = begin_epilogue(reduction, tile, item);
    const OwnColumns<2> columns(margins_at(launch, launch.sources, column),
                                panel_norms(launch.sources, column, strip_of(launch, row)), half);
    const auto dot = [&](int group, int h, int i) { return totals[(group * 4 + h) * 8 + i]; };
    const float highest = rows.to_squares(tile, dot, columns, launch.gram_factor);
    repair<true>(tile, launch, item, highest, MarginLimits<float>{launch});
    epilogue.finish(tile, launch, item);
  }
}

}  // namespace

Tiles<float> mma_f32_long_tiles(const Geometry& geometry) {
  return split_tiles<kSteps, false>(
      geometry,
      {kThreads, sizeof(Stream),
       []<class Reduction>(std::type_identity<Reduction>) { return mma_f32_long<Reduction>; }},
      kTile);
}

}  // namespace pairsum::cuda
