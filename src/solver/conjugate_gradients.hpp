// Preconditioned conjugate gradients for a block of columns. They share each product, and each has
// step lengths of its own.
//
// The residual that the recurrence carries drifts from the true one, by the products' rounding. A
// *check* replaces it by the true one, from a float64 product. Only a check can end a column.
#pragma once

#include <array>
#include <vector>

#include "solver/preconditioner.hpp"

namespace pairsum::solver {

/// Every call that is not `const` is collective.
class ConjugateGradients {
 public:
  /// The vectors that it holds.
  static constexpr Index kVectors = 7;

  /// Starts from zero. `values` must outlive it.
  ConjugateGradients(System& system, const Vectors& values, const SolveOptions& options);

  [[nodiscard]] bool finished() const;
  /// Makes one iteration or one check. If it throws `Stopped`, the state is still sound.
  void advance(ApproximateInverse& inverse);

  [[nodiscard]] Index iterations() const { return course_.iterations; }
  [[nodiscard]] Index float32_iterations() const { return course_.float32_iterations; }
  /// The largest relative residual of a column, as far as the recurrence knows.
  [[nodiscard]] double estimate() const;
  /// The best solution that a check has seen, and its true relative residuals.
  [[nodiscard]] const Vectors& best() const { return best_; }
  [[nodiscard]] std::vector<double> residuals() const;
  /// Whether rounding keeps some column from the tolerance.
  [[nodiscard]] bool stalled() const;

  /// All that the rest of the solve depends on, in the input's order.
  [[nodiscard]] Index state_size() const;
  [[nodiscard]] engine::Stored<double> state();
  void restore(engine::Stored<double> state);

 private:
  enum class Products : Index { undecided, float32, float64 };

  // These two are saved as they lie in memory, so their members all take 8 bytes.
  struct Course {
    Index iterations = 0;
    Index float32_iterations = 0;
    Products products = Products::float64;
    Index check_due = 0;
  };
  /// Residuals are relative.
  struct Column {
    double carried = 1;  ///< The recurrence's.
    double checked = 1;  ///< At the last check.
    double best = 1;     ///< Of `best_`.
    double lowest = 1;   ///< Of `lowest_`, as carried.
    double noise = 0;    ///< The error of a float32 product with a unit vector.
    double drift = 0;    ///< What those errors may have added to the residual since the last check.
    Index restart = 1;   ///< Whether the direction is lost.
    Index stalls = 0;    ///< Restarts in a row that gained little.
  };

  [[nodiscard]] Index head_size() const;
  [[nodiscard]] bool is_open(const Column& column) const;
  [[nodiscard]] bool is_moving(const Column& column) const;
  [[nodiscard]] std::array<const Vectors*, 5> saved_vectors() const {
    return {&x_, &residual_, &direction_, &best_, &lowest_};
  }

  /// Copies the columns for which `wanted(index)` holds.
  template <class Test>
  void copy_where(const Vectors& from, const Vectors& to, Test wanted);
  void try_float32();
  bool multiply();
  void iterate(ApproximateInverse& inverse);
  void check();

  System& system_;
  VectorAlgebra& algebra_;
  const Vectors& values_;
  double tolerance_;
  Index max_iterations_;
  std::vector<double> value_norms_;
  Course course_;
  std::vector<Column> columns_;
  Vectors x_;
  Vectors residual_;
  Vectors direction_;
  Vectors best_;
  Vectors lowest_;  ///< The x of the least carried residual since the last check.
  Vectors product_;
  Vectors scratch_;
};

}  // namespace pairsum::solver
