// Float32 distances at up to 128 features, where the epilogue is the bound: with few features, or
// several columns of weights. A warp's tile is 32 × 64 instead of 16 × 128, which halves the
// shuffles and atomics for the columns' sums. The rows wait in shared memory, which leaves
// registers for four warpgroups. Those work as two teams; a team takes every other panel, half for
// each member.
#include "cuda/kernels/sm90/wgmma_tiles.cuh"

namespace pairsum::cuda {
namespace {

constexpr int kTeams = 2;
constexpr int kWarpgroups = 2 * kTeams;
constexpr int kTeamWarps = 8;

using TallTile = Tile<float, 4, 2>;

/// The warpgroups start their products in turn. Left alone they fall into step, and then all queue
/// for the tensor cores, or all for the square roots.
struct Relay {
  std::uint64_t arrivals[kWarpgroups];

  __device__ __forceinline__ void init() {
    for (std::uint64_t& arrival : arrivals) ptx::barrier_init(&arrival, 4);
  }
  __device__ __forceinline__ void take(unsigned warpgroup, unsigned turn) {
    // A new barrier counts as having finished a phase of parity 1, which starts the first runner.
    ptx::barrier_wait(&arrivals[warpgroup], (turn ^ (warpgroup == 0)) & 1);
  }
  __device__ __forceinline__ void pass(unsigned warpgroup) {
    if (lane() == 0) ptx::barrier_arrive(&arrivals[(warpgroup + 1) % kWarpgroups]);
  }
};

template <int Steps>
struct Shared {
  static constexpr int kStages = Steps <= 2 ? 4 : Steps <= 4 ? 2 : 1;
  static constexpr int kAhead = (kStages + 1) / 2;

  Pipeline<Chunk<Steps>, 1> rows;
  Pipeline<ShortPanel<Steps>, kStages> columns[kTeams];
  Relay relay;

  __device__ __forceinline__ void init(int consumer_warps) {
    rows.init(consumer_warps);
    for (auto& stream : columns) stream.init(consumer_warps);
    relay.init();
  }
};

/// Starts the sums at half the norms, in the packed points' units.
template <class Rows>
__device__ __forceinline__ void start_from_norms(float (&sums)[64], const Rows& rows,
                                                 const OwnColumns<2>& columns, float to_packed) {
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    sums[product_index<4>(i / 32, i / 8 % 4, i % 8)] =
        fmaf(columns.norms[i / 32].at[i % 8], to_packed, rows.norms[i / 8 % 4] * to_packed);
  }
}

template <int Steps, bool Local, class Reduction>
__global__ void __launch_bounds__(kWarpgroups* kWarpgroup, 1)
    gram_f32_tall(const __grid_constant__ Launch<float> launch,
                  const __grid_constant__ Reduction reduction) {
  using Panel = ShortPanel<Steps>;
  const Item item = launch.items[blockIdx.x];
  auto& shared = open_shared<Shared<Steps>>(kTeamWarps);
  const unsigned warp = warp_index();
  auto& stream = shared.columns[warp / kTeamWarps];
  const int first_column = item.column + warp / kTeamWarps * kTile;
  const int half = warp / 4 % 2 * (kTile / 2);
  const int row = item.row + warp % 4 * kWarp;

  const auto column_of = [&](int turn) { return first_column + turn * kTeams * kTile; };
  const auto fetch = [&](unsigned turn) {
    const int column = column_of(turn);
    if (warp % kTeamWarps == kTeamWarps - 1 && column < item.column_end) {
      load_sources<Local>(stream, turn, launch, item, column);
    }
  };
  if (warp == 0) shared.rows.load(0, &margins_at(launch, launch.targets, item.row) + 1);
  for (int turn = 0; turn < shared.kAhead; ++turn) fetch(turn);
  OwnRows<4, Local> rows(launch, row + first_row_of_lane());
  const float to_packed = -1 / launch.gram_factor;
  [[maybe_unused]] const float root_of_factor = sqrtf(-launch.gram_factor);
  // Each product takes every other 8 slots, so that a warp gets all of one group of 32.
  const ptx::Operand<> a(&shared.rows.wait(0), 16);

  float sums[64];
  float highest = 0;
  const auto start_tile = [&](unsigned turn) {
    rows.follow(launch, column_of(turn));
    const Panel& panel = stream.wait(turn);
    if constexpr (Steps == 1) {
      // With one step, two instructions a pair for the norms would be a quarter of the work. So the
      // tensor cores subtract from the norms: high·high first, which cancels exactly, and then the
      // small products, whose truncation is at most 30 roundings of the square itself.
      const OwnColumns<2> columns(panel.margins, half);
      highest = rows.highest_limit + columns.highest_limit;
      start_from_norms(sums, rows, columns, to_packed);
    }
  };

  const auto finish_tile = [&](unsigned turn) {
    TallTile tile(rows.first, column_of(turn) + half);
    auto epilogue = begin_epilogue(reduction, tile, item);
    const Panel& panel = stream.stage(turn);
    const ptx::Operand<> b(panel.chunk.parts[0][0] + half);
    const auto multiply = [&](int row_part, int column_part, int step, bool add) {
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        ptx::wgmma_f16_half<Steps == 1>(sums, m, a.step(row_part * Steps + step, 8 * m),
                                        b.step(column_part * Steps + step), add);
      }
    };

    shared.relay.take(warp / 4, turn);
    if constexpr (Steps == 1) {
      ptx::wgmma_begin();
#pragma unroll
      for (int parts = 0; parts < 4; ++parts) multiply(parts / 2, parts % 2, 0, true);
      ptx::wgmma_finish(sums);
#pragma unroll
      for (int i = 0; i < 64; ++i) tile.values[i] = dots_of<4>(sums)(i / 32, i / 8 % 4, i % 8);
    } else {
      multiply_parts<Steps, Panel::kWhole>(sums, multiply);
      highest = rows.to_squares(tile, dots_of<4>(sums), OwnColumns<2>(panel.margins, half),
                                launch.gram_factor);
    }
    stream.release(turn);
    const bool suspect = any_below(tile.values, Steps == 1 ? highest * to_packed : highest);
    shared.relay.pass(warp / 4);
    fetch(turn + shared.kAhead);
    constexpr bool kJoins = std::is_same_v<Reduction, SeveralColumns>;
    if (row >= item.row_end && !(kJoins && item.mirror != Mirror::none)) return;

    if constexpr (Steps == 1) {
      if constexpr (std::is_same_v<Reduction, WeightedSum>) {
        // The Euclidean distance can stay in the packed units.
        if (launch.one_euclidean_column && is_mirrored(tile, item) && !suspect) {
          return epilogue.finish_euclidean(tile, item, root_of_factor);
        }
      }
#pragma unroll
      for (float& square : tile.values) square *= -launch.gram_factor;
    }
    if (__builtin_expect(suspect, 0)) {
      repair_suspects<false>(tile, launch, item, MarginLimits<float>{launch});
    }
    if constexpr (kJoins) {
      epilogue.template finish<Joined::columns>(tile, launch, item);
    } else {
      epilogue.finish(tile, launch, item);
    }
  };

  // Each turn starts the next. Within one turn, the compiler would delay the sums' start until it
  // holds the relay, while the other warpgroups wait.
  if (first_column >= item.column_end) return;
  start_tile(0);
  for (unsigned turn = 0;;) {
    finish_tile(turn);
    if (column_of(++turn) >= item.column_end) return;
    start_tile(turn);
  }
}

/// With more features, only several columns of weights make the epilogue the bound. A
/// gradient wants flat tiles, which add to its sums half as often.
template <int Steps, class Reduction>
constexpr bool kServes = std::is_base_of_v<WeightedSum, Reduction> ||
                         (!std::is_same_v<Reduction, StoreEntries> &&
                          !std::is_same_v<Reduction, Gradient> &&
                          Steps * kStepFeatures <= kTallDim);

}  // namespace

Tiles<float> gram_f32_tall_tiles(const Geometry& geometry) {
  return with_steps(geometry.dim, [&](auto steps) {
    constexpr int kSteps = steps();
    return split_tiles<kSteps, ShortPanel<kSteps>::kWhole>(
        geometry,
        {kWarpgroups * kWarpgroup, sizeof(Shared<kSteps>),
         [&]<class Reduction>(std::type_identity<Reduction>) {
           if constexpr (kServes<kSteps, Reduction>) {
             return geometry.local_centres
                        ? gram_f32_tall<kSteps, true, Reduction>
                        : gram_f32_tall<kSteps, kOnlyLocal<Reduction>, Reduction>;
           } else {
             return nullptr;
           }
         }},
        kTile, kTeams);
  });
}

}  // namespace pairsum::cuda
