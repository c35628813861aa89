// Algebra on vectors of which each rank holds a share, column by column.
#pragma once

#include <vector>

#include "engine/engine.hpp"
#include "solver/vectors_steps.hpp"

namespace pairsum::solver {

using Vectors = engine::Rows;

/// For vectors of one shape.
class VectorAlgebra {
 public:
  VectorAlgebra(const engine::Runtime& runtime, const engine::PointSet& layout, Index columns);

  [[nodiscard]] const VectorShape& shape() const { return shape_; }
  void set_columns(Index columns);

  /// y = add·x + keep·y, with factors for each column or for all.
  void mix_columns(const std::vector<Mix>& mixes, const Vectors& x, const Vectors& y);
  void mix(Mix all, const Vectors& x, const Vectors& y) {
    mix_columns(std::vector<Mix>(shape_.columns, all), x, y);
  }

  /// These are collective, and return the same bits on every rank and for any number of ranks.
  std::vector<double> dots(const Vectors& x, const Vectors& y);
  std::vector<double> norms(const Vectors& x);
  /// Each column's largest size, which is not finite if any is not.
  std::vector<double> largest(const Vectors& x);

 private:
  std::vector<double> reduce(const double* x, const double* y);

  const engine::Runtime& runtime_;
  const engine::PointSet& layout_;
  VectorShape shape_;
  Buffer mixes_;
  Buffer runs_;
};

/// Collective. Completes an array of which each element is zero bits on all ranks but one.
void combine_shares(const engine::Runtime& runtime, double* values, Index count);

/// Of values on the device that lie `stride` apart. With the `total` count of all ranks it is
/// collective, and gives the same bits however they share the values.
double sum_of_logs(const engine::Runtime& runtime, const double* values, Index count, Index stride,
                   std::optional<Index> total = std::nullopt);

}  // namespace pairsum::solver
