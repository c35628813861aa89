// Puts near points into the same panels. The Gram form cancels for near pairs, and a kernel repairs
// a few tiles full of them far faster than a few in every tile.
#pragma once

#include <span>
#include <vector>

#include "engine/sample.hpp"

namespace pairsum::engine {

/// Collective. If the sample shows that it pays, orders each block by the points' nearest pivot.
/// Points stay within their groups, which start at `group_starts`, if that is not empty.
void order_by_pivots(const Team& team, std::span<PointSet> sets, const Sample& sample,
                     const std::vector<double>& centre, const std::vector<Index>& group_starts);

}  // namespace pairsum::engine
