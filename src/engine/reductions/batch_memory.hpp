// The memory for one batch of columns. It is kept from one product to the next.
#pragma once

#include <span>

#include "engine/points/prepared_points.hpp"
#include "engine/reductions/weighted_sum_steps.hpp"
#include "engine/runtime/staging.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

/// The arrays are adjacent, so that one call zeroes or broadcasts two of them.
struct ColumnArrays {
  Index count = 0;
  Reals weights{};
  Column* columns = nullptr;
  Sums sums{};
  std::byte* end = nullptr;
};

class BatchMemory {
 public:
  BatchMemory(const PreparedPoints& points, Strategy& strategy)
      : points_(points), strategy_(strategy), staging_(*points.runtime) {}

  /// Collective. Makes room for the batches of a product with `total` columns.
  void reserve(Index total, bool journals);

  /// The most columns in a batch.
  [[nodiscard]] Index capacity() const { return capacity_; }
  [[nodiscard]] Index column_words() const { return points_.limbs() * points_.targets().padded(); }
  [[nodiscard]] ColumnArrays arrays(Index count) const;

  /// Device memory for a batch of alpha or of y, on its way from or to the host.
  double* dense();
  Staging& staging() { return staging_; }
  /// Waits for the device.
  std::span<const Column> fetch_columns(const ColumnArrays& batch);

 private:
  [[nodiscard]] Index array_bytes(Index count) const;
  [[nodiscard]] Index dense_rows() const;
  [[nodiscard]] Index largest_batch(Index total, bool journals) const;

  const PreparedPoints& points_;
  Strategy& strategy_;
  Staging staging_;
  Index total_ = 0;
  Index capacity_ = 0;
  Buffer arrays_{};
  Buffer dense_{};
  Buffer fetched_{};  ///< Pinned.
};

}  // namespace pairsum::engine
