// Products with columns of alpha, in batches that fit.
#pragma once

#include "engine/cells.hpp"
#include "engine/weights.hpp"

namespace pairsum::engine {

class Columns {
 public:
  Columns(Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice);

  /// As `Engine::apply`.
  double apply(Job::State& job, const MatrixView& alpha, const Output& y);
  /// As `Engine::quadratic_forms`.
  std::vector<double> quadratic_forms(Job::State& job, Index count, const WeightSource& source);

  void describe(Report& report, Index columns) const;

 private:
  struct Request {
    Alpha alpha{};
    Output y{};

    /// Whether a column's total is its quadratic form, and there is no y.
    [[nodiscard]] bool forms() const { return alpha.source != nullptr; }
  };

  /// Returns each column's total. The job has been polled.
  std::vector<double> run_batches(Job::State& job, const Request& request);
  const Entry* replay_batch(Job::State& job, const Request& request, Index first) const;
  /// The entry has the totals. If it is for the journal, the rows of y follow them, and are not
  /// delivered yet.
  Entry compute_batch(Job::State& job, const Request& request, Index first);
  void multiply(Job::State& job, const Request& request, const ColumnArrays& batch,
                const std::optional<Partial>& saved);
  Entry finish(Job::State& job, const Request& request, Index first, const ColumnArrays& batch);
  Entry summarise(Job::State& job, std::span<const Column> columns) const;

  /// What some of the request's columns count for in `Progress`.
  [[nodiscard]] double pairs_in(Index count, const Request& request) const {
    return scene_.pairs() * static_cast<double>(count) / static_cast<double>(request.alpha.columns);
  }

  Scene& scene_;
  const Team& team_;
  Cells cells_;
  ColumnRoom room_;
  Weights weights_;
};

}  // namespace pairsum::engine
