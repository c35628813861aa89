// The schedule whose units are the cells of the grid. Any rank may add to any target, so a
// reduction has room for every target or, with sharded points, for its own and for visitors.
#pragma once

#include "engine/schedule/grid.hpp"
#include "engine/schedule/schedule.hpp"
#include "engine/schedule/skipping.hpp"

namespace pairsum::engine {

class CellSchedule final : public Schedule {
 public:
  /// `slice` is as in `Problem`.
  CellSchedule(const PreparedPoints& points, Pace& pace, bool symmetry,
               std::optional<std::pair<int, int>> slice);

  [[nodiscard]] Intervals all_units() const override { return grid_.cells(); }
  [[nodiscard]] bool whole() const override { return !slice_ || slice_->second == 1; }

 private:
  [[nodiscard]] bool symmetric() const override { return symmetric_; }
  Workload workload() override;
  void walk(Rounds& rounds, const Reduction& reduction) override;
  [[nodiscard]] WorkBefore work_before() const;
  [[nodiscard]] Intervals share(int part, int parts) const;
  [[nodiscard]] std::vector<Task> tasks(const Intervals& cells) const;
  [[nodiscard]] const PointSet& side(bool home) const;
  void walk_sharded(Rounds& rounds, const Epilogue& epilogue, Cargo cargo);
  [[nodiscard]] bool holds_uneven_work(const Intervals& restored) const;
  void walk_evenly(Rounds& rounds, const Epilogue& epilogue, const Cargo& cargo,
                   const Intervals& own);

  bool symmetric_;
  bool whole_slices_;  ///< Each rank takes whole slices, as the plain form of the product says.
  std::optional<std::pair<int, int>> slice_;
  Grid grid_;

  // The rest follows the points' order.
  Index order_number_ = -1;
  std::optional<Skipping> skipping_{};
  double summing_error_ = 0;
  std::vector<Index> first_work_{};  ///< By cell, and the end, if tiles are skipped.
  Intervals all_{};                  ///< Of all ranks.
  Intervals share_{};                ///< This rank's, if nothing is restored or sharded.
  /// An operator repeats its launches, and a short one would feel the cost of listing their tasks.
  Intervals launched_{};
  std::vector<Task> launched_tasks_{};
};

}  // namespace pairsum::engine
