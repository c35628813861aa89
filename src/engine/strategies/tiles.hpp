// Computes the entries of D with the back end's kernel, as a schedule directs.
#pragma once

#include "engine/schedule/schedule.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

class TileStrategy final : public Strategy {
 public:
  TileStrategy(const PreparedPoints& points, Pace& pace, std::unique_ptr<Schedule> schedule)
      : points_(points), pace_(pace), schedule_(std::move(schedule)) {}

  void describe(Report& report, Index total_columns) const override;
  [[nodiscard]] Index workspace_bytes(Index count, Index total_columns) const override {
    return points_.kernel->workspace_bytes(count, total_columns);
  }
  void release_workspace() override { points_.kernel->release_workspace(); }
  [[nodiscard]] Index most_columns() const override { return std::numeric_limits<Index>::max(); }
  [[nodiscard]] double floor_units(Index sources) const override;
  [[nodiscard]] bool whole() const override { return schedule_->whole(); }
  [[nodiscard]] Intervals all_units() const override { return {{0, schedule_->units()}}; }
  void accumulate(Job::State& job, Reduction& reduction,
                  const std::optional<Partial>& saved) override;

 private:
  const PreparedPoints& points_;
  Pace& pace_;
  std::unique_ptr<Schedule> schedule_;
};

}  // namespace pairsum::engine
