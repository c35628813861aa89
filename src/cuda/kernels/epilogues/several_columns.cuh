// The epilogue for `SeveralColumns`. It multiplies the tile by 8 columns of weights at a time on
// the tensor cores. For a mirrored tile it transposes the registers, and does the same again.
#pragma once

#include "cuda/kernels/epilogues/product_sums.cuh"
#include "cuda/kernels/epilogues/tile_operands.cuh"
#include "cuda/kernels/epilogues/weighted_sum.cuh"

namespace pairsum::cuda {

/// The atomic additions to the sums are this epilogue's bound. So where each four neighbouring
/// warps finish tiles with the same points on one side, they join their sums for those first.
enum class Joined { none, rows, columns };

template <class T, int Groups>
class TileEpilogue<SeveralColumns, T, 4, Groups> {
 public:
  using Values = Tile<T, 4, Groups>;

  __device__ __forceinline__ TileEpilogue(const SeveralColumns& batch, const Values&, const Item&)
      : batch_(batch) {}

  template <Joined Side = Joined::none>
  __device__ __forceinline__ void finish(Values& tile, const Launch<T>& launch, const Item& item) {
    const int row = tile.first_row & -kWarp;
    const bool mirrored = is_mirrored(tile, item);
    ptx::prefetch(weights_at(lane(), tile.first_column));
    if (Groups * sizeof(T) > 4) ptx::prefetch(weights_at(lane(), tile.first_column + 16 * Groups));
    if (mirrored) ptx::prefetch(weights_at(lane(), row));
    apply_formula<Math>(launch.formula, tile.values);
    if constexpr (sizeof(T) == 4) {
      const float scale =
          scale_for_range(least_rank(tile.values), most_rank<Values::kValues>(tile.values));
      if (scale != 0) return multiply<Side>(F16Operand<Groups>(tile, scale), tile, mirrored);
    }
    multiply<Side>(PlainOperand<T, Groups>{tile}, tile, mirrored);
  }

 private:
  template <Joined Side, class Operand>
  __device__ __forceinline__ void multiply(Operand entries, const Values& tile,
                                           bool mirrored) const {
    const int row = tile.first_row & -kWarp;
    const auto weights_for = [&](int first, int position) {
      return entries.prepare(load_constant_run<8>(weights_at(first + quad(), position)));
    };
#pragma unroll 1
    for (int first = 0; first < count(); first += 8) {
      T sums[8];
      clear(sums);
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        entries.multiply(sums, group, weights_for(first, tile.column(group)));
      }
      deposit<Side == Joined::rows>(sums, first, row);
    }
    if (!mirrored) return;
    entries.transpose();
#pragma unroll 1
    for (int first = 0; first < count(); first += 8) {
      const auto weights = weights_for(first, row + 8 * quad_lane());
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        T sums[8];
        clear(sums);
        entries.multiply(sums, group, weights);
        deposit<Side == Joined::columns>(sums, first, tile.first_column + group * kWarp);
      }
    }
  }

  /// Adding to -0 changes no value, so the compiler leaves out the first addition.
  __device__ __forceinline__ static void clear(T (&sums)[8]) {
#pragma unroll
    for (T& sum : sums) sum = -T{0};
  }

  [[nodiscard]] __device__ __forceinline__ int count() const {
    return static_cast<int>(batch_.count);
  }

  /// The last column stands in for those beyond it.
  [[nodiscard]] __device__ __forceinline__ const T* weights_at(int column, int position) const {
    return static_cast<const T*>(batch_.weights) + min(column, count() - 1) * batch_.weight_stride +
           position;
  }

  /// Adds the sums of 32 points and 8 columns.
  template <bool Joins>
  __device__ __forceinline__ void deposit(const T (&sums)[8], int first, int point) const {
    if constexpr (Joins) {
      add_joined_sums({batch_.sums.template at<T>(first, point), batch_.sums.stride}, sums,
                      count() - first);
    } else {
      add_product_sums(own_product_sums<T>(batch_.sums, point + first_row_of_lane(), first), sums,
                       count() - first);
    }
  }

  const SeveralColumns& batch_;
};

}  // namespace pairsum::cuda
