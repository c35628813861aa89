// The steps that make rows of Vecchia's factor. A row has `width` entries: a point's earlier
// neighbours, then -1 for each that it lacks, and last the point itself.
#pragma once

#include "solver/entries_steps.hpp"

namespace pairsum::solver {

/// An index is a point.
struct KeepEarlier {
  const std::int64_t* nearest = nullptr;  ///< `found` for each point, nearest first.
  Index found = 0;
  Range points{};
  Index width = 0;
  Row* pattern = nullptr;

  [[nodiscard]] Index indices() const { return points.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    Row* const row = pattern + i * width;
    Index kept = 0;
    for (Index j = 0; j < found && kept < width - 1; ++j) {
      const Index other = nearest[i * found + j];
      if (other < points.begin + i) row[kept++] = static_cast<Row>(other);
    }
    while (kept < width - 1) row[kept++] = -1;
    row[kept] = static_cast<Row>(points.begin + i);
  }
};

/// For each row, the lower triangle of A between its points. An index is a column of one of these.
struct FillLocalMatrices {
  KernelEntries kernel{};
  double ridge = 0;
  const double* points = nullptr;
  const Row* pattern = nullptr;
  Index rows = 0;
  Index width = 0;
  double* matrices = nullptr;

  [[nodiscard]] Index indices() const { return rows * width; }

  PAIRSUM_HD void operator()(Index i) const {
    const Row* const row = pattern + i / width * width;
    const Index own = i % width;
    for (Index j = 0; j < width; ++j) {
      double entry[1] = {j == own ? 1 + ridge : 0};
      if (j > own && row[own] >= 0 && row[j] >= 0) {
        const double* const other[1] = {points + row[j] * kernel.dim};
        kernel.compute(points + row[own] * kernel.dim, other, entry);
      }
      matrices[i * width + j] = entry[0];
    }
  }
};

/// Takes each local matrix's Cholesky factor L to the last row of L⁻¹. An index is a matrix.
struct InvertLastRows {
  const double* factors = nullptr;
  Index rows = 0;
  Index width = 0;
  double* values = nullptr;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index i) const {
    double* const row = values + i * width;
    for (Index own = width - 1; own >= 0; --own) {
      const double* const column = factors + (i * width + own) * width;
      double rest = own == width - 1 ? 1 : 0;
      for (Index j = own + 1; j < width; ++j) rest -= column[j] * row[j];
      row[own] = rest / column[own];
    }
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::KeepEarlier);
PAIRSUM_STEP(solver::FillLocalMatrices);
PAIRSUM_STEP(solver::InvertLastRows);
}  // namespace pairsum
