// Float32 Euclidean distances at up to 128 features times up to 64 columns of weights, bound by the
// tensor cores. A tile goes from the first product's registers straight into the second, as in
// FlashAttention. It credits only its rows: for its columns it would have to pass through shared
// memory, and their atomic additions would cost more than computing it again.
#include "cuda/kernels/sm90/held_rows.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kColumns = kFusedColumns;

/// The most in one floating-point sum. It bounds the drift of float32.
constexpr int kSummedPanels = 16;

/// The weights of a panel. Each half of it has a scale for each column, and a sum of its own.
struct PanelWeights {
  /// Word t of a group's slab s holds its sources 8·t + 2·s and the next, as a lane's tile does.
  Run<std::uint32_t, 4> parts[2][kTile / 8][kColumns];
  Run<float, 4> units[2][kColumns / 16][4];  ///< They undo the scales, in the order of the sums.
};

template <int Steps>
struct Stage {
  ShortPanel<Steps> panel;
  PanelWeights weights;
};

template <int Steps>
using Stream = Pipeline<Stage<Steps>, Steps <= 4 ? 3 : 2>;

/// A quad takes one column in one half of a panel.
__global__ void pack_panel_weights(const WeightPacking<float> packing) {
  PanelWeights& packed = reinterpret_cast<PanelWeights*>(packing.packed)[blockIdx.x];
  const int column = threadIdx.x / 8;
  const int half = quad() % 2;
  const float* own = packing.weights + column * packing.weight_stride + Index{blockIdx.x} * kTile +
                     half * 2 * kWarp + 8 * quad_lane();
  Run<float, 8> weights[2] = {};
  for (int group = 0; group < 2 && column < packing.count; ++group)
    weights[group] = load_constant_run<8>(own + group * kWarp);
  const float scale = fminf(scale_of_quad(weights[0].at), scale_of_quad(weights[1].at));
  if (quad_lane() == 0) {
    packed.units[half][column / 16][column % 8 / 2].at[column / 8 % 2 * 2 + column % 2] =
        inverse_of_power(scale);
  }
#pragma unroll
  for (int slab = 0; slab < 8; ++slab) {
    const float* pair = weights[slab / 4].at + slab % 4 * 2;
    split_pair(pair[0] * scale, pair[1] * scale,
               packed.parts[0][8 * half + slab][column].at[quad_lane()],
               packed.parts[1][8 * half + slab][column].at[quad_lane()]);
  }
}

/// Adds a tile of squares to the totals, or to the sums if its distances span too much for float16.
__device__ __forceinline__ void add_tile(float (&totals)[kColumns / 2], Tile<float, 2, 4>& tile,
                                         const PanelWeights& weights, const Launch<float>& launch,
                                         const WeightedSum& batch, const Item& item) {
  const auto root = [](int rank) { return rank_of(Math::sqrt(__int_as_float(rank))); };
  const float scale =
      scale_for_range<2 * kWarp>(root(least_rank(tile.values)), root(most_rank<64>(tile.values)));
  if (__builtin_expect(scale == 0, 0)) begin_epilogue(batch, tile, item).finish(tile, launch, item);
  const float unit = scale != 0 ? inverse_of_power(scale) : 0;
  const ptx::Operand<kColumns> b(&weights);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    std::uint32_t a[2][4][4];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float* pair = &tile.at(2 * half + i / 8, i % 2, i / 2 % 4 * 2);
      split_pair(Math::sqrt(pair[0]) * scale, Math::sqrt(pair[1]) * scale, a[0][i / 4][i % 4],
                 a[1][i / 4][i % 4]);
    }
    float sums[kColumns / 2];
    multiply_parts<4, false>(sums, [&](int row_part, int column_part, int step, bool add) {
      ptx::wgmma_f16(sums, a[row_part][step], b.step(8 * column_part + 4 * half + step), add);
    });
#pragma unroll
    for (int sixteen = 0; sixteen < kColumns / 16; ++sixteen) {
      const Run<float, 4> units = weights.units[half][sixteen][quad_lane()];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        float& total = totals[8 * sixteen + i];
        total = fmaf(sums[8 * sixteen + i], units.at[i / 4 * 2 + i % 2] * unit, total);
      }
    }
  }
}

__device__ __forceinline__ void deposit(float (&totals)[kColumns / 2], const WeightedSum& batch,
                                        int first_row) {
  Sums to = own_product_sums<float>(batch.sums, first_row, 0);
#pragma unroll
  for (int first = 0; first < kColumns; first += 8, to.limbs += 8 * to.stride) {
    const float* own = totals + first / 2;
    add_product_sums(to, {own[0], own[1], own[2], own[3]}, static_cast<int>(batch.count) - first);
  }
#pragma unroll
  for (float& total : totals) total = 0;
}

template <int Steps>
__global__ void __launch_bounds__(kFedThreads, 1)
    gram_f32_columns(const __grid_constant__ Launch<float> launch,
                     const __grid_constant__ FusedColumns fused) {
  const Item item = launch.items[blockIdx.x];
  auto& stream = open_shared<Stream<Steps>>(busy_flat_warps(item));
  unsigned turn = 0;

  const auto produce = [&] {
    const auto* weights = static_cast<const PanelWeights*>(fused.packed);
    for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
      Stage<Steps>& stage = stream.fill(turn, sizeof stage);
      copy_sources(stream, turn, stage.panel, launch, item, column);
      stream.copy(turn, &stage.weights, weights + column / kTile, sizeof stage.weights);
    }
  };

  const auto consume = [&](int warp) {
    if (warp >= busy_flat_warps(item)) return;
    HeldRows<Steps, true> rows(launch, first_flat_row(item, warp));
    float totals[kColumns / 2] = {};
    int in_strip = 0;
    for (int column = item.column; column < item.column_end; column += kTile, ++turn) {
      Tile<float, 2, 4> tile(rows.first(), column);
      rows.follow(launch, column);
      const Stage<Steps>& stage = stream.wait(turn);
      rows.multiply(tile, stage.panel, launch);
      rows.mend(tile, launch, item);
      add_tile(totals, tile, stage.weights, launch, fused.batch, item);
      stream.release(turn);
      if (++in_strip == fused.strip_panels) in_strip = 0;
      if (in_strip % kSummedPanels == 0 || column + kTile >= item.column_end)
        deposit(totals, fused.batch, rows.first());
    }
  };
  split_roles(produce, consume);
}

}  // namespace

FusedProduct gram_f32_columns_product(const Geometry& geometry) {
  FusedProduct product{.pack = {pack_panel_weights, 8 * kColumns},
                       .panel_bytes = sizeof(PanelWeights)};
  with_steps(geometry.dim, [&](auto steps) {
    product.entry = {gram_f32_columns<steps()>, kFedThreads, sizeof(Stream<steps()>)};
  });
  return product;
}

}  // namespace pairsum::cuda
