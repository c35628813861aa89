// Sums whose terms are spread over the ranks. Like the engine's they are kept in fixed point, so
// their bits do not depend on who adds which term.
#pragma once

#include <vector>

#include "engine/engine.hpp"
#include "solver/exact_sums_steps.hpp"

namespace pairsum::solver {

/// A dense column-major matrix of them. A term is rounded to 2⁻¹⁰⁰ of its column's bound.
class ExactSums {
 public:
  /// Collective.
  ExactSums(const engine::Runtime& runtime, Index rows, Index columns);

  /// Starts from zero. Each column has a bound on Σ |term| of any sum, the same on every rank.
  void start(const std::vector<double>& bounds);
  void add(const double* terms);
  [[nodiscard]] ScaledSums for_step() const;
  /// Collective.
  void merge();
  void read(double* values) const;

 private:
  const engine::Runtime& runtime_;
  Index rows_;
  Index columns_;
  Buffer limbs_;
  Buffer exponents_;
};

}  // namespace pairsum::solver
