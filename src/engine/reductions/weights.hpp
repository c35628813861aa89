// From the caller's alpha to every rank's weights: ordered, rounded, and scaled for the
// accumulator.
#pragma once

#include "engine/reductions/batch_memory.hpp"
#include "engine/rows.hpp"
#include "engine/runtime/staging.hpp"

namespace pairsum::engine {

/// Where the columns come from. With none of these, they are ones.
struct Alpha {
  Index columns = 0;
  const MatrixView* matrix = nullptr;  ///< Rank 0's counts, unless it is `local`.
  const WeightSource* source = nullptr;
  const Rows* vectors = nullptr;  ///< By place.
  bool logs = false;              ///< The matrix holds the logarithms of the weights.
  bool local = false;

  [[nodiscard]] bool is_ones() const {
    return matrix == nullptr && source == nullptr && vectors == nullptr;
  }
};

class Weights {
 public:
  Weights(const PreparedPoints& points, BatchMemory& memory)
      : points_(points), memory_(memory), staging_(*points.runtime) {}

  /// Collective. Fills the batch that starts at column `first`, and zeroes its sums. A `saved`
  /// batch keeps its scales.
  void make(const Alpha& alpha, Index first, const ColumnArrays& batch,
            const Partial* saved = nullptr);

  /// Collective. Waits for the device, and refuses an alpha that is not finite.
  std::span<const Column> check(const Alpha& alpha, Index first, const ColumnArrays& batch);

  /// Collective. Some of the batch's columns as they were given: see `ExactWeights`.
  Buffer unrounded(const Alpha& alpha, Index first, const ColumnArrays& batch, Range columns);

 private:
  /// Whether each rank makes its weights from the rows that `deal_rows` gives it. Otherwise rank 0
  /// makes them all, unless every rank has the vectors.
  [[nodiscard]] bool is_dealt(const Alpha& alpha) const;
  /// These columns, where they lie.
  MatrixView view_of(const Alpha& alpha, Range columns);
  /// These columns, where the device can read them.
  MatrixView on_device(const Alpha& alpha, Range columns, Buffer& copy);
  /// The row of those columns for each place, or null once their `copy` has moved to the places.
  const Row* order_for(const Buffer& copy, Index columns) const;
  /// Chooses each column's scale.
  void measure(const Alpha& alpha, const AlphaValues& values, const ColumnArrays& batch);

  /// Collective. Gives every rank the weights of rank 0, and fails unless all copies match.
  void broadcast(const ColumnArrays& batch);

  const PreparedPoints& points_;
  BatchMemory& memory_;
  Staging staging_;
  Buffer constants_{};
  std::vector<std::int8_t> generated_{};
};

}  // namespace pairsum::engine
