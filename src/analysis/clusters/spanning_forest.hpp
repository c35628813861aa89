// The minimum spanning forest under mutual reachability, by Borůvka's rounds on the device. Edges
// are ordered by weight and then by rows, so there is only one such forest, however it is found.
//
// Each point has a list of neighbours, and a *bound* that all of its unknown edges exceed. A
// component takes its least known edge if no bound lies below that. Otherwise the points with such
// bounds search for their least edge, which then becomes their bound.
//
// Sharded ranks each keep their share of the rows, and of the components that those name. A `Halo`
// brings them what their edges lead to.
#pragma once

#include "analysis/clusters/forest_steps.hpp"
#include "engine/neighbours.hpp"

namespace pairsum::analysis {

/// For the searcher's `own_rows`.
struct SpanningForest {
  std::vector<double> core_distances{};
  std::vector<Edge> edges{};  ///< Without a radius, in any order.
  /// With one: the first core point of each point's cluster, or -1.
  std::vector<std::int64_t> first_cores{};
};

/// Collective. With a `radius` no edge weighs more, and the forest need not be the least.
SpanningForest span(engine::Searcher& searcher, Index min_samples, std::optional<double> radius);

}  // namespace pairsum::analysis
