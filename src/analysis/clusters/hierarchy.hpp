// HDBSCAN's way from the spanning tree to the labels, in scikit-learn's numbering. One rank holds
// it, so it is kept small: 28 bytes for each point.
#pragma once

#include "analysis/clusters/spanning_forest.hpp"
#include "pairsum/cluster.hpp"

namespace pairsum::analysis {

class Hierarchy {
 public:
  /// It sets the result's `branches` and `clusters`, and refers to the former.
  Hierarchy(std::vector<Edge> edges, const ClusterOptions& kind, int threads, Clustering& result);

  [[nodiscard]] std::array<double, 4> linkage_row(Index merge) const;
  [[nodiscard]] std::int64_t label(Index row) const;
  [[nodiscard]] double probability(Index row) const;

 private:
  /// The last branch that a node is in, and the merge at whose height it leaves that.
  struct Exit {
    Row branch = 0;
    Row merge = 0;
  };

  [[nodiscard]] Index size_of(Row node) const { return node >= 0 ? 1 : sizes_[~node]; }
  void link();
  /// Makes the branches, breadth first, and returns their stabilities.
  std::vector<double> condense(Index least);

  /// By height. Each joins two nodes: a point's row, or the complement of an earlier merge's
  /// number.
  std::vector<Edge> merges_;
  std::vector<Row> sizes_;
  std::vector<Exit> exits_;  ///< By row.
  std::vector<Branch>& branches_;
  std::vector<Index> selected_;  ///< The branch that each label starts with.
  double top_ = 0;               ///< A point that leaves the root above this is noise.
};

}  // namespace pairsum::analysis
