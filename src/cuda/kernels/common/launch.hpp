// What the host hands to the GPU kernels. Positions fit 32 bits; offsets into arrays do not.
// A tile's rows are targets, and its columns are sources.
#pragma once

#include <cstddef>
#include <limits>
#include <tuple>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "core/gram.hpp"

namespace pairsum::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kTile = kPanel;

/// One thread block's work: a few rows against a run of panels.
struct Item {
  int row;
  int row_end;
  int column;
  int column_end;
  Mirror mirror;
  int pitch;      ///< The width of the patch of scratch memory that the item lies in, if any.
  Index scratch;  ///< Where (row, column) lies there.
};

/// Where the Gram form's norms lie: in the packed panels, or in a table with a line for each strip
/// of the other side.
struct Norms {
  const std::byte* first;
  int panel_bytes;
  int strip_bytes;
};

/// One side of a product. The pointers are those that position 0 would have.
template <class T>
struct Side {
  const T* exact;
  const std::byte* packed;
  Norms norms;
};

/// The first argument of every kernel that computes distances.
template <class T>
struct Launch {
  const Item* items;
  Side<T> targets;
  Side<T> sources;
  const double* centres;  ///< That the sources are packed about: [strip][feature], or only one.
  int dim;
  int packed_bytes;  ///< Of one panel.
  T packed_scale;    ///< As in `Packing`.
  T gram_factor;     ///< Turns a packed dot product into -2·x·y.
  T square_slack;    ///< What a square may be off by, besides its relative error.
  Formula<T> formula;
  bool one_euclidean_column;  ///< The commonest case, which gets code of its own.
  /// 2³² over the panels in a strip, rounded up. With one centre it is 0, as if there were one
  /// strip.
  std::uint64_t strip_inverse;
  int strip = std::numeric_limits<int>::max();
  const double* stretches;  ///< As in `Geometry`, or null.
  const T* products;        ///< From cuBLAS, for the kernel that follows it.
};

/// The epilogue that multiplies by the weights on the tensor cores. It needs Ampere, and tiles of
/// 32 rows.
struct SeveralColumns : WeightedSum {};

/// The argument of the kernel that takes its tiles into a second matrix product.
struct FusedColumns {
  WeightedSum batch;
  const void* packed;  ///< The weights, panel by panel.
  int strip_panels;    ///< No floating-point sum runs on from one strip into the next.
};

/// A stored patch of D is made of 32 × 32 blocks.
inline constexpr int kBlockValues = kWarp * kWarp;

/// Bounds on the bits of the floats in each of a stored block's two sets of 16 rows.
struct alignas(16) BlockRange {
  struct alignas(8) Half {
    int least;
    int most;
  } halves[2];
};

/// The epilogue that stores D for a second matrix product.
struct StoreEntries {
  void* store;
  BlockRange* ranges;  ///< One for each block, in float32.
};

/// The argument of the kernels that pack points: one thread block for each panel.
template <class T>
struct Packing {
  const T* exact;
  std::byte* packed;
  const double* centres;  ///< From that of the first panel's strip on.
  int strip_panels;       ///< 0 with one centre.
  int dim;
  int packed_bytes;
  double scale;  ///< A power of two for the centred coordinates.
  SquareBudget budget;
  double rounding;  ///< A bound on the Gram form's rounding error, relative to the norms.
  const double* stretches;

  [[nodiscard]] PAIRSUM_HD const double* centre_of(int panel) const {
    return centres + (strip_panels == 0 ? 0 : Index{panel / strip_panels} * dim);
  }
  [[nodiscard]] PAIRSUM_HD double stretched(double offset, int feature) const {
    return stretches != nullptr ? offset * stretches[feature] : offset;
  }
};

inline constexpr int kCentresAtOnce = 16;

/// The argument of the kernel for local norms: one thread block for each panel and each
/// `kCentresAtOnce` centres of the other side.
template <class T>
struct NormLaunch {
  const T* exact;  ///< As in `Side`.
  const double* own_centres;
  const double* other_centres;
  const double* stretches;
  T* table;  ///< [centre][stride]
  Index stride;
  double factor;
  int first_panel;
  int strip_panels;
  int centres;
  int dim;
};

/// 128 points of a stored patch of D, to be multiplied by every tile of columns of weights.
struct WideItem {
  Index scratch;  ///< Where the first block lies.
  int pitch;
  int point;   ///< The first position that is credited.
  int points;  ///< Those that are no padding.
  int source;  ///< The first position that is summed over.
  int sources;
  /// The sum starts with this many sources left out, and takes them last. The two items that need a
  /// block then read it at the same time, and so only one of them from the GPU's memory.
  int rotation;
  bool transposed;  ///< The credited points are the patch's columns.
};

/// The argument of the second matrix product.
template <class T>
struct WideLaunch {
  const WideItem* items;
  int item_count;
  int column_tiles;
  int count;
  const T* store;
  const BlockRange* ranges;
  const std::byte* weights;  ///< A packed block for each [column tile][32 positions].
  Index weight_blocks;       ///< In one column tile.
  Sums sums;
};

/// The argument of the kernels that pack weights: one thread block for each block of them.
template <class T>
struct WeightPacking {
  const T* weights;
  Index weight_stride;
  int count;
  std::byte* packed;
  Index weight_blocks;
  Index first_block;
};

/// A kernel, and the shape of its thread blocks.
template <class... Arguments>
struct Entry {
  void (*function)(Arguments...) = nullptr;
  int threads = 0;
  int shared_bytes = 0;
};

/// A kernel that computes distances is compiled once for each epilogue, which is its second
/// argument.
template <class T, class... Epilogues>
struct EntriesFor : std::tuple<Entry<Launch<T>, Epilogues>...> {
  EntriesFor() = default;
  /// `function(std::type_identity<Epilogue>())` is the kernel, or null if it does not serve.
  template <class Function>
  EntriesFor(int threads, int shared_bytes, Function function)
      : std::tuple<Entry<Launch<T>, Epilogues>...>(Entry<Launch<T>, Epilogues>{
            function(std::type_identity<Epilogues>()), threads, shared_bytes}...) {}

  template <class Epilogue>
  [[nodiscard]] const Entry<Launch<T>, Epilogue>& of() const {
    return std::get<Entry<Launch<T>, Epilogue>>(*this);
  }
};

template <class T>
using Entries = EntriesFor<T, WeightedSum, SumByLabel, CollectNear, ScaledSum, Gradient,
                           SeveralColumns, StoreEntries>;

/// For a kernel that cannot take `SeveralColumns`.
template <class Reduction>
inline constexpr bool kIsPlain = !std::is_same_v<Reduction, SeveralColumns>;

/// A way to compute distances.
template <class T>
struct Tiles {
  Entries<T> entries{};
  int rows = 0;    ///< In one item.
  int panels = 1;  ///< An item should hold a multiple of this many.
  Entry<Packing<T>> pack{};
  int packed_bytes = 0;
  double scale = 1;        ///< As in `Packing`.
  double rounding = 0;     ///< As in `Packing`.
  double usual_loss = 0;   ///< What packing adds to that, for most points.
  double norm_factor = 1;  ///< The kernel wants its norms times this.
  bool repairs = true;     ///< Whether some tiles may take much longer than others.
};

/// A way to multiply stored distances by weights.
template <class T>
struct WideProduct {
  Entry<WideLaunch<T>> entry{};
  Entry<WeightPacking<T>> pack{};
  int columns = 0;      ///< In one tile.
  int block_bytes = 0;  ///< Of a tile's packed weights for 32 positions.
};

/// A way to compute distances and multiply them by many columns in one kernel.
struct FusedProduct {
  Entry<Launch<float>, FusedColumns> entry{};
  Entry<WeightPacking<float>> pack{};  ///< It takes one thread block for each panel.
  int panel_bytes = 0;                 ///< Of its packed weights.
};

}  // namespace pairsum::cuda
