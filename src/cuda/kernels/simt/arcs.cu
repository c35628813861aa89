// Great circles between points of three features on a sphere. Their roots are the bound.
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/simt/warp_tiles.cuh"

namespace pairsum::cuda {
namespace {

template <class T, class Reduction>
__global__ void __launch_bounds__(kPlainThreads, 1)
    arcs(const __grid_constant__ Launch<T> launch, const __grid_constant__ Reduction reduction) {
  for_each_warp_tile(launch, reduction, [&](Tile<T, 4, 1>& tile, const Item&) {
    const T* rows = coordinates(launch.targets, tile.first_row, 3);
    const T* columns = coordinates(launch.sources, tile.column(0), 3);
#pragma unroll
    for (int i = 0; i < tile.kValues; ++i) {
      T near = 0;
      T far = 0;
#pragma unroll
      for (int f = 0; f < 3; ++f) {
        const T x = __ldg(rows + f * kTile + i / 8 * 2);
        const T y = __ldg(columns + f * kTile + i % 8);
        near = fma(x - y, x - y, near);
        far = fma(x + y, x + y, far);
      }
      tile.values[i] = arc_between<Math>(launch.formula, near, far);
    }
  });
}

}  // namespace

template <class T>
Tiles<T> arc_tiles() {
  return {.entries = {kPlainThreads, 0,
                      []<class Reduction>(std::type_identity<Reduction>) {
                        if constexpr (std::is_same_v<Reduction, WeightedSum> ||
                                      std::is_same_v<Reduction, SumByLabel> ||
                                      std::is_same_v<Reduction, StoreEntries>) {
                          return arcs<T, Reduction>;
                        } else {
                          return nullptr;
                        }
                      }},
          .rows = kPlainRows};
}

template Tiles<float> arc_tiles();
template Tiles<double> arc_tiles();

}  // namespace pairsum::cuda
