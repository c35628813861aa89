// The loop over the features of a few pairs, in float64 and by differences, so that nothing
// cancels. Every step that needs plain entries of D takes them from here.
#pragma once

#include "core/arithmetic.hpp"
#include "core/formula.hpp"
#include "core/scalar_math.hpp"

namespace pairsum {

template <Term Kind, int Count, class Difference>
PAIRSUM_HD void sum_terms(Index dim, Difference difference, double (&sums)[Count]) {
  constexpr Index kFeaturesPerSum = 128;  // Short sums drift less.
  PAIRSUM_UNROLL
  for (int k = 0; k < Count; ++k) sums[k] = 0;
  for (Index first = 0; first < dim; first += kFeaturesPerSum) {
    double fresh[Count] = {};
    for (Index f = first; f < lesser(first + kFeaturesPerSum, dim); ++f) {
      PAIRSUM_UNROLL
      for (int k = 0; k < Count; ++k) {
        const double along = difference(k, f);
        fresh[k] += Kind == Term::square ? along * along : fabs(along);
      }
    }
    PAIRSUM_UNROLL
    for (int k = 0; k < Count; ++k) sums[k] += fresh[k];
  }
}

/// sums[k] = Σ term(difference(k, f)) over the features f. `apply_formula` makes entries of them.
/// Under `Term::arc` they are the squares that `arc_of` takes.
template <int Count, class Difference>
PAIRSUM_HD void sum_terms(Term term, Index dim, Difference difference, double (&sums)[Count]) {
  if (term != Term::absolute) return sum_terms<Term::square>(dim, difference, sums);
  sum_terms<Term::absolute>(dim, difference, sums);
}

/// The great circle between two points whose features lie `y_stride` apart in y.
template <class T>
PAIRSUM_HD double arc_of(const Formula<double>& formula, double square, const double* x, const T* y,
                         Index y_stride) {
  double far[1];
  sum_terms<Term::square>(
      3, [&](int, Index f) { return x[f] + y[f * y_stride]; }, far);
  return arc_between<ScalarMath>(formula, square, far[0]);
}

}  // namespace pairsum
