// Float32 distances at up to 128 features, where the tensor cores and the power that they draw are
// the bound. Three warpgroups hold their rows, and take turns between the tensor cores and the
// epilogue.
#include "cuda/kernels/sm90/held_rows.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kWarpgroups = 3;
constexpr int kAhead = 2;

template <int Steps>
using Stream = Pipeline<ShortPanel<Steps>, Steps <= 4 ? 4 : 3>;

template <int Steps, bool Local, class Reduction>
__global__ void __launch_bounds__(kWarpgroups* kWarpgroup, 1)
    gram_f32_flat(const __grid_constant__ Launch<float> launch,
                  const __grid_constant__ Reduction reduction) {
  using Panel = ShortPanel<Steps>;
  const Item item = launch.items[blockIdx.x];
  auto& stream = open_shared<Stream<Steps>>(busy_flat_warps(item));
  const int warp = warp_index();
  if (warp >= busy_flat_warps(item)) return;

  const auto fetch = [&](unsigned turn) {
    const int column = item.column + turn * kTile;
    if (warp == 0 && column < item.column_end)
      load_sources<Local>(stream, turn, launch, item, column);
  };
  for (int turn = 0; turn < kAhead; ++turn) fetch(turn);
  HeldRows<Steps, Local> rows(launch, first_flat_row(item, warp));

  unsigned turn = 0;
  for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
    Tile<float, 2, 4> tile(rows.first(), column);
    auto epilogue = begin_epilogue(reduction, tile, item);
    rows.follow(launch, column);
    const Panel& panel = stream.wait(turn);
    rows.multiply(tile, panel, launch);
    if constexpr (std::is_same_v<Reduction, Gradient>) {
      // Its second product reads the panel again.
      fetch(turn + kAhead);
      rows.mend(tile, launch, item);
      epilogue.finish(tile, launch, item, PackedOffsets<Steps>{panel.margins, panel.chunk});
      stream.release(turn);
    } else {
      stream.release(turn);
      fetch(turn + kAhead);
      // The block's rows span two panels, and the later one has already met the earlier.
      if (item.mirror == Mirror::diagonal && column + kTile <= item.row + 16 * warp) continue;
      rows.mend(tile, launch, item);
      epilogue.finish(tile, launch, item);
    }
  }
}

}  // namespace

Tiles<float> gram_f32_flat_tiles(const Geometry& geometry) {
  return with_steps(geometry.dim, [&](auto steps) {
    constexpr int kSteps = steps();
    return split_tiles<kSteps, ShortPanel<kSteps>::kWhole>(
        geometry,
        {kWarpgroups * kWarpgroup, sizeof(Stream<kSteps>),
         [&]<class Reduction>(std::type_identity<Reduction>) {
           if constexpr (kIsPlain<Reduction>) {
             return geometry.local_centres
                        ? gram_f32_flat<kSteps, true, Reduction>
                        : gram_f32_flat<kSteps, kOnlyLocal<Reduction>, Reduction>;
           } else {
             return nullptr;
           }
         }},
        kWarpgroups * kWarpgroupRows);
  });
}

}  // namespace pairsum::cuda
