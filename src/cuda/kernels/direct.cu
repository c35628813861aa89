// Distances from coordinate differences, for any dimension, metric and GPU. Nothing cancels. A pair
// costs two instructions a feature, and a lane reads 12 values through L1 for every 64 of them.
#include "cuda/kernels/differences.cuh"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/warp_tiles.cuh"

namespace pairsum::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kPlainThreads, sizeof(T) == 4 ? 2 : 1)
    direct(const __grid_constant__ Launch<T> launch) {
  for_each_warp_tile(launch, [&](Tile<T, 4, 1>& tile, const Item&) {
    const T* rows = coordinates(launch.rows, tile.first_row, launch.dim);
    const T* columns = coordinates(launch.columns, tile.column(0), launch.dim);
    if (launch.formula.manhattan) {
      sum_differences<true, true, 4, 2>(tile.values, rows, columns, launch.dim);
    } else {
      sum_differences<false, true, 4, 2>(tile.values, rows, columns, launch.dim);
    }
  });
}

}  // namespace

template <class T>
Tiles<T> direct_tiles() {
  return {.entry = {direct<T>, kPlainThreads}, .rows = kPlainRows};
}

template Tiles<float> direct_tiles();
template Tiles<double> direct_tiles();

}  // namespace pairsum::cuda
