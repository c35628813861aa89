// Float32 distances at up to 128 features, where the tensor cores and the power that they draw are
// the bound. Three warpgroups keep 64 rows each in registers, which halves the reads of shared
// memory, and take turns between the tensor cores and the epilogue while panels stream past.
#include "cuda/kernels/sm90/wgmma_tiles.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kWarpgroups = 3;
constexpr int kAhead = 2;

template <int Steps>
using Stream = Pipeline<ShortPanel<Steps>, Steps <= 4 ? 4 : 3>;

template <int Steps>
__device__ __forceinline__ void load_rows(std::uint32_t (&a)[2][Steps][4],
                                          const Launch<float>& launch, int first_row) {
  const auto& own =
      *reinterpret_cast<const ShortPanel<Steps>*>(packed_panel(launch, launch.targets, first_row));
  const int slot = slot_of(first_row & (kTile - 1));
#pragma unroll
  for (int i = 0; i < 2 * Steps * 4; ++i) {
    const int part = i / (4 * Steps);
    const int slab = i / 2 % (2 * Steps);
    const auto* pairs =
        reinterpret_cast<const std::uint32_t*>(&own.chunk.parts[part][slab][slot + i % 2 * 8]);
    a[part][slab / 2][i % 4] = __ldg(pairs + quad_lane());
  }
}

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
  OwnRows<2, Local> rows(launch, first_flat_row(item, warp));
  std::uint32_t a[2][Steps][4];
  load_rows(a, launch, rows.first);

  unsigned turn = 0;
  for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
    Tile<float, 2, 4> tile(rows.first, column);
    auto epilogue = begin_epilogue(reduction, tile, item);
    rows.follow(launch, column);
    const Panel& panel = stream.wait(turn);
    const ptx::Operand<> b(&panel.chunk);
    float dots[64];
    multiply_parts<Steps, Panel::kWhole>(
        dots, [&](int row_part, int column_part, int step, bool add) {
          ptx::wgmma_f16(dots, a[row_part][step], b.step(column_part * Steps + step), add);
        });
    const float highest = rows.to_squares(tile, dots_of<2>(dots), OwnColumns<4>(panel.margins, 0),
                                          launch.gram_factor);
    if constexpr (std::is_same_v<Reduction, Gradient>) {
      // Its second product reads the panel again.
      fetch(turn + kAhead);
      repair<false>(tile, launch, item, highest, MarginLimits<float>{launch});
      epilogue.finish(tile, launch, item, PackedOffsets<Steps>{panel.margins, panel.chunk});
      stream.release(turn);
    } else {
      stream.release(turn);
      fetch(turn + kAhead);
      // The block's rows span two panels, and the later one has already met the earlier.
      if (item.mirror == Mirror::diagonal && column + kTile <= item.row + 16 * warp) continue;
      repair<false>(tile, launch, item, highest, MarginLimits<float>{launch});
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
