// From rank 0's alpha to every rank's weights: ordered, rounded, and scaled for the accumulator.
#pragma once

#include "engine/column_room.hpp"

namespace pairsum::engine {

/// Where the columns come from, on rank 0. With neither a matrix nor a source, they are ones.
struct Alpha {
  Index columns = 0;
  const MatrixView* matrix = nullptr;
  const WeightSource* source = nullptr;
};

class Weights {
 public:
  Weights(const Scene& scene, ColumnRoom& room) : scene_(scene), room_(room) {}

  /// Collective. Fills the batch that starts at column `first`, and zeroes its sums. A `saved`
  /// batch keeps its scales.
  void make(const Alpha& alpha, Index first, const ColumnArrays& batch,
            const std::optional<Partial>& saved = std::nullopt);

  /// Collective. Waits for the device, and refuses an alpha that is not finite.
  std::span<const Column> check(const Alpha& alpha, Index first, const ColumnArrays& batch);

 private:
  /// These columns, where the device can read them.
  MatrixView on_device(const Alpha& alpha, Range columns);

  /// Collective. Gives every rank the weights of rank 0, and fails unless all copies match.
  void broadcast(const ColumnArrays& batch);

  const Scene& scene_;
  ColumnRoom& room_;
  Buffer one_{};
  std::vector<std::int8_t> generated_{};
};

}  // namespace pairsum::engine
