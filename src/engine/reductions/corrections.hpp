// The entries of a batch of y that the accumulator may have spoilt, with their right values.
#pragma once

#include "engine/reductions/small_sums.hpp"
#include "engine/reductions/weights.hpp"

namespace pairsum::engine {

struct Corrections {
  std::vector<Correction> entries{};
  /// By column: the total of the right values, and of those that they replace. They stay apart,
  /// since the first may be far the smaller. Both are empty without entries.
  std::vector<long double> totals{};
  std::vector<long double> removed{};
};

/// Collective. For the batch that starts at alpha's column `first`, once it is finished.
Corrections find_corrections(const PreparedPoints& points, SmallSums& small, Weights& weights,
                             const Alpha& alpha, Index first, const ColumnArrays& batch,
                             std::span<const Column> columns);

}  // namespace pairsum::engine
