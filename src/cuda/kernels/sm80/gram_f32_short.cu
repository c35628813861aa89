// Float32 distances at up to 128 features on `mma.sync`, bound by the tensor cores and, at few
// features, by the epilogue. Four warps keep 32 rows each in registers while the columns stream
// past 32 at a time. Blocks are small, so that one's epilogue overlaps with another's products.
#include "cuda/kernels/sm80/split_products.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kWarps = kTile / kWarp;
constexpr int kThreads = kWarps * kWarp;

template <int Steps>
struct Stage {
  Slot slabs[4 * Steps][kWarp];  ///< The high part's, and then the low part's.
};

template <int Steps>
using Stream = Stages<Stage<Steps>, Steps <= 7 ? 3 : 2, kThreads>;

template <int Steps>
__device__ __forceinline__ const Slot* slots_at(const Launch<float>& launch,
                                                const Side<float>& side, int position) {
  return reinterpret_cast<const Slot*>(&margins_at(launch, side, position) + 1) +
         (position & (kTile - 1));
}

template <int Steps, class Reduction>
__global__ void __launch_bounds__(kThreads, Steps <= 3 ? 3 : 2)
    mma_f32_short(const __grid_constant__ Launch<float> launch,
                  const __grid_constant__ Reduction reduction) {
  const Item item = launch.items[blockIdx.x];
  auto& stream = Stream<Steps>::open();
  const int warp = warp_index();
  const int row = item.row + warp * kWarp;
  // Whole panels, since a stored patch must have its padding written too.
  const int end = item.column + panels_of(item) * kTile;

  const auto fetch = [&](unsigned turn) {
    const int column = item.column + turn * kWarp;
    if (column < end) {
      const Slot* from = slots_at<Steps>(launch, launch.sources, column) + warp * kTile + lane();
      Slot* to = &stream.fill(turn).slabs[warp][lane()];
#pragma unroll
      for (int i = 0; i < Steps; ++i) ptx::copy_async(to + i * kThreads, from + i * kWarps * kTile);
    }
    stream.commit();
  };
  for (int turn = 0; turn < stream.kAhead; ++turn) fetch(turn);

  OwnRows<4, true> rows(launch, row + first_row_of_lane());
  RowFragments fragments[Steps];
  const auto* words =
      reinterpret_cast<const std::uint32_t*>(slots_at<Steps>(launch, launch.targets, row)) + lane();
#pragma unroll
  for (int i = 0; i < 16 * Steps; ++i) {
    const int slab = i / 4 % (2 * Steps);
    fragments[slab / 2][i / (8 * Steps)][i % 4 / 2][slab % 2 * 2 + i % 2] =
        __ldg(words + (i / 4 * kTile + i % 4 * 8) * 4);
  }

  unsigned turn = 0;
  for (int column = item.column; column < end; column += kWarp, ++turn) {
    const Stage<Steps>& stage = stream.wait(turn);
    fetch(turn + stream.kAhead);
    if (row >= item.row_end) continue;
    Tile<float, 4, 1> tile(rows.first, column);
    auto epilogue = begin_epilogue(reduction, tile, item);
    rows.follow(launch, column);
    const OwnColumns<1> columns(margins_at(launch, launch.sources, column),
                                panel_norms(launch.sources, column, strip_of(launch, item.row)),
                                column & (kTile - 1));
    SplitSums<1> sums;
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      sums.add_step(fragments[step], stage.slabs[2 * step], stage.slabs[2 * (Steps + step)], kWarp);
    }
    const auto dot = [&](int group, int h, int i) {
      return sums.at(sums.large, group, h, i) + sums.at(sums.small, group, h, i);
    };
    const float highest = rows.to_squares(tile, dot, columns, launch.gram_factor);
    repair<false>(tile, launch, item, highest, MarginLimits<float>{launch});
    epilogue.finish(tile, launch, item);
  }
}

}  // namespace

Tiles<float> mma_f32_short_tiles(const Geometry& geometry) {
  return with_steps(geometry.dim, [&](auto steps) {
    constexpr int kSteps = steps();
    return split_tiles<kSteps, false>(geometry,
                                      {kThreads, sizeof(Stream<kSteps>),
                                       []<class Reduction>(std::type_identity<Reduction>) {
                                         return mma_f32_short<kSteps, Reduction>;
                                       }},
                                      kTile);
  });
}

}  // namespace pairsum::cuda
