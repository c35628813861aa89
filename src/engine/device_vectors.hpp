// Columns that stay on the devices from one product to the next, as an iterative method wants them.
#pragma once

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// Float64, as [column][position]. Every rank holds all of it, so a product needs no broadcast.
/// Vectors are bound to the order that the points had when they were made.
class DeviceVectors {
 public:
  /// Collective. Zeros.
  DeviceVectors(const Runtime& runtime, const PointSet& set, Index columns);

  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index stride() const { return set_.padded(); }
  [[nodiscard]] double* data() const { return data_of<double>(values_); }
  /// As a matrix with a row for each position.
  [[nodiscard]] MatrixView view() const;

  /// Collective. Takes rank 0's matrix, which has the input's order.
  void assign(const MatrixView& matrix);
  /// Row-major, in the input's order.
  [[nodiscard]] std::vector<double> fetch() const;

 private:
  const Runtime& runtime_;
  const PointSet& set_;
  Index columns_;
  Buffer values_;
};

}  // namespace pairsum::engine
