// The steps of `ExactSums`.
#pragma once

#include "core/accumulator.hpp"
#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace pairsum::solver {

/// What a step needs in order to add terms.
struct ScaledSums {
  Sums sums{};
  Index columns = 0;
  const Index* exponents = nullptr;  ///< A column's terms are multiplied by 2 to this power.

  template <bool Shared>
  PAIRSUM_HD void add(Index column, Index row, double term) const {
    sums.add<Shared>(column, row, PowerOfTwo(exponents[column])(term));
  }
};

/// An index is an element.
struct AddTerms {
  ScaledSums to{};
  const double* terms = nullptr;

  [[nodiscard]] Index indices() const { return to.columns * to.sums.stride; }

  PAIRSUM_HD void operator()(Index i) const {
    if (terms[i] != 0) to.add<false>(i / to.sums.stride, i % to.sums.stride, terms[i]);
  }
};

/// An index is an element.
struct ReadSums {
  ScaledSums from{};
  double* values = nullptr;

  [[nodiscard]] Index indices() const { return from.columns * from.sums.stride; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index column = i / from.sums.stride;
    const double sum = from.sums.value<double>(column, i % from.sums.stride);
    values[i] = PowerOfTwo(-from.exponents[column])(sum);
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::AddTerms);
PAIRSUM_STEP(solver::ReadSums);
}  // namespace pairsum
