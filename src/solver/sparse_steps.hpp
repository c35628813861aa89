// The steps that apply Vecchia's factor G and its transpose.
#pragma once

#include "engine/shares/halo_steps.hpp"
#include "solver/exact_sums_steps.hpp"

namespace pairsum::solver {

/// The rows of G that a rank holds, row-major.
struct SparseRows {
  Row* pattern = nullptr;  ///< Places in a halo, or -1.
  const double* values = nullptr;
  Index rows = 0;
  Index width = 0;
};

/// Takes a pattern from positions to places. An index is an entry.
struct PlacePattern {
  SparseRows factor{};
  HaloPlaces places{};

  [[nodiscard]] Index indices() const { return factor.rows * factor.width; }

  PAIRSUM_HD void operator()(Index i) const {
    if (factor.pattern[i] >= 0) factor.pattern[i] = static_cast<Row>(places(factor.pattern[i]));
  }
};

/// u = G·r. An index is an element of u.
struct ApplyFactor {
  SparseRows factor{};
  Index columns = 0;
  const double* r = nullptr;
  Index stride = 0;
  double* u = nullptr;
  std::uint64_t* largest = nullptr;  ///< For each column, the bits of the largest term of Gᵀ·u.

  [[nodiscard]] Index indices() const { return factor.rows * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index column = i / factor.rows;
    const Index start = i % factor.rows * factor.width;
    double sum = 0;
    double most = 0;
    for (Index at = start; at < start + factor.width; ++at) {
      if (factor.pattern[at] < 0) continue;
      sum += factor.values[at] * r[column * stride + factor.pattern[at]];
      most = fabs(factor.values[at]) > most ? fabs(factor.values[at]) : most;
    }
    u[i] = sum;
    atomic_max(largest + column, bits_of(fabs(sum) * most));
  }
};

/// Adds Gᵀ·u. An index is an element of u.
struct ApplyTranspose {
  SparseRows factor{};
  const double* u = nullptr;
  ScaledSums to{};

  [[nodiscard]] Index indices() const { return factor.rows * to.columns; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index start = i % factor.rows * factor.width;
    for (Index at = start; at < start + factor.width; ++at) {
      if (factor.pattern[at] < 0) continue;
      to.add<true>(i / factor.rows, factor.pattern[at], factor.values[at] * u[i]);
    }
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::PlacePattern);
PAIRSUM_STEP(solver::ApplyFactor);
PAIRSUM_STEP(solver::ApplyTranspose);
}  // namespace pairsum
