// A warpgroup's 64 rows of at most 128 features, which stay in its registers while panels stream
// past. That halves the reads of shared memory. The power that the tensor cores draw is then the
// bound, so a tile takes no instruction that it can do without.
#pragma once

#include "cuda/kernels/sm90/wgmma_tiles.cuh"

namespace pairsum::cuda {

template <int Steps, bool Local>
class HeldRows {
 public:
  using Panel = ShortPanel<Steps>;

  __device__ __forceinline__ HeldRows(const Launch<float>& launch, int first_row)
      : margins_(launch, first_row) {
    const auto& own =
        *reinterpret_cast<const Panel*>(packed_panel(launch, launch.targets, first_row));
    const auto word = [&](int part, int slab, int h, int pair) {
      const auto& run = own.chunk.parts[part][slab][slot_of(first_row & (kTile - 1)) + 8 * h];
      return __ldg(reinterpret_cast<const std::uint32_t*>(&run) + pair);
    };
#pragma unroll
    for (int i = 0; i < 2 * Steps * 4; ++i) {
      const int slab = i / 2 % (2 * Steps);
      parts_[i / (4 * Steps)][slab / 2][i % 4] = word(i / (4 * Steps), slab, i % 2, quad_lane());
    }
    if (!folds(launch)) return;
#pragma unroll
    for (int h = 0; h < 2; ++h) parts_[1][kLast][2 + h] = word(0, 2 * kLast, h, quad_lane() % 2);
  }

  [[nodiscard]] __device__ __forceinline__ int first() const { return margins_.first; }

  /// Call it before each tile.
  __device__ __forceinline__ void follow(const Launch<float>& launch, int column) {
    if (!margins_.follow(launch, column)) return;
    const int row = (ptx::opaque(first()) & -kWarpgroupRows) + 2 * lane();
    const float* norms =
        panel_norms(launch.targets, row, strip_of(launch, column)) + (row & (kTile - 1));
    const float limit =
        __ldg(&margins_at(launch, launch.targets, row).far_limits[row % kTile / kWarp]);
    far_ = __all_sync(kAllLanes, fminf(__ldg(norms), __ldg(norms + 1)) >= limit);
  }

  /// Fills the tile with squares.
  __device__ __forceinline__ void multiply(Tile<float, 2, 4>& tile, const Panel& panel,
                                           const Launch<float>& launch) {
    float dots[64];
    const ptx::Operand<> b(&panel.chunk);
    const auto step = [&](int row_part, int column_part, int index, bool add) {
      ptx::wgmma_f16(dots, parts_[row_part][index], b.step(column_part * Steps + index), add);
    };
    coarse_ = Local && far_ && is_far(panel.margins);
    if (coarse_) {
      ptx::wgmma_begin();
#pragma unroll
      for (int index = 0; index < Steps; ++index) step(0, 0, index, index > 0);
      ptx::wgmma_finish(dots);
    } else if (folds(launch)) {
      // The last step takes one slab of each part: [low, high, high] by [high, low, high].
      const ptx::Operand<2 * Steps * kTile> last(panel.chunk.parts[0][2 * kLast]);
      ptx::wgmma_begin();
#pragma unroll
      for (int parts = 2; parts >= 0; --parts) {
        if (parts == 0) ptx::wgmma_f16(dots, parts_[1][kLast], last.step(0), true);
#pragma unroll
        for (int index = 0; index < kLast; ++index)
          step(parts / 2, parts % 2, index, parts < 2 || index > 0);
      }
      ptx::wgmma_finish(dots);
    } else {
      multiply_parts<Steps, Panel::kWhole>(dots, step);
    }
    highest_ = margins_.to_squares(tile, dots_of<2>(dots), OwnColumns<4>(panel.margins, 0),
                                   launch.gram_factor);
  }

  /// Repairs them, which no longer needs the panel.
  __device__ __forceinline__ void mend(Tile<float, 2, 4>& tile, const Launch<float>& launch,
                                       const Item& item) const {
    if (!coarse_) repair<false>(tile, launch, item, highest_, MarginLimits<float>{launch});
  }

 private:
  static constexpr int kLast = Steps - 1;

  __device__ __forceinline__ static bool folds(const Launch<float>& launch) {
    return !Panel::kWhole && has_short_step(launch.dim);
  }

  /// Every warp of the warpgroup comes to the same answer.
  __device__ __forceinline__ static bool is_far(const Margins<float>& margins) {
    const auto norms = load_run<4>(&margins.norms[4 * lane()]);
    const float least = fminf(fminf(norms.at[0], norms.at[1]), fminf(norms.at[2], norms.at[3]));
    return __all_sync(kAllLanes, least >= margins.far_limits[lane() / 8]);
  }

  OwnRows<2, Local> margins_;
  std::uint32_t parts_[2][Steps][4];  ///< High and low.
  bool far_ = false;     ///< Whether all 64 rows have reached their far limits in this cell.
  bool coarse_ = false;  ///< Whether the latest tile took only the high parts.
  float highest_ = 0;
};

}  // namespace pairsum::cuda
