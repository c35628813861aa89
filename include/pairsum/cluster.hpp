// Exact density clusters: HDBSCAN, or with a radius DBSCAN, as scikit-learn defines them.
//
// Distances are those of pairsum/neighbours.hpp, and ties go to the lowest rows. The result is
// therefore the same on every back end and number of ranks, and every rank gets all of it. With
// local points, each gets its own rows of the values and of the tree, and only rank 0 the branches.
#pragma once

#include <array>

#include "pairsum/neighbours.hpp"

namespace pairsum {

struct ClusterOptions {
  std::int64_t min_cluster_size = 5;
  /// A point's *core distance* reaches this many points, itself included. The default is
  /// `min_cluster_size`.
  std::optional<std::int64_t> min_samples{};
  /// Asks for DBSCAN, which takes only `min_samples` beside it.
  std::optional<double> radius{};
  /// Select the leaves of the condensed tree, and not its most stable branches.
  bool leaves = false;
  bool allow_single_cluster = false;
  /// Clusters that part below this distance stay one.
  double selection_epsilon = 0;
  /// No larger branch is selected for its stability.
  std::int64_t max_cluster_size = kUnknownSize;
};

/// Of the condensed tree: a cluster from the distance at which it parts from its parent, down to
/// that at which it splits or dissolves.
struct Branch {
  std::int64_t parent = -1;  ///< An earlier branch, or -1 for the root.
  std::int64_t size = 0;     ///< At its start.
  double start = 0;          ///< Infinite for the root.
  double end = 0;
  std::int64_t label = -1;  ///< Of the selected cluster that it is, or lies in.
};

struct Clustering {
  std::int64_t clusters = 0;
  std::vector<std::int64_t> labels{};  ///< From 0, or -1 for noise.
  /// How firmly each point belongs to its cluster, from 0 to 1. Under DBSCAN it is 1 but for noise.
  std::vector<double> probabilities{};
  std::vector<double> core_distances{};
  /// SciPy's linkage matrix: two nodes, a height and a size. It and the branches are empty under
  /// DBSCAN.
  std::vector<std::array<double, 4>> tree{};
  std::vector<Branch> branches{};
  Report report{};
};

/// Collective. It takes a distance, not a kernel.
PAIRSUM_API Clustering cluster(const Context& context, const MatrixView& points,
                               const ClusterOptions& kind = {}, const Options& options = {});

}  // namespace pairsum
