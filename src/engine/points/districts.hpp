// Clusters in many features fill no boxes, but planes part them. So the points of a large search
// are first sorted into *districts*, each of which holds those that are nearest to one centre of a
// rough k-means. Only the speed depends on which district a point gets (search/planes.hpp).
#pragma once

#include "engine/points/districts_steps.hpp"
#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// The same on every rank.
struct DistrictCentres {
  /// Collective. From a sample of a set that is not sharded. `origin` is a point of the precision.
  DistrictCentres(const Runtime& runtime, const PointSet& set, const std::vector<double>& origin);

  /// A bound on the memory that districts take for such a set.
  static Index bytes(const PointSet& set);

  Buffer memory{};
  Centres view{};  ///< Into that.
};

/// One set's districts, in its present order.
struct Districts {
  Buffer of_position{};                ///< For whole panels.
  std::vector<Index> starts{};         ///< Of each run of positions in one district, and the end.
  std::vector<std::int32_t> of_run{};  ///< The district of each run.
  mutable Buffer borders{};            ///< Once a search has made them.
};

/// Collective. Sorts the points by district within their labels, and sets `set.districts`.
void order_by_district(const Runtime& runtime, PointSet& set, const Centres& centres,
                       const std::vector<Index>& label_starts);

}  // namespace pairsum::engine
