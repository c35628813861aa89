// HDBSCAN's way from the spanning tree to the labels, in scikit-learn's numbering.
#pragma once

#include "analysis/clusters/spanning_forest.hpp"
#include "pairsum/cluster.hpp"

namespace pairsum::analysis {

/// Sets all of the result but the core distances and the report.
void label_by_hierarchy(std::vector<Edge> edges, const ClusterOptions& kind, int threads,
                        Clustering& result);

}  // namespace pairsum::analysis
