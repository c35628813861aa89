// Squared Euclidean and cosine distances in O(N·d) a column; low_rank_steps.hpp has the method.
#pragma once

#include "core/metric.hpp"
#include "engine/points/prepared_points.hpp"
#include "engine/strategies/low_rank_steps.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

inline bool has_low_rank(const Options& options) {
  return options.kernel == "auto" && record_of(options.metric).low_rank();
}

/// The workspace for one column.
Index low_rank_bytes(Index sources, Index dim, Index strip);

/// It serves `WeightedSum` alone.
class LowRankStrategy final : public Strategy {
 public:
  explicit LowRankStrategy(const PreparedPoints& points) : points_(points) {}

  void describe(Report& report, Index total_columns) const override;
  [[nodiscard]] Index workspace_bytes(Index count, Index total_columns) const override;
  void release_workspace() override {
    workspace_.reset();
    workspace_columns_ = 0;
  }
  [[nodiscard]] Index most_columns() const override;
  [[nodiscard]] double error() const override { return rounding_error(1, points_.single()); }
  [[nodiscard]] Intervals all_units() const override { return {}; }
  void accumulate(Job::State& job, Reduction& reduction,
                  const std::optional<Partial>& saved) override;

  /// Of all sources under each column. They lie in the workspace.
  struct Measures {
    const double* centres;
    const Moments* moments;
  };
  /// Collective.
  Measures measure(const WeightedSum& batch);

 private:
  const PreparedPoints& points_;
  Buffer workspace_{};
  Index workspace_columns_ = 0;
};

}  // namespace pairsum::engine
