// Puts near points into the same panels. The Gram form cancels for near pairs, and a kernel repairs
// a few tiles full of them far faster than a few in every tile.
#pragma once

#include <span>
#include <vector>

#include "engine/points/sample.hpp"

namespace pairsum::engine {

/// Sorts the rows by label, stably, and returns where the labels start.
std::vector<Index> order_by_label(std::span<const std::int32_t> labels, std::vector<Row>& order);

/// Collective. If the sample shows that it pays, orders each block by the points' nearest pivot.
/// Points stay within their groups, which start at `label_starts`, if that is not empty.
void order_by_pivots(const Runtime& runtime, std::span<PointSet> sets, const Sample& sample,
                     const std::vector<double>& centre, const std::vector<Index>& label_starts);

}  // namespace pairsum::engine
