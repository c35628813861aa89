// A tile of 32 rows as the first operand of a product with 8 columns of weights, straight from the
// registers: a lane's 8 neighbouring entries of a row are its share of the operand.
//
// `prepare(weights)` takes a lane's 8 weights of column `quad()`. `multiply(sums, group, prepared)`
// then adds a group's products to sums[2·h + e], which is that of row h and column
// 2·quad_lane() + e. Each is over 32 entries, like a stage of the wide kernels. `transpose()` turns
// each group's 32 × 32 entries.
#pragma once

#include "cuda/kernels/common/scaled_f16.cuh"
#include "cuda/kernels/common/tf32.cuh"
#include "cuda/kernels/common/tile.cuh"
#include "cuda/ptx/dmma.cuh"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {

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
        split_tf32(ptx::opaque(entries[8 * (2 * m + k % 2) + i + k / 2]), a[0][k], a[1][k]);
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
__device__ __forceinline__ void transpose_entries(T* entries) {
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

/// The tile itself, in float64 or as TF32 parts.
template <class T, int Groups>
struct PlainOperand {
  Tile<T, 4, Groups>& tile;

  __device__ __forceinline__ static Run<T, 8> prepare(const Run<T, 8>& weights) { return weights; }

  __device__ __forceinline__ void multiply(T (&sums)[8], int group, const Run<T, 8>& weights) {
    add_products(sums, &tile.at(group, 0, 0), weights);
  }

  __device__ __forceinline__ void transpose() {
#pragma unroll
    for (int group = 0; group < Groups; ++group) transpose_entries(&tile.at(group, 0, 0));
  }
};

/// Float16 parts, for a tile that has a `scale_for_range`. They fit the tile's registers, and so
/// are split only once.
template <int Groups>
class F16Operand {
 public:
  struct Weights {
    std::uint32_t parts[2][4];
    float units[2];
  };

  __device__ __forceinline__ F16Operand(Tile<float, 4, Groups>& tile, float scale)
      : unit_(inverse_of_power(scale)) {
#pragma unroll
    for (int i = 0; i < 16 * Groups; ++i) {
      const float* pair = tile.values + 2 * i;
      split_pair(pair[0] * scale, pair[1] * scale, word(i / 16, 0, i / 4 % 4, i % 4),
                 word(i / 16, 1, i / 4 % 4, i % 4));
    }
  }

  [[nodiscard]] __device__ __forceinline__ Weights prepare(const Run<float, 8>& weights) const {
    const float scale = scale_of_quad(weights.at);
    Weights split;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      split_pair(weights.at[2 * i] * scale, weights.at[2 * i + 1] * scale, split.parts[0][i],
                 split.parts[1][i]);
    }
    const float unit = unit_ * inverse_of_power(scale);
#pragma unroll
    for (int e = 0; e < 2; ++e)
      split.units[e] = __shfl_sync(kAllLanes, unit, 8 * quad_lane() + 4 * e);
    return split;
  }

  /// The small products come first, because the tensor cores truncate as they add.
  __device__ __forceinline__ void multiply(float (&sums)[8], int group, const Weights& weights) {
    float products[8] = {};
#pragma unroll
    for (int parts = 2; parts >= 0; --parts) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        ptx::mma_f16(products + 4 * (i % 2), parts_[group][parts / 2][i % 2][i / 2],
                     weights.parts[parts % 2] + i / 2 * 2);
      }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i] = fmaf(products[i], weights.units[i % 2], sums[i]);
  }

  __device__ __forceinline__ void transpose() {
    F16Operand before = *this;
#pragma unroll
    for (int i = 0; i < 32 * Groups; ++i) {
      word(i / 32, i / 16 % 2, i % 4, i / 4 % 4) =
          ptx::transposed(before.word(i / 32, i / 16 % 2, i / 4 % 4, i % 4));
    }
  }

 private:
  /// Of a lane's row h and its columns 2·pair and the next.
  __device__ __forceinline__ std::uint32_t& word(int group, int part, int h, int pair) {
    return parts_[group][part][h / 2][pair / 2][pair % 2 * 2 + h % 2];
  }

  std::uint32_t parts_[Groups][2][2][2][4];  ///< [group][high, low][16 rows][16 sources]
  float unit_;
};

}  // namespace pairsum::cuda
