// Distances from coordinate differences at very low dimension, bound by instruction issue: a pair
// costs two instructions a feature, the root, and one for each of its two sums.
//
// A lane keeps 12 rows in registers. The warp takes 32 columns at a time, each lane a different
// one, and passes them round together with their sums, so that no sum needs a reduction across
// lanes. That is an epilogue of its own, for one column of weights.
#include "cuda/kernels/common/differences.cuh"
#include "cuda/kernels/kernels.hpp"

namespace pairsum::cuda {
namespace {

constexpr int kOwn = kStripUnit / kWarp;
constexpr int kWarps = 4;

template <class T, int Dim>
struct alignas(sizeof(T) * (Dim + 1) > 8 ? 16 : 8) Point {
  T x[Dim];
  T weight;
};

template <class T, int Dim>
__device__ __forceinline__ Point<T, Dim> load_point(const Side<T>& side, int position, T weight) {
  Point<T, Dim> point;
  const T* exact = coordinates(side, position, Dim);
#pragma unroll
  for (int k = 0; k < Dim; ++k) point.x[k] = __ldg(exact + k * kTile);
  point.weight = weight;
  return point;
}

template <bool Manhattan, class T, int Dim>
__device__ __forceinline__ void sum_own(T (&sums)[kOwn], const Point<T, Dim> (&own)[kOwn],
                                        const Point<T, Dim>& other) {
#pragma unroll
  for (int r = 0; r < kOwn; ++r) {
    const T first = own[r].x[0] - other.x[0];
    sums[r] = Manhattan ? fabs(first) : first * first;
#pragma unroll
    for (int k = 1; k < Dim; ++k)
      sums[r] = add_difference<Manhattan>(sums[r], own[r].x[k], other.x[k]);
  }
}

/// The Euclidean distance gets code of its own, with no branch between a pair's instructions.
template <bool Euclidean, class T, int Dim>
__device__ __forceinline__ void distances(T (&values)[kOwn], const Point<T, Dim> (&own)[kOwn],
                                          const Point<T, Dim>& other, const Formula<T>& given) {
  // On a line it is the Manhattan distance, which needs no root.
  const Formula<T> formula = Euclidean ? Formula<T>{Dim == 1 ? Term::absolute : Term::square,
                                                    Dim == 1 ? Profile::sum : Profile::root}
                                       : given;
  if (formula.term == Term::absolute) {
    sum_own<true>(values, own, other);
  } else {
    sum_own<false>(values, own, other);
  }
  apply_formula<Math>(formula, values);
}

/// Left alone, the compiler saves registers for more warps than the Euclidean loop needs, and uses
/// each root too soon after it has asked for it. These limits come from timings on Hopper.
struct Tuning {
  int blocks = 0;  ///< On one multiprocessor. 0 leaves it to the compiler.
  int unroll = 1;
};

constexpr Tuning tuning_for(int real_bytes, int dim, bool euclidean) {
  if (!euclidean) return {};
  if (real_bytes == 8) return {.blocks = 2, .unroll = 2};
  if (dim <= 2) return {.blocks = 5, .unroll = 2};
  return {.blocks = dim <= 4 ? 4 : 3, .unroll = 4};
}

template <class T, int Dim, bool Euclidean>
__global__ void __launch_bounds__(kWarps* kWarp, tuning_for(sizeof(T), Dim, Euclidean).blocks)
    few_features(const __grid_constant__ Launch<T> launch,
                 const __grid_constant__ WeightedSum reduction) {
  constexpr int kUnroll = tuning_for(sizeof(T), Dim, Euclidean).unroll;
  __shared__ Point<T, Dim> shared[kWarps][2 * kWarp];
  const Item item = launch.items[blockIdx.x];
  const int warp = warp_index();
  const auto* weights = static_cast<const T*>(reduction.weights);
  Point<T, Dim>* others = shared[warp] + lane();

  Point<T, Dim> own[kOwn];
#pragma unroll
  for (int r = 0; r < kOwn; ++r) {
    const int row = item.row + r * kWarp + lane();
    const bool weighted = row < item.row_end && item.mirror != Mirror::none;
    own[r] = load_point<T, Dim>(launch.targets, min(row, item.row_end - 1),
                                weighted ? __ldg(weights + row) : 0);
  }

  for (int panel = item.column + warp * kTile; panel < item.column_end; panel += kWarps * kTile) {
    // A square on the diagonal is computed whole, and so adds only to its rows.
    const bool mirrored = item.mirror == Mirror::all ||
                          (item.mirror == Mirror::diagonal && panel >= item.row + kStripUnit);
    T row_sums[kOwn] = {};
    for (int first = panel; first < min(panel + kTile, item.column_end); first += kWarp) {
      const int column = first + lane();
      const auto point = load_point<T, Dim>(launch.sources, column, __ldg(weights + column));
      __syncwarp();
      others[0] = others[kWarp] = point;
      __syncwarp();
      T column_sum = 0;
#pragma unroll(kUnroll)
      for (int step = 0; step < kWarp; ++step) {
        const Point<T, Dim> other = others[step];
        T values[kOwn];
        distances<Euclidean>(values, own, other, launch.formula);
        // A fresh partial sum keeps the longest chain of additions short.
        T partial = values[0] * own[0].weight;
#pragma unroll
        for (int r = 0; r < kOwn; ++r) {
          row_sums[r] = fma(values[r], other.weight, row_sums[r]);
          if (r > 0) partial = fma(values[r], own[r].weight, partial);
        }
        column_sum = __shfl_sync(kAllLanes, column_sum + partial, lane() + 1);
      }
      if (mirrored) reduction.sums.add(0, column, column_sum);
    }
    const int first_row = ptx::opaque(item.row + lane());
#pragma unroll
    for (int r = 0; r < kOwn; ++r) {
      const int row = first_row + r * kWarp;
      if (row < item.row_end) reduction.sums.add(0, row, row_sums[r]);
    }
  }
}

template <class T, int Dim = 1>
auto kernel_for(Index dim, bool euclidean) {
  if constexpr (Dim < kFewFeatures<T>) {
    if (dim > Dim) return kernel_for<T, Dim + 1>(dim, euclidean);
  }
  return euclidean ? few_features<T, Dim, true> : few_features<T, Dim, false>;
}

}  // namespace

template <class T>
Tiles<T> few_features_tiles(const Geometry& geometry) {
  const bool euclidean = geometry.formula.profile == Profile::root;
  return {.entries = {kWarps * kWarp, 0,
                      [&]<class Reduction>(std::type_identity<Reduction>) {
                        if constexpr (std::is_same_v<Reduction, WeightedSum>) {
                          return kernel_for<T>(geometry.dim, euclidean);
                        } else {
                          return nullptr;
                        }
                      }},
          .rows = kStripUnit,
          .panels = kWarps};
}

template Tiles<float> few_features_tiles(const Geometry&);
template Tiles<double> few_features_tiles(const Geometry&);

}  // namespace pairsum::cuda
