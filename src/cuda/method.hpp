// The ways to get from tasks to sums on a GPU.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "cuda/handles.hpp"

namespace pairsum::cuda {

template <class T>
class Method {
 public:
  virtual ~Method() = default;

  [[nodiscard]] virtual Index workspace_bytes(Index count) const = 0;
  /// `launch` describes the points, but has no items yet.
  virtual void multiply(const Launch<T>& launch, const Epilogue& epilogue,
                        std::span<const Task> tasks) = 0;
};

/// Room for a launch's items. There are at most two for each tile, and in large launches far fewer.
inline Index item_bytes(const Geometry& geometry) {
  const Index panels = ceil_div(geometry.positions, kPanel);
  return std::min(2 * panels * panels, 2 * panels + (Index{1} << 19)) * Index{sizeof(Item)};
}

/// The most weights in a column.
inline Index weight_places(const Geometry& geometry) {
  return round_up(geometry.places > 0 ? geometry.places : geometry.positions, kPanel);
}

/// One kernel computes distances and takes them through the epilogue, which is `SeveralColumns` if
/// `several`.
template <class T>
std::unique_ptr<Method<T>> fused_method(const Tiles<T>& tiles, bool several,
                                        const Geometry& geometry, const Queue& queue);

/// One kernel computes distances and multiplies them by up to `kFusedColumns` columns.
std::unique_ptr<Method<float>> columns_method(const Geometry& geometry, const Queue& queue);

/// One kernel stores patches of D, and another multiplies them by many columns, with
/// Hopper's own instructions if `hopper`.
template <class T>
std::unique_ptr<Method<T>> wide_method(const Tiles<T>& tiles, bool hopper, const Geometry& geometry,
                                       const Queue& queue);

/// cuBLAS computes patches of dot products, and a kernel turns them into sums.
template <class T>
std::unique_ptr<Method<T>> cublas_method(const Tiles<T>& tiles, const Geometry& geometry,
                                         const Queue& queue);

}  // namespace pairsum::cuda
