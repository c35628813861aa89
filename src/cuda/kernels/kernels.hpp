// The GPU kernels on offer. Each file's head says what bounds its kernel; choice.cpp picks one.
#pragma once

#include "cuda/card.hpp"
#include "cuda/kernels/common/launch.hpp"

namespace pairsum::cuda {

template <class T>
Tiles<T> direct_tiles();
/// For `Term::arc`.
template <class T>
Tiles<T> arc_tiles();

/// The most features that the kernel for few features is compiled for.
template <class T>
inline constexpr int kFewFeatures = sizeof(T) == 4 ? 7 : 4;

/// Only for one column of weights, no labels, and strips that are multiples of `kStripUnit`.
template <class T>
Tiles<T> few_features_tiles(const Geometry& geometry);
template <class T>
Tiles<T> few_features_gradient_tiles(const Geometry& geometry);

/// cuBLAS adds up this many features in one call, which bounds the drift of its sums.
template <class T>
inline constexpr int kCublasDepth = sizeof(T) == 4 ? 128 : 1024;

/// The packed points are a row-major matrix, each row with spare room at its end.
template <class T>
Tiles<T> cublas_tiles(const Geometry& geometry);

template <class T>
Entry<NormLaunch<T>> local_norms_entry();

/// Up to this many features a point's parts are one chunk, which the short kernels need.
inline constexpr Index kShortDim = 128;

// These need Ampere, or any later GPU.
Tiles<double> mma_f64_tiles(const Geometry& geometry);
Tiles<float> mma_f32_short_tiles(const Geometry& geometry);
Tiles<float> mma_f32_long_tiles(const Geometry& geometry);
WideProduct<double> mma_wide_f64_product();
WideProduct<float> mma_wide_f32_product();

/// Its argument is a zeroed word, to which it adds each `TensorFault` that it finds.
struct Probe {
  Entry<unsigned*> entry;
  int blocks;
};
Probe tensor_probe();

// These need Hopper.
Tiles<double> gram_f64_tiles(const Geometry& geometry);
Tiles<float> gram_f32_flat_tiles(const Geometry& geometry);
/// Up to this many features the epilogue outweighs the product.
inline constexpr Index kTallDim = 48;
/// It packs points as the flat kernel does, so the two can share them.
Tiles<float> gram_f32_tall_tiles(const Geometry& geometry);
/// It takes the flat kernel's points too, and this many columns under the Euclidean distance.
inline constexpr int kFusedColumns = 64;
FusedProduct gram_f32_columns_product(const Geometry& geometry);
Tiles<float> gram_f32_long_tiles(const Geometry& geometry);
/// The most features whose rows fit the registers of the screen.
inline constexpr Index kScreenDim = 384;
/// It serves `CollectNear` alone, for points of either precision.
Tiles<float> screen_f16_tiles(const Geometry& geometry);
WideProduct<double> wide_f64_product();
/// For a batch of this many columns. All give the same bits.
WideProduct<float> wide_f32_product(Index count);

}  // namespace pairsum::cuda
