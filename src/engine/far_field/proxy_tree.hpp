// One side of a far field: the halves into which its points were ordered, down to leaves. Every
// other node has *proxies* on a grid of Chebyshev points in its box. The points in float64 and all
// proxies form one array of *slots*, which a kernel takes as ordinary points.
#pragma once

#include "engine/far_field/proxy_tree_steps.hpp"
#include "engine/points/tree.hpp"

namespace pairsum::engine {

struct ProxyShape {
  int degree = 0;  ///< Proxies along each axis.
  Index unit = 0;  ///< Nodes start at multiples of this many positions, and of this many slots.
  /// Whether a kernel takes as long for a part of a unit as for the whole.
  bool pads = false;
  Index far_cost = 1;  ///< Of an entry between slots, in entries between points.
};

struct ProxyTree {
  /// Collective. Every rank has all nodes, on the host.
  ProxyTree(const Runtime& runtime, const PointSet& set, ProxyShape shape);

  Index unit;                      ///< As in its shape.
  std::vector<ProxyNode> nodes{};  ///< Level by level, from the root on.
  std::vector<Range> levels{};
  std::vector<Index> strips;  ///< The node of each strip.
  Proxies sizes;              ///< With no arrays.

 private:
  void split(const PointSet& set, Index largest_leaf);
  void find_boxes(const Hulls& panels);
};

}  // namespace pairsum::engine
