// A float32 tile's part of a gradient on the tensor cores. About a centre c,
//
//   Σ w·(t - x) = (t - c)·Σ w - Σ w·(x - c),
//
// and the last sum is a matrix product, of float16 parts as in the Gram form. Its error is below
// 100·2⁻²⁴·Σ |w|·‖x - c‖, and the bound allows 10⁻⁴·Σ |w|·‖t - x‖. So this serves the tiles in
// which no ‖x - c‖ is more than 10 times a distance, and no source's parts are off by 10⁻⁵ of one.
#pragma once

#include "cuda/kernels/epilogues/gradient_offsets.cuh"
#include "cuda/kernels/epilogues/product_sums.cuh"

namespace pairsum::cuda {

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
      const float scale = scale_to_f16(quad_max(largest));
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

  /// sums[2·h + e] += Σ w·offset over a group's sources, for feature 2·quad_lane() + e. The tensor
  /// cores truncate, so the large product starts afresh.
  __device__ __forceinline__ void multiply(float (&sums)[2 * Rows], float (&small)[2][2 * Rows],
                                           int group, const OffsetParts& offsets) const {
    float large[2 * Rows] = {};
#pragma unroll
    for (int step = 0; step < 2; ++step) {
#pragma unroll
      for (int m = 0; m < Rows / 2; ++m) {
        ptx::mma_f16(small[0] + 4 * m, parts[group][step][m][1], offsets.high + 2 * step);
        ptx::mma_f16(large + 4 * m, parts[group][step][m][0], offsets.high + 2 * step);
        ptx::mma_f16(small[1] + 4 * m, parts[group][step][m][0], offsets.low + 2 * step);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) sums[i] = group == 0 ? large[i] : sums[i] + large[i];
  }
};

/// Adds the gradient of a tile of weights, for offsets that `serve` it.
template <int Rows, int Groups, class Offsets>
__device__ __forceinline__ void add_gradient_product(Tile<float, Rows, Groups>& tile,
                                                     const Offsets& offsets,
                                                     const Launch<float>& launch,
                                                     const Sums& gradient) {
  const SplitWeights<Rows, Groups> weights(tile);
  const int dim = launch.dim;
  const float* rows = coordinates(launch.targets, tile.first_row, dim) + 2 * quad_lane() * kTile;
  const float unit = -inverse_of_power(offsets.scale);
  Sums to = own_product_sums<float>(gradient, tile.first_row, 0);
  const auto add_features = [&](int first, int count) {
    float targets[2 * Rows] = {};
    float centre[2] = {};
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      if (count < 8 && 2 * quad_lane() + e >= count) continue;
      centre[e] = offsets.centre_at(first + 2 * quad_lane(), e);
#pragma unroll
      for (int h = 0; h < Rows; ++h) targets[2 * h + e] = __ldg(rows + e * kTile + 2 * h);
    }
    OffsetParts parts[Groups];
    offsets.load(parts, first, dim);
    float sums[2 * Rows];
    float small[2][2 * Rows] = {};
#pragma unroll
    for (int group = 0; group < Groups; ++group) weights.multiply(sums, small, group, parts[group]);
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) {
      const float product = (sums[i] + (small[0][i] + small[1][i])) * unit;
      sums[i] =
          fmaf(targets[i] - centre[i % 2], weights.totals[i / 2], product) * weights.units[i / 2];
    }
    add_product_sums(to, sums, count);
  };
  int first = 0;
#pragma unroll 1
  for (; first + 8 <= dim; first += 8, rows += 8 * kTile, to.limbs += 8 * to.stride) {
    add_features(first, 8);
  }
  if (first < dim) add_features(first, dim - first);
}

}  // namespace pairsum::cuda
