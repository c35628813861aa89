// Products with columns of alpha: one pass for each batch that fits in memory.
#pragma once

#include "engine/reductions/gradient.hpp"
#include "engine/reductions/weighted_sum.hpp"

namespace pairsum::engine {

class ColumnProduct {
 public:
  ColumnProduct(PreparedPoints& points, std::unique_ptr<Strategy> strategy)
      : points_(points),
        strategy_(std::move(strategy)),
        memory_(points, *strategy_),
        weights_(points, memory_) {}

  /// As `Engine::apply`.
  double apply(Job::State& job, const MatrixView& alpha, const Output& y);
  /// As `Engine::apply_with_gradient`.
  double apply_with_gradient(Job::State& job, Pace& pace, const MatrixView& alpha, const Output& y,
                             const Output& gradient);
  /// Collective. Checks rank 0's matrix, which must have one column if it is `for_gradient`.
  Index columns_of(Job::State& job, const MatrixView& alpha, const std::string& role,
                   bool for_gradient) const;
  /// Collective. Returns each column's total.
  std::vector<double> run(Job::State& job, const ProductRequest& request) {
    return run(job, request, *strategy_);
  }

  void describe(Report& report, Index columns) const;

 private:
  /// Collective. The weights of alpha's one column, which last until the next product.
  ScaledWeights weigh(Job::State& job, const MatrixView& alpha);
  double total_of(Job::State& job, const MatrixView& alpha, Index columns, const Output& y,
                  Strategy& strategy);
  std::vector<double> run(Job::State& job, const ProductRequest& request, Strategy& strategy);

  PreparedPoints& points_;
  std::unique_ptr<Strategy> strategy_;
  BatchMemory memory_;
  Weights weights_;
};

}  // namespace pairsum::engine
