// Float32 weights and stored entries, each as a high and a low part for three matrix products. D is
// split in registers, which lets one stored copy serve both its rows and its columns.
// Float16 parts are twice as fast as TF32 ones and half as large, and serve each output whose
// entries have a `scale_for_range`.
#pragma once

#include <climits>

#include "cuda/kernels/common/scaled_f16.cuh"
#include "cuda/kernels/common/tf32.cuh"
#include "cuda/kernels/common/wide.cuh"

namespace pairsum::cuda {

/// A lane's entries of 16 points and a stage's sources: [8 sources][4 sources][8 points].
using LaneEntries = float[4][2][2];

/// What one matrix instruction reads of a column in one slab.
using SlabWords = Run<std::uint32_t, 4>;

template <int Columns>
struct Tf32Weights {
  static constexpr bool kIsF16 = false;
  static constexpr int kSteps = 4;

  SlabWords parts[2][2 * kSteps][Columns];

  __device__ __forceinline__ static void split(std::uint32_t (&a)[2][kSteps][4],
                                               const LaneEntries& entries, float /*scale*/) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      split_tf32(entries[i / 4][i / 2 % 2][i % 2], a[0][i / 4][i % 4], a[1][i / 4][i % 4]);
    }
  }

  [[nodiscard]] __device__ __forceinline__ Run<float, 4> own_units(int /*sixteen*/) const {
    return {1, 1, 1, 1};
  }
};

/// Word t of a slab holds its sources t and t + 4.
template <int Columns>
struct F16Weights {
  static constexpr bool kIsF16 = true;
  static constexpr int kSteps = 2;

  SlabWords parts[2][2 * kSteps][Columns];
  Run<float, 4> units[Columns / 16][4];  ///< Each column's, which undo its scale.

  __device__ __forceinline__ static void split(std::uint32_t (&a)[2][kSteps][4],
                                               const LaneEntries& entries, float scale) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      split_pair(entries[i / 2][0][i % 2] * scale, entries[i / 2][1][i % 2] * scale,
                 a[0][i / 4][i % 4], a[1][i / 4][i % 4]);
    }
  }

  /// Those of the four columns that this lane has sums for, among 16.
  [[nodiscard]] __device__ __forceinline__ Run<float, 4> own_units(int sixteen) const {
    return units[sixteen][quad_lane()];
  }
};

template <int Columns>
struct F32Weights {
  Tf32Weights<Columns> tf32;
  F16Weights<Columns> f16;
};

/// It holds the weights in one form.
template <int Columns>
using F32Stage = WideStage<float, Tf32Weights<Columns>>;

/// A thread takes 8 sources of a column.
template <int Columns>
static __global__ void pack_f32_weights(const WeightPacking<float> packing) {
  auto& [tf32, f16] = own_block<F32Weights<Columns>>(packing);
  const int column = threadIdx.x / 4;
  float weights[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    weights[i] = own_weight<Columns>(packing, column, 8 * quad_lane() + i);
  }
  const float scale = scale_of_quad(weights);
  if (quad_lane() == 0) {
    f16.units[column / 16][column % 8 / 2].at[column / 8 % 2 * 2 + column % 2] =
        inverse_of_power(scale);
  }
  SlabWords words[2][3];  // [part][two slabs of TF32 and one of float16]
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float high = round_to_tf32(weights[i]);
    words[0][i / 4].at[i % 4] = __float_as_uint(high);
    words[1][i / 4].at[i % 4] = __float_as_uint(round_to_tf32(weights[i] - high));
  }
#pragma unroll
  for (int t = 0; t < 4; ++t) {
    split_pair(weights[t] * scale, weights[t + 4] * scale, words[0][2].at[t], words[1][2].at[t]);
  }
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    tf32.parts[part][2 * quad_lane()][column] = words[part][0];
    tf32.parts[part][2 * quad_lane() + 1][column] = words[part][1];
    f16.parts[part][quad_lane()][column] = words[part][2];
  }
}

template <int Columns>
static WideProduct<float> f32_product(const Entry<WideLaunch<float>>& entry) {
  return {entry, {pack_f32_weights<Columns>, 4 * Columns}, Columns, sizeof(F32Weights<Columns>)};
}

/// An output's item, and the form of its parts. All lanes of a warp make it together.
template <int Columns>
struct F32Work {
  WideItem item;
  float scale;  ///< Of the entries in float16, or 0 for TF32.

  __device__ __forceinline__ F32Work(const WideLaunch<float>& launch, const WideItem& patch)
      : item(patch) {
    int least = INT_MAX;
    int most = 0;
    const int point = quad_lane() * kWarp;
#pragma unroll 3
    for (int source = quad() * kWarp; source < item.sources && point < item.points;
         source += 8 * kWarp) {
      const BlockRange range = launch.ranges[block_start(item, point, source) / kBlockValues];
      least = __vimin3_s32(least, range.halves[0].least, range.halves[1].least);
      most = __vimax3_s32(most, range.halves[0].most, range.halves[1].most);
    }
    scale = scale_for_range(least, most);
  }

  /// Calls `use` with the `std::type_identity` of the weights' form.
  template <class Use>
  __device__ __forceinline__ void with_form(Use use) const {
    if (scale != 0) return use(std::type_identity<F16Weights<Columns>>());
    use(std::type_identity<Tf32Weights<Columns>>());
  }

  /// The same with a second argument, which says as a constant whether the item is transposed.
  template <class Use>
  __device__ __forceinline__ void with_layout(Use use) const {
    with_form([&](auto form) {
      item.transposed ? use(form, std::true_type()) : use(form, std::false_type());
    });
  }

  template <class Form, class Stream>
  __device__ __forceinline__ void fetch(const WideOutput<float, Columns>& output, Stream& stream,
                                        unsigned turn, int done) const {
    output.template fetch<F32Weights<Columns>, Form>(
        stream, turn, item, done, Form::kIsF16 ? sizeof(Tf32Weights<Columns>) : 0);
  }

  /// The first operand for the stage's points from 16·`points` on: [high, low][step][word].
  template <class Form, bool Transposed>
  __device__ __forceinline__ void split(std::uint32_t (&a)[2][Form::kSteps][4],
                                        const F32Stage<Columns>& stage, int points) const {
    LaneEntries entries;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      entries[i / 4][i / 2 % 2][i % 2] = stored_entry<Transposed>(
          stage.blocks[points / 2], points % 2 * 16 + i % 2 * 8 + quad(), i / 2 * 4 + quad_lane());
    }
    Form::split(a, entries, scale);
  }

  /// What turns the products' totals into sums.
  [[nodiscard]] __device__ __forceinline__ float unit() const {
    return scale != 0 ? inverse_of_power(scale) : 1;
  }
};

}  // namespace pairsum::cuda
