// Spot checks of results against the reference, at a cost linear in N. Matrices are on the host.
//
// Ranks may check a result together. Each array then holds a rank's own rows, which follow those of
// the ranks before it. Weights, labels and results by point have the rows of the points.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "comm/collectives.hpp"
#include "core/reference.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/cluster.hpp"
#include "pairsum/neighbours.hpp"

namespace pairsum::analysis {

struct Verification {
  Index rows = 0;          ///< How many were recomputed.
  double worst_error = 0;  ///< Relative to what the accuracy promise names.
  double tolerance = 0;

  void record(double error) { worst_error = std::max(worst_error, error); }
  [[nodiscard]] bool passed() const { return worst_error <= tolerance; }
};

/// How a result was computed, and the threads to check it with.
struct Method {
  Metric metric = Metric::euclidean;
  Report report{};
  int threads = 1;
  Coordinates coordinates = Coordinates::cartesian;
  comm::Ranks* ranks = nullptr;  ///< With these, a check is collective.
};

/// An alpha without data is one column of ones.
Verification verify_product(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& alpha, std::span<const double> y,
                            const Method& method);

/// Checks both y and its gradient. Gradients and log-sums are checked against their definitions in
/// long double, with the bounds of docs/accuracy.md.
Verification verify_gradient(const MatrixView& targets, const MatrixView& points,
                             const MatrixView& alpha, std::span<const double> y,
                             std::span<const double> gradient, const Method& method);

/// A `log_alpha` without data is one column of zeros. `gradient` may be empty.
Verification verify_log_sum(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& log_alpha, std::span<const double> log_y,
                            std::span<const double> gradient, const Method& method);

/// Borrowed arrays, as in `Neighbourhoods`.
struct FoundLists {
  std::span<const std::int64_t> starts{};
  std::span<const std::int64_t> indices{};
  std::span<const double> distances{};
};

/// Checks against a plain search in float64. Without `targets`, a point's own row must be left out.
/// Without `radius`, each list must hold the nearest points of its length. The error is that of the
/// distances, and is infinite for a wrong row or a wrong order.
Verification verify_neighbours(const MatrixView* targets, const MatrixView& points,
                               const FoundLists& found, std::optional<double> radius,
                               const Method& method);

/// Checks sampled points' core distances, and the heights at which they enter the tree or, under
/// DBSCAN, that their labels follow from their neighbours'.
Verification verify_clusters(const MatrixView& points, const ClusterOptions& kind,
                             const Clustering& result, const Method& method);

Verification verify_silhouette(const MatrixView& points, Labels labels, const Silhouette& result,
                               const Method& method, const SilhouetteOptions& kind = {});

/// Checks the medoids' sums, and that no sampled row of their groups has a better one.
Verification verify_medoids(const MatrixView& points, Labels labels, const Medoids& result,
                            const Method& method);

/// Collective. A statistic has no rows to sample, so a few comparisons
/// are made again as plain products; those are checked by rows, and the statistics against them.
Verification verify_energy(const Context& context, const MatrixView& points, Labels labels,
                           const Energy& result, const Options& options);
Verification verify_energy(const Context& context, const MatrixView& a, const MatrixView& b,
                           const Energy& result, const Options& options);

}  // namespace pairsum::analysis
