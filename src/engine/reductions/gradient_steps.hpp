// The steps that write gradients, as row-major float64 in the input's order and units.
#pragma once

#include "engine/reductions/shifting_steps.hpp"
#include "engine/strategies/low_rank_steps.hpp"

namespace pairsum {

/// From the sums of `Gradient`. An index is a run of features of a target.
struct FinishGradient {
  static constexpr Index kRun = 4;

  Sums sums{};
  ShiftedUnits units{};
  const Row* rows = nullptr;
  Index count = 0;
  Index dim = 0;
  double factor = 1;
  Index exponent = 0;
  const double* feature_factors = nullptr;  ///< Optional.
  double* gradient = nullptr;

  [[nodiscard]] Index indices() const { return count * ceil_div(dim, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index p = i % count;
    const Index row = rows[p];
    const double share = units.rests != nullptr ? factor * exp(-units.rests[row]) : factor;
    const PowerOfTwo scale(exponent - units.exponent(row));
    const Range features = run_of(i / count, kRun, dim);
    for (Index f = features.begin; f < features.end; ++f) {
      const double sum = units.single ? sums.value<float>(f, p) : sums.value<double>(f, p);
      // Adding 0 turns -0 into 0.
      gradient[row * dim + f] =
          scale(sum * share) * (feature_factors != nullptr ? feature_factors[f] : 1) + 0.0;
    }
  }
};
PAIRSUM_STEP(FinishGradient);

/// In low rank, from the moments of one column: Σ w·(t - x) = (t - m)·Σ w - Σ w·(x - m). An index
/// is a held target.
struct ExpandGradient {
  Reals exact{};
  Range positions{};
  Index dim = 0;
  const double* centres = nullptr;
  const Moments* moments = nullptr;
  const Row* rows = nullptr;
  Index input_dim = 0;
  PowerOfTwo scale{0};
  double* gradient = nullptr;
  /// The rest is for cosine, whose target moves along the unit sphere.
  const double* inverse_lengths = nullptr;
  const double* constants = nullptr;
  PowerOfTwo to_unit{0};

  [[nodiscard]] Index indices() const { return positions.size(); }

  PAIRSUM_HD void operator()(Index point) const {
    const Index row = rows[positions.begin + point];
    const bool cosine = inverse_lengths != nullptr;
    CarefulSum outward;
    for (Index f = 0; cosine && f < dim; ++f) outward.add(pull(point, f) * unit(point, f));
    for (Index f = 0; f < input_dim; ++f) {
      gradient[row * input_dim + f] =
          cosine ? scale(pull(point, f) - outward.value() * unit(point, f)) * inverse_lengths[row]
                 : scale(2 * pull(point, f));
    }
  }

 private:
  [[nodiscard]] PAIRSUM_HD double pull(Index point, Index f) const {
    return (exact[exact_offset(point, f, dim)] - centres[f]) * moments[f].zeroth - moments[f].first;
  }
  [[nodiscard]] PAIRSUM_HD double unit(Index point, Index f) const {
    return to_unit(exact[exact_offset(point, f, dim)]) + constants[f];
  }
};
PAIRSUM_STEP(ExpandGradient);

}  // namespace pairsum
