// A float32 tile's part of a gradient on the tensor cores. About the tile's first target c,
//
//   Σ w·(t - x) = (t - c)·Σ w - Σ w·(x - c),
//
// and the last sum is a matrix product, of float16 parts as in the Gram form. Its error is below
// 100·2⁻²⁴·Σ |w|·R, where R is the greatest ‖x - c‖, which the tile itself holds. The bound allows
// 10⁻⁴·Σ |w|·‖t - x‖, so this serves the tiles in which no pair is much nearer than R.
#pragma once

#include <cuda_fp16.h>

#include <climits>

#include "cuda/kernels/epilogues/product_sums.cuh"
#include "cuda/ptx/mma.cuh"

namespace pairsum::cuda {

/// The power of two that takes a size into [2¹⁴, 2¹⁵), or as near as float32 allows.
__device__ __forceinline__ float scale_to_f16(float size) {
  return __int_as_float((268 - max(__float_as_int(size) >> 23, 27)) << 23);
}

__device__ __forceinline__ float inverse_of_power(float power) {
  return __int_as_float((254 << 23) - __float_as_int(power));
}

/// Two neighbouring values as their high and low parts.
__device__ __forceinline__ void split_pair(float first, float second, std::uint32_t& high,
                                           std::uint32_t& low) {
  const __half2 rounded = __floats2half2_rn(first, second);
  const __half2 rest =
      __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded));
  memcpy(&high, &rounded, sizeof high);
  memcpy(&low, &rest, sizeof low);
}

/// From a tile of squares, the scale for x - c. It is 0 if the tile needs exact differences.
template <int Rows, int Groups>
__device__ __forceinline__ float scale_of_offsets(Tile<float, Rows, Groups>& tile,
                                                  const Launch<float>& launch, const Item& item) {
  constexpr float kMostRatio = 128;
  constexpr float kLeastSquare = 0x1p-60F;  // A coordinate times the scale then stays finite.
  // The padding's squares may be too low.
  if (tile.first_column + kWarp * Groups > item.column_end) return 0;
  int least = INT_MAX;
  int most = 0;
#pragma unroll
  for (int i = 0; i < tile.kValues; i += 2) {
    const int pair[2] = {rank_of(tile.values[i]), rank_of(tile.values[i + 1])};
    least = __vimin3_s32(least, pair[0], pair[1]);
    if (i / 8 % Rows == 0) most = __vimax3_s32(most, pair[0], pair[1]);
  }
  const float nearest = __int_as_float(__reduce_min_sync(kAllLanes, least)) - launch.square_slack;
  const float furthest = __int_as_float(__reduce_max_sync(kAllLanes, most)) + launch.square_slack;
  const bool serves = nearest * kMostRatio >= furthest && nearest >= kLeastSquare;
  return serves ? scale_to_f16(Math::sqrt(furthest)) : 0;
}

/// A tile of weights w as the first operand, with each row scaled on its own.
template <int Rows, int Groups>
struct SplitWeights {
  std::uint32_t parts[Groups][2][Rows / 2][2][4];  ///< [group][16 sources][16 rows][high, low]
  float totals[Rows];
  float units[Rows];

  __device__ __forceinline__ explicit SplitWeights(Tile<float, Rows, Groups>& tile) {
#pragma unroll
    for (int h = 0; h < Rows; ++h) {
      float largest = 0;
#pragma unroll
      for (int i = 0; i < 8 * Groups; ++i)
        largest = fmaxf(largest, fabsf(tile.at(i / 8, h, i % 8)));
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 1));
      const float scale = scale_to_f16(fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 2)));
      float total = 0;
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < 8; i += 2) {
          const float pair[2] = {tile.at(group, h, i) * scale, tile.at(group, h, i + 1) * scale};
          sum += pair[0] + pair[1];
          auto& operand = parts[group][i / 4][h / 2];
          split_pair(pair[0], pair[1], operand[0][i % 4 + h % 2], operand[1][i % 4 + h % 2]);
        }
        total += sum;
      }
      total += __shfl_xor_sync(kAllLanes, total, 1);
      totals[h] = total + __shfl_xor_sync(kAllLanes, total, 2);
      units[h] = inverse_of_power(scale);
    }
  }

  /// sums[2·h + e] += Σ w·offset over a group's sources, for feature 2·quad_lane() + e. The offsets
  /// are those of feature quad(). The tensor cores truncate, so the large product starts afresh.
  __device__ __forceinline__ void multiply(float (&sums)[2 * Rows], float (&small)[2 * Rows],
                                           int group, const Run<float, 8>& offsets) const {
    float large[2 * Rows] = {};
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      std::uint32_t b[2][2];
#pragma unroll
      for (int slab = 0; slab < 2; ++slab) {
        const float* pair = offsets.at + 4 * step + 2 * slab;
        split_pair(pair[0], pair[1], b[0][slab], b[1][slab]);
      }
#pragma unroll
      for (int m = 0; m < Rows / 2; ++m) {
        ptx::mma_f16(small + 4 * m, parts[group][step][m][1], b[0]);
        ptx::mma_f16(large + 4 * m, parts[group][step][m][0], b[0]);
        ptx::mma_f16(small + 4 * m, parts[group][step][m][0], b[1]);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) sums[i] += large[i];
  }
};

/// Adds the gradient of a tile of weights. `scale` is from `scale_of_offsets`.
template <int Rows, int Groups>
__device__ __forceinline__ void add_gradient_product(Tile<float, Rows, Groups>& tile, float scale,
                                                     const Launch<float>& launch,
                                                     const Sums& gradient) {
  const SplitWeights<Rows, Groups> weights(tile);
  const int dim = launch.dim;
  const float* centre = coordinates(launch.targets, tile.first_row - first_row_of_lane(), dim);
  const float* rows = centre + first_row_of_lane();
  const float* columns = coordinates(launch.sources, tile.column(0), dim);
  const float unit = inverse_of_power(scale);
#pragma unroll 1
  for (int first = 0; first < dim; first += 8) {
    // The last feature stands in for those beyond it.
    const Index line = Index{min(first + quad(), dim - 1)} * kTile;
    Run<float, 8> offsets[Groups];
#pragma unroll
    for (int group = 0; group < Groups; ++group)
      offsets[group] = load_constant_run<8>(columns + line + group * kWarp);
    const float shift = -scale * __ldg(centre + line);
    float targets[2 * Rows];
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) {
      const int feature = min(first + 2 * quad_lane() + i % 2, dim - 1);
      targets[i] = __ldg(rows + Index{feature} * kTile + i / 2 * 2);
    }
    const Index coming = Index{min(first + 8 + quad(), dim - 1)} * kTile;
    ptx::prefetch(columns + coming + quad_lane() % Groups * kWarp);

    float sums[2 * Rows] = {};
    float small[2 * Rows] = {};
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
#pragma unroll
      for (float& x : offsets[group].at) x = fmaf(x, scale, shift);
      weights.multiply(sums, small, group, offsets[group]);
    }
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      const float own_shift = __shfl_sync(kAllLanes, shift, 4 * (2 * quad_lane() + e));
#pragma unroll
      for (int h = 0; h < Rows; ++h) {
        float& sum = sums[2 * h + e];
        const float offset = fmaf(targets[2 * h + e], scale, own_shift);
        sum = fmaf(offset, weights.totals[h], -(sum + small[2 * h + e])) * unit * weights.units[h];
      }
    }
    add_product_sums(gradient, sums, tile.first_row, first, dim);
  }
}

}  // namespace pairsum::cuda
