// The head of a packed panel for the tensor cores: what the Gram form needs besides the dot
// products.
#pragma once

#include "cuda/kernels/common/repair.cuh"

namespace pairsum::cuda {

template <class T>
struct alignas(128) Margins {
  T norms[kTile];
  T limits[kTile];
  T highest_limits[kTile / kWarp];  ///< Of each group of 32 points.
  /// For split float32 points, of each group: a gradient may take their parts for pairs with at
  /// least this square.
  T gradient_limits[kTile / kWarp];
  /// Likewise: between points whose local norms both reach this, the high parts' product will do.
  T far_limits[kTile / kWarp];

  /// Called by one thread for each point of the panel.
  __device__ __forceinline__ void set(T norm, T limit) {
    norms[threadIdx.x] = norm;
    limits[threadIdx.x] = limit;
    set_highest(highest_limits, limit);
  }

  __device__ __forceinline__ static void set_highest(T* of_groups, T value) {
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      value = fmax(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    if (lane() == 0) of_groups[threadIdx.x / kWarp] = value;
  }
};

template <class T>
__device__ __forceinline__ const Margins<T>& margins_at(const Launch<T>& launch,
                                                        const Side<T>& side, int position) {
  return *reinterpret_cast<const Margins<T>*>(packed_panel(launch, side, position));
}

/// The `limits` argument of `repair`.
template <class T>
struct MarginLimits {
  const Launch<T>& launch;

  [[nodiscard]] __device__ __forceinline__ T of_row(int position) const {
    return __ldg(&margins_at(launch, launch.targets, position).limits[position & (kTile - 1)]);
  }
  [[nodiscard]] __device__ __forceinline__ Run<T, 8> of_columns(int position) const {
    return load_constant_run<8>(
        &margins_at(launch, launch.sources, position).limits[position & (kTile - 1)]);
  }
};

}  // namespace pairsum::cuda
