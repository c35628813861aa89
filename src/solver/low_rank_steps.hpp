// The step that reads single rows of the low-rank factor.
#pragma once

#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace pairsum::solver {

/// Copies the factor's rows at the pivots to a column-major matrix; those that another rank holds
/// become zero bits. An index is an element.
struct GatherPivotRows {
  const double* blocks = nullptr;  ///< [block][column][row]
  Range held{};                    ///< Blocks.
  Index block_rows = 0;
  Index block_columns = 0;
  const Row* pivots = nullptr;
  Index count = 0;
  Index columns = 0;
  double* to = nullptr;

  [[nodiscard]] Index indices() const { return count * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = pivots[i % count];
    const Index block = position / block_rows - held.begin;
    const Index at = (block * block_columns + i / count) * block_rows + position % block_rows;
    to[i] = block >= 0 && block < held.size() ? blocks[at] : 0;
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::GatherPivotRows);
}  // namespace pairsum
