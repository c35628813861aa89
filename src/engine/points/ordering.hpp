// One spatial order of all points, the same for any ranks, replicated or sharded. Strips and panels
// are then compact: the Gram form cancels less about their centres, and far ones can be skipped.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// Collective. Sorts the points by label, and then by row. Returns where the labels start. The
/// ranks give those of their rows in rank order.
std::vector<Index> order_by_label(const Runtime& runtime, PointSet& set,
                                  std::span<const std::int32_t> labels);

/// Where a node is cut: near its middle, at the boundary of the largest unit that it spans. A node
/// within one panel has no cut.
std::optional<Index> cut_of(Range node, Index strip);

/// The memory that `order_in_space` takes while it runs.
Index ordering_bytes(const PointSet& set);

/// Collective. Halves the points again and again along each node's main direction, down to panels.
/// They stay within their labels, which start at `label_starts`, if that is not empty.
void order_in_space(const Runtime& runtime, PointSet& set, const std::vector<Index>& label_starts);

}  // namespace pairsum::engine
