// The head of a packed panel on Hopper: what the Gram form needs besides the dot products.
#pragma once

#include "cuda/kernels/repair.cuh"

namespace pairsum::cuda {

template <class T>
struct alignas(128) Margins {
  T norms[kTile];
  T limits[kTile];
  T highest_limits[kTile / kWarp];  ///< Of each group of 32 points.

  /// Called by one thread for each point of the panel.
  __device__ __forceinline__ void set(T norm, T limit) {
    norms[threadIdx.x] = norm;
    limits[threadIdx.x] = limit;
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      limit = fmax(limit, __shfl_xor_sync(kAllLanes, limit, distance));
    }
    if (lane() == 0) highest_limits[threadIdx.x / kWarp] = limit;
  }
};

template <class T>
__device__ __forceinline__ const Margins<T>& margins_at(const Launch<T>& launch,
                                                        const Side<T>& side, int position) {
  return *reinterpret_cast<const Margins<T>*>(packed_panel(launch, side, position));
}

/// The `limit` argument of `repair`.
template <class T>
__device__ __forceinline__ auto packed_limits(const Launch<T>& launch) {
  return [&](const Side<T>& side, int position, int i) {
    return __ldg(&margins_at(launch, side, position).limits[position & (kTile - 1)] + i);
  };
}

}  // namespace pairsum::cuda
