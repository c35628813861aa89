// How a warp holds its part of D, whichever kernel computed it. It is the tensor cores' layout,
// with the points packed in an order that gives each lane 8 neighbouring columns.
#pragma once

#include "cuda/kernels/common/launch.hpp"
#include "cuda/kernels/common/math.cuh"

namespace pairsum::cuda {

__device__ __forceinline__ int lane() { return threadIdx.x % kWarp; }
/// A quad is four neighbouring lanes. They share rows.
__device__ __forceinline__ int quad() { return lane() / 4; }
__device__ __forceinline__ int quad_lane() { return lane() % 4; }
/// Through a shuffle, which tells the compiler that all lanes have the same value.
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
}

// Reductions over a warp, which have an instruction of their own from Ampere on.
#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ int warp_sum(int value) { return __reduce_add_sync(kAllLanes, value); }
__device__ __forceinline__ int warp_min(int value) { return __reduce_min_sync(kAllLanes, value); }
__device__ __forceinline__ int warp_or(int value) { return __reduce_or_sync(kAllLanes, value); }
#else
template <class Join>
__device__ __forceinline__ int over_warp(int value, Join join) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = join(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}
__device__ __forceinline__ int warp_sum(int value) {
  return over_warp(value, [](int a, int b) { return a + b; });
}
__device__ __forceinline__ int warp_min(int value) {
  return over_warp(value, [](int a, int b) { return min(a, b); });
}
__device__ __forceinline__ int warp_or(int value) {
  return over_warp(value, [](int a, int b) { return a | b; });
}
#endif

__device__ __forceinline__ int warp_max(int value) { return ~warp_min(~value); }

__device__ __forceinline__ float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, 1));
  return fmaxf(value, __shfl_xor_sync(kAllLanes, value, 2));
}

/// The row or column of a matrix instruction that a point of a panel is packed into.
__device__ __forceinline__ int slot_of(int point) {
  return point / 32 * 32 + point % 8 / 2 * 8 + point % 32 / 8 * 2 + point % 2;
}

/// The point in slot `quad()` of a group of 32. Each further 8 slots add 2.
__device__ __forceinline__ int first_row_of_lane() { return quad() / 2 * 8 + quad() % 2; }

/// 8·Rows rows by 32·Groups columns.
template <class T, int Rows, int Groups>
struct Tile {
  static_assert(Rows == 2 || Rows == 4, "a quad's lanes share out the rows' sums");
  static constexpr int kValues = Groups * Rows * 8;

  T values[kValues];
  int first_row;     ///< This lane's.
  int first_column;  ///< The warp's.

  __device__ __forceinline__ Tile(int row, int column) : first_row(row), first_column(column) {}

  __device__ __forceinline__ T& at(int group, int h, int i) {
    return values[(group * Rows + h) * 8 + i];
  }
  [[nodiscard]] __device__ __forceinline__ int row(int h) const { return first_row + 2 * h; }
  /// The first of this lane's 8 columns in a group.
  [[nodiscard]] __device__ __forceinline__ int column(int group) const {
    return first_column + kWarp * group + 8 * quad_lane();
  }
};

/// See epilogues/epilogues.cuh.
template <class Reduction, class T, int Rows, int Groups>
class TileEpilogue;

template <class T>
__device__ __forceinline__ const T* coordinates(const Side<T>& side, int position, int dim) {
  const auto point = static_cast<unsigned>(position);
  return side.exact + Index{point / kTile} * dim * kTile + point % kTile;
}

template <class T>
__device__ __forceinline__ const std::byte* packed_panel(const Launch<T>& launch,
                                                         const Side<T>& side, int position) {
  return side.packed + Index{static_cast<unsigned>(position) / kTile} * launch.packed_bytes;
}

template <class T>
__device__ __forceinline__ int strip_of(const Launch<T>& launch, int position) {
  return static_cast<int>(static_cast<unsigned>(position) / kTile * launch.strip_inverse >> 32);
}

/// The norms of the panel that holds `position`, in its cell with the other side's strip.
template <class T>
__device__ __forceinline__ const T* panel_norms(const Side<T>& side, int position,
                                                int other_strip) {
  return reinterpret_cast<const T*>(side.norms.first +
                                    Index{position / kTile} * side.norms.panel_bytes +
                                    Index{other_strip} * side.norms.strip_bytes);
}

__device__ __forceinline__ int panels_of(const Item& item) {
  return (item.column_end - item.column + kTile - 1) / kTile;
}

/// Within a stored block of D, a row's columns are shuffled in runs of 16 bytes. A quad then writes
/// whole sectors of memory, and the tensor cores' operands can be read along either axis without
/// bank conflicts.
template <class T>
__device__ __forceinline__ int block_offset(unsigned row, unsigned column) {
  constexpr int kRun = 16 / sizeof(T);
  const int run = column % 8 / kRun * 4 + column / 8;
  return row * kWarp + (run ^ (row & (2 * kRun - 1))) * kRun + column % kRun;
}

}  // namespace pairsum::cuda
