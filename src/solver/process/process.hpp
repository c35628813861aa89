// The system as a Gaussian process: the values have a constant mean, and the covariance A times a
// signal variance. Every function here that returns a result is collective.
#pragma once

#include "solver/preconditioner.hpp"
#include "solver/process/ledger.hpp"
#include "solver/process/sites.hpp"

namespace pairsum::solver {

/// So many points can take one Cholesky factor.
inline constexpr Index kMostExactPoints = 4096;

inline constexpr const char* kSingularAdvice =
    "the matrix is singular to the precision of float64, which leaves the likelihood and the "
    "variances unsure; use a larger ridge or a smaller bandwidth";

inline bool has_preconditioner(const SolveOptions& request) {
  return request.preconditioner != Preconditioner::automatic ||
         request.rank + request.neighbours > 0;
}

/// Whether the likelihood and the variances come from such a factor.
inline bool is_exact(Index points, const SolveOptions& request) {
  return points <= kMostExactPoints && !has_preconditioner(request);
}

/// The columns that their iterations take at once otherwise.
inline Index columns_at_once(Index points) {
  return points <= (1 << 16) ? 64 : points <= (1 << 17) ? 32 : 16;
}

/// Sets the ridge, and whichever of the mean, the signal variance and the bandwidth are open.
/// Returns whether the solve, which sees all values, may still correct the signal variances.
bool fit_settings(const Context& context, const MatrixView& points, const MatrixView& values,
                  Ledger& ledger, SolveOptions& request, Options& options);

struct Process {
  /// Gives the system's vectors so many columns.
  void set_columns(Index columns) const {
    system.set_columns(columns);
    inverse.make_room();
  }

  /// Of the points, or of targets.
  [[nodiscard]] Sites sites_of(const MatrixView& view, const std::string& role) const {
    return {system.runtime(), view, role, system.dim(), options};
  }

  System& system;
  ApproximateInverse& inverse;
  const SolveOptions& request;
  Ledger& ledger;
  Options options;  ///< With the bandwidth in use.
  MatrixView points;
  Index spare;  ///< Bytes beside the preconditioner and `process_bytes`.
};

/// What the likelihood and the variances need on each rank, besides any factor.
Index process_bytes(const System& system, const SolveOptions& request, Index targets);

struct LikelihoodTerms {
  double log_determinant = 0;  ///< Of A. It is NaN if rounding leaves A singular.
  double error = 0;
  std::vector<double> squares{};  ///< vᵀ·A⁻¹·v for each column v of the values.
};

/// `squares` are those that the solve found.
LikelihoodTerms likelihood_terms(const Process& process, const Vectors& values,
                                 const std::vector<double>& squares);

struct Variances {
  std::vector<double> bounds{};  ///< For a signal variance of 1: by row, as the targets were given.
  double excess = 0;
};

Variances bound_variances(const Process& process, const MatrixView& targets);

}  // namespace pairsum::solver
