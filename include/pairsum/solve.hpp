// Solves (K + ridge·I)·alpha = values for a kernel matrix K that is never stored, as kernel ridge
// regression, Gaussian processes and interpolation need.
//
// Every call is collective. Rank 0's matrices count, as they do for `Operator`. With local points,
// each rank gets its own rows of alpha, and with local targets its own variances.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pairsum/context.hpp"
#include "pairsum/error.hpp"
#include "pairsum/export.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"
#include "pairsum/points.hpp"
#include "pairsum/report.hpp"

namespace pairsum {

/// `low_rank` suits a kernel that is wide beside the spacing of the points, and `sparse` a narrow
/// one. `automatic` tries both on a sample.
enum class Preconditioner { automatic, none, low_rank, sparse };

struct SolveOptions {
  double ridge = 0;
  /// For each column's ‖values - (K + ridge·I)·alpha‖ / ‖values‖.
  double tolerance = 1e-6;
  std::int64_t max_iterations = 1000;
  Preconditioner preconditioner = Preconditioner::automatic;
  /// The size of the low-rank or of the sparse preconditioner, which it also chooses. With 0 it
  /// follows from the problem.
  std::int64_t rank = 0;
  std::int64_t neighbours = 0;

  /// As a Gaussian process, a column of values has a constant mean, and the covariance
  /// signal variance · (K + ridge·I). Each has one number for all columns, or one for each. Empty,
  /// they stand for 0 and 1.
  std::vector<double> mean{};
  std::vector<double> signal_variance{};
  /// Chooses the ridge by maximum likelihood, and with it whichever of those two and of the
  /// bandwidth are not given.
  bool fit = false;
  /// These ask for `Solution::log_likelihood` and `Solution::variances`.
  bool likelihood = false;
  std::optional<MatrixView> variance_targets{};
  double variance_tolerance = 0.01;  ///< How much too high a variance may be, relatively.
};

/// The same on every rank, but for local rows.
struct Solution {
  /// Row-major, in the shape of the values. If the solve did not converge, the best that it found.
  std::vector<double> alpha{};
  bool converged = false;
  std::string advice{};  ///< If it did not: why, and what would help.
  std::int64_t iterations = 0;
  std::int64_t float32_iterations = 0;  ///< Those of them whose product was in float32.
  /// Each column's true relative residual, from a float64 product, and the largest of them.
  std::vector<double> residuals{};
  double residual = 0;
  Preconditioner preconditioner = Preconditioner::none;  ///< Never `automatic`.
  std::int64_t rank = 0;
  std::int64_t neighbours = 0;
  Metric metric = Metric::gaussian;
  Report report{};

  /// As given or fitted, the last two for each column. Alpha is that of the values less the mean.
  double ridge = 0;
  std::vector<double> mean{};
  std::vector<double> signal_variance{};
  /// The log marginal likelihood of all columns, if the solve converged, and its standard error.
  std::optional<double> log_likelihood{};
  double log_likelihood_error = 0;
  /// Upper bounds on the function's variance, without the noise: row-major, with a row for each
  /// target and a column for each of the values. The excess is the worst in a sample.
  std::vector<double> variances{};
  double variance_excess = 0;
  Coordinates coordinates = Coordinates::cartesian;
};

/// `values` has a row for each point, and any number of columns. The metric must be a kernel.
/// `Options::precision` concerns only the products inside: `automatic` takes float32 where it is
/// accurate enough. A solve that misses a tolerance returns, with `converged` false.
PAIRSUM_API Solution solve(const Context& context, const MatrixView& points,
                           const MatrixView& values, const SolveOptions& system,
                           const Options& options = {.metric = Metric::gaussian});

/// Writes mean + K(targets, points)·alpha, with the solution's metric, bandwidth and coordinates
/// whatever the options say. It computes in float64, since alpha's terms cancel. The points are
/// given as they were to `solve`: whole, or as the same local rows.
PAIRSUM_API Report predict(const Context& context, const MatrixView& targets,
                           const MatrixView& points, const Solution& solution,
                           const Output& predictions, const Options& options = {});

}  // namespace pairsum
