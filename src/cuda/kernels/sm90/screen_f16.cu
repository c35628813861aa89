// Lower bounds on squares for a search, from one float16 product instead of three. Warpgroups
// keep 64 rows each in registers while panels stream past. Queueing the candidates leaves the
// tensor cores idle for part of the time, and with many features so does reading panels from L2.
//
// Rounding both points to float16 moves 2·u·v by at most 2⁻¹⁰·N, for the N of core/gram.hpp. The
// tensor cores' truncation and all other roundings add less than 2⁻¹³·N. The norms are packed
// smaller by that share, so a value is never above its square, and nothing needs a repair.
#include "cuda/kernels/sm90/wgmma_tiles.cuh"

namespace pairsum::cuda {
namespace {

/// No centred coordinate then overflows a float16.
constexpr double kScale = 1.0 / (Index{1} << (kDiagonalExponent - 15));

template <int Steps>
struct ScreenPanel {
  Margins<float> margins;
  Run<__half, 8> slabs[2 * Steps][kTile];
};

template <int Steps>
using Stream = Pipeline<ScreenPanel<Steps>, Steps <= 12   ? 4
                                            : Steps <= 16 ? 3
                                                          : 2>;

/// As many as their registers allow.
template <int Steps>
constexpr int kWarpgroups = Steps <= 12 ? 3 : 2;

/// The exact coordinates are of type T.
template <class T>
__global__ void pack_screen(const Packing<float> packing) {
  const T* exact = reinterpret_cast<const T*>(packing.exact) +
                   Index{blockIdx.x} * packing.dim * kTile + threadIdx.x;
  auto* margins =
      reinterpret_cast<Margins<float>*>(packing.packed + Index{blockIdx.x} * packing.packed_bytes);
  auto* slots = reinterpret_cast<Run<__half, 8>*>(margins + 1) + slot_of(threadIdx.x);
  const int slabs = (packing.packed_bytes - int{sizeof *margins}) / (kTile * int{sizeof *slots});
  double norm = 0;
  for (int slab = 0; slab < slabs; ++slab) {
    Run<__half, 8> rounded;
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const int feature = 8 * slab + k;
      const double u =
          feature < packing.dim ? exact[feature * kTile] - packing.centres[feature] : 0;
      norm = fma(u, u, norm);
      rounded.at[k] = __float2half(static_cast<float>(u * kScale));
    }
    slots[slab * kTile] = rounded;
  }
  margins->set(static_cast<float>(norm * (1 - kScreenShare)), 0);
}

template <int Steps>
__global__ void __launch_bounds__(fed_threads(kWarpgroups<Steps>), 1)
    screen_f16(const __grid_constant__ Launch<float> launch,
               const __grid_constant__ CollectNear near) {
  using Panel = ScreenPanel<Steps>;
  const Item item = launch.items[blockIdx.x];
  auto& stream = open_shared<Stream<Steps>>(busy_flat_warps(item));
  __shared__ NearQueue::Memory queues[4 * kWarpgroups<Steps>];
  const bool mirrored = item.mirror != Mirror::none;
  unsigned turn = 0;

  const auto produce = [&] {
    for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
      const auto& from =
          *reinterpret_cast<const Panel*>(packed_panel(launch, launch.sources, column));
      // The limits of a repair are not needed, and make room for those of the sources' lists.
      const float* limits =
          mirrored ? near.limits + (column - near.first_target) : from.margins.limits;
      Panel& to = stream.fill(turn, 2 * sizeof to.margins.norms + sizeof to.slabs);
      stream.copy(turn, to.margins.norms, from.margins.norms, sizeof to.margins.norms);
      stream.copy(turn, to.margins.limits, limits, sizeof to.margins.limits);
      stream.copy(turn, to.slabs, from.slabs, sizeof to.slabs);
    }
  };

  const auto screen = [&]<Mirror kMirror>(Item item, int warp) {
    item.mirror = kMirror;
    const OwnRows<2, false> rows(launch, first_flat_row(item, warp));
    const auto& own =
        *reinterpret_cast<const Panel*>(packed_panel(launch, launch.targets, rows.first));
    const int slot = slot_of(rows.first & (kTile - 1));
    std::uint32_t a[Steps][4];
#pragma unroll
    for (int i = 0; i < 4 * Steps; ++i) {
      const auto* pairs =
          reinterpret_cast<const std::uint32_t*>(&own.slabs[i / 2][slot + i % 2 * 8]);
      a[i / 4][i % 4] = __ldg(pairs + quad_lane());
    }
    NearQueue queue(queues[warp]);
    for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
      Tile<float, 2, 4> tile(rows.first, column);
      auto epilogue = begin_epilogue(near, tile, item);
      const Panel& panel = stream.wait(turn);
      const ptx::Operand<> b(panel.slabs);
      float dots[64];
      ptx::wgmma_begin();
#pragma unroll
      for (int step = 0; step < Steps; ++step)
        ptx::wgmma_f16(dots, a[step], b.step(step), step > 0);
      ptx::wgmma_finish(dots);
      rows.to_squares(tile, dots_of<2>(dots), OwnColumns<4>(panel.margins, 0), launch.gram_factor);
      const unsigned runs =
          kMirror == Mirror::none ? 0 : epilogue.mirrored_runs(tile, panel.margins.limits);
      stream.release(turn);
      epilogue.finish(tile, item, queue, runs);
    }
    queue.flush(near, item, rows.first - static_cast<int>(near.first_target), 0);
  };
  // Without mirror images, the loop is compiled without their code.
  const auto consume = [&](int warp) {
    if (warp >= busy_flat_warps(item)) return;
    if (mirrored) {
      screen.template operator()<Mirror::all>(item, warp);
    } else {
      screen.template operator()<Mirror::none>(item, warp);
    }
  };
  split_roles<kWarpgroups<Steps>>(produce, consume);
}

template <int Steps, int... More>
Tiles<float> tiles_among(const Geometry& geometry) {
  if constexpr (sizeof...(More) > 0) {
    if (geometry.dim > Steps * kStepFeatures) return tiles_among<More...>(geometry);
  }
  return {.entries = {fed_threads(kWarpgroups<Steps>), sizeof(Stream<Steps>),
                      []<class Reduction>(std::type_identity<Reduction>) {
                        if constexpr (std::is_same_v<Reduction, CollectNear>) {
                          return screen_f16<Steps>;
                        } else {
                          return nullptr;
                        }
                      }},
          .rows = kWarpgroups<Steps> * kWarpgroupRows,
          .pack = {geometry.precision == Precision::f32 ? pack_screen<float> : pack_screen<double>,
                   kTile},
          .packed_bytes = sizeof(ScreenPanel<Steps>),
          .scale = kScale,
          .repairs = false};
}

}  // namespace

Tiles<float> screen_f16_tiles(const Geometry& geometry) {
  return tiles_among<2, 4, 6, 8, 12, 16, kScreenDim / kStepFeatures>(geometry);
}

}  // namespace pairsum::cuda
