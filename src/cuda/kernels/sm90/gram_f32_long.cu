// Float32 distances at any number of features, bound by the tensor cores. Both panels stream
// through shared memory 64 features at a time, and each such chunk's product joins the total with
// one rounding. Steps of the last chunk that hold only padding are neither copied nor multiplied.
#include "cuda/kernels/common/long_sums.cuh"
#include "cuda/kernels/sm90/wgmma_tiles.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kSteps = 4;

struct Stage {
  Chunk<kSteps> rows;
  Chunk<kSteps> columns;
};
using Stream = Pipeline<Stage, 3>;

__device__ __forceinline__ void load_steps(Stream& stream, unsigned turn, const Chunk<kSteps>& rows,
                                           const Chunk<kSteps>& columns, int steps) {
  const int part_bytes = steps * (sizeof rows.parts[0] / kSteps);
  Stage& stage = stream.fill(turn, 4 * part_bytes);
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    stream.copy(turn, stage.rows.parts[part], rows.parts[part], part_bytes);
    stream.copy(turn, stage.columns.parts[part], columns.parts[part], part_bytes);
  }
}

/// `multiply_parts` for a number of steps that is known only at run time.
template <int Steps = kSteps, class Multiply>
__device__ __forceinline__ void multiply_steps(float (&dots)[64], int steps, Multiply multiply) {
  if constexpr (Steps > 1) {
    if (steps < Steps) return multiply_steps<Steps - 1>(dots, steps, multiply);
  }
  multiply_parts<Steps, false>(dots, multiply);
}

template <bool Local, class Reduction>
__global__ void __launch_bounds__(kFedThreads, 1)
    gram_f32_long(const __grid_constant__ Launch<float> launch,
                  const __grid_constant__ Reduction reduction) {
  const Item item = launch.items[blockIdx.x];
  Stream& stream = open_shared<Stream>(busy_flat_warps(item));
  const int chunks = launch.packed_bytes / sizeof(Chunk<kSteps>);
  const int steps = (launch.dim + kStepFeatures - 1) / kStepFeatures;
  const auto steps_of = [&](int chunk) { return min(steps - chunk * kSteps, kSteps); };
  unsigned turn = 0;

  const auto produce = [&] {
    const auto chunks_at = [&](const Side<float>& side, int position) {
      return reinterpret_cast<const Chunk<kSteps>*>(&margins_at(launch, side, position) + 1);
    };
    for (int column = item.column; column < item.column_end; column += kTile) {
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        load_steps(stream, turn, chunks_at(launch.targets, item.row)[chunk],
                   chunks_at(launch.sources, column)[chunk], steps_of(chunk));
      }
    }
  };

  const auto consume = [&](int warp) {
    if (warp >= busy_flat_warps(item)) return;
    OwnRows<2, Local> rows(launch, first_flat_row(item, warp));
    for (int column = item.column; column < item.column_end; column += kTile) {
      const Margins<float>& other = margins_at(launch, launch.sources, column);
      const float* norms =
          Local ? panel_norms(launch.sources, column, strip_of(launch, item.row)) : other.norms;
      rows.follow(launch, column);
      ptx::prefetch(lane() < 16 ? &norms[8 * lane()] : other.highest_limits);
      Tile<float, 2, 4> tile(rows.first, column);
      auto epilogue = begin_epilogue(reduction, tile, item);
      float totals[64] = {};
      SetAside<float, 64> earlier;
      for (int chunk = 0; chunk < chunks; ++chunk, ++turn) {
        if (chunk > 0 && chunk % kSumChunks == 0) earlier.take(totals, chunk == kSumChunks);
        const Stage& stage = stream.wait(turn);
        const ptx::Operand<> a(stage.rows.parts[0][0] + warp / 4 * kWarpgroupRows);
        const ptx::Operand<> b(&stage.columns);
        float dots[64];
        multiply_steps(dots, steps_of(chunk),
                       [&](int row_part, int column_part, int step, bool add) {
                         ptx::wgmma_f16(dots, a.step(row_part * kSteps + step),
                                        b.step(column_part * kSteps + step), add);
                       });
        stream.release(turn);
#pragma unroll
        for (int i = 0; i < 64; ++i) totals[i] += dots[i];
      }
      if (chunks > kSumChunks) earlier.give_back(totals);
      const float highest = rows.to_squares(tile, dots_of<2>(totals),
                                            OwnColumns<4>(other, norms, 0), launch.gram_factor);
      repair<true>(tile, launch, item, highest, MarginLimits<float>{launch});
      epilogue.finish(tile, launch, item);
    }
  };
  split_roles(produce, consume);
}

}  // namespace

Tiles<float> gram_f32_long_tiles(const Geometry& geometry) {
  return split_tiles<kSteps, false>(
      geometry,
      {kFedThreads, sizeof(Stream),
       [&]<class Reduction>(std::type_identity<Reduction>) {
         if constexpr (kIsPlain<Reduction>) {
           return geometry.local_centres ? gram_f32_long<true, Reduction>
                                         : gram_f32_long<kOnlyLocal<Reduction>, Reduction>;
         } else {
           return nullptr;
         }
       }},
      kTile);
}

}  // namespace pairsum::cuda
