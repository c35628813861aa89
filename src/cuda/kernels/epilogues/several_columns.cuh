// The epilogue for `SeveralColumns`. It multiplies the tile by 8 columns of weights at a time on
// the tensor cores, straight from the registers: a lane's 8 neighbouring entries of a row are its
// share of the first operand. For a mirrored tile it transposes the registers, and does the same
// again.
#pragma once

#include "cuda/kernels/common/tf32.cuh"
#include "cuda/kernels/epilogues/product_sums.cuh"
#include "cuda/kernels/epilogues/weighted_sum.cuh"
#include "cuda/ptx/dmma.cuh"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {

/// sums[2·h + e] += Σ entries[8·h + i]·weights[i] over the lanes of a quad, where the weights are
/// those of lane group 2·quad_lane() + e. Each sum is over 32 entries, like a stage of the wide
/// kernels.
__device__ __forceinline__ void add_products(float (&sums)[8], const float* entries,
                                             const Run<float, 8>& weights) {
  float large[8] = {};
  float small[8] = {};
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    std::uint32_t b[2][2];
#pragma unroll
    for (int slab = 0; slab < 2; ++slab) split_tf32(weights.at[i + slab], b[0][slab], b[1][slab]);
#pragma unroll
    for (int m = 0; m < 2; ++m) {
      std::uint32_t a[2][4];
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        // Kept for the next columns, the parts would take twice the tile's registers.
        cut_tf32(ptx::opaque(entries[8 * (2 * m + k % 2) + i + k / 2]), a[0][k], a[1][k]);
      }
      ptx::mma_tf32(small + 4 * m, a[1], b[0]);
      ptx::mma_tf32(large + 4 * m, a[0], b[0]);
      ptx::mma_tf32(small + 4 * m, a[0], b[1]);
    }
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) sums[i] += large[i] + small[i];
}

__device__ __forceinline__ void add_products(double (&sums)[8], const double* entries,
                                             const Run<double, 8>& weights) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
#pragma unroll
    for (int m = 0; m < 2; ++m) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
      ptx::dmma_k4(sums + 4 * m, entries[16 * m + i], entries[16 * m + 8 + i], weights.at[i]);
#else
      ptx::mma_f64(sums + 4 * m, entries[16 * m + i], weights.at[i]);
      ptx::mma_f64(sums + 4 * m + 2, entries[16 * m + 8 + i], weights.at[i]);
#endif
    }
  }
}

/// Transposes 32 × 32 entries. A lane has two neighbours of a row in each block of 8 × 8.
template <class T>
__device__ __forceinline__ void transpose(T* entries) {
  const bool odd = quad() % 2 != 0;
  const int from = 8 * quad_lane() + quad() / 2;
  T turned[32];
#pragma unroll
  for (int block = 0; block < 16; ++block) {
    const T* pair = entries + block / 4 * 8 + block % 4 * 2;
    const T first = __shfl_sync(kAllLanes, odd ? pair[1] : pair[0], from + (odd ? 4 : 0));
    const T second = __shfl_sync(kAllLanes, odd ? pair[0] : pair[1], from + (odd ? 0 : 4));
    turned[block % 4 * 8 + block / 4 * 2] = odd ? second : first;
    turned[block % 4 * 8 + block / 4 * 2 + 1] = odd ? first : second;
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) entries[i] = turned[i];
}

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
    // Each run of weights is loaded while other work goes on.
    const auto load = [&](int first, int position) {
      return load_constant_run<8>(weights_at(first + quad(), position));
    };
    Run<T, 8> weights = load(0, tile.column(0));
    apply_formula<Math>(launch.formula, tile.values);
#pragma unroll 1
    for (int first = 0; first < count(); first += 8) {
      T sums[8];
      clear(sums);
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        add_products(sums, &tile.at(group, 0, 0),
                     group == 0 ? weights : load(first, tile.column(group)));
      }
      const bool turns = mirrored && first + 8 >= count();
      weights = load(turns ? 0 : first + 8, turns ? row + 8 * quad_lane() : tile.column(0));
      deposit<Side == Joined::rows>(sums, first, row);
    }
    if (!mirrored) return;
#pragma unroll
    for (int group = 0; group < Groups; ++group) transpose(&tile.at(group, 0, 0));
#pragma unroll 1
    for (int first = 0; first < count(); first += 8) {
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        T sums[8];
        clear(sums);
        add_products(sums, &tile.at(group, 0, 0), weights);
        if (group == Groups - 1) weights = load(first + 8, row + 8 * quad_lane());
        deposit<Side == Joined::columns>(sums, first, tile.first_column + group * kWarp);
      }
    }
  }

 private:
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
