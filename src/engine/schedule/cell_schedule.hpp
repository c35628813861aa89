// The schedule whose units are the cells of the grid, with the points replicated or sharded. Any
// rank may add to any target, so it suits reductions whose state has room for every target.
#pragma once

#include "engine/schedule/grid.hpp"
#include "engine/schedule/schedule.hpp"

namespace pairsum::engine {

class CellSchedule final : public Schedule {
 public:
  /// `slice` is as in `Problem`.
  CellSchedule(const PreparedPoints& points, bool symmetry,
               std::optional<std::pair<int, int>> slice);

  [[nodiscard]] Index units() const override { return grid_.cells().back().end; }
  [[nodiscard]] bool symmetric() const override { return symmetric_; }
  [[nodiscard]] bool whole() const override { return all_ == grid_.cells(); }
  Workload workload(const Reduction& reduction) override;
  void walk(Rounds& rounds, Reduction& reduction) override;

 private:
  void launch(Reduction& reduction, const Points& targets, const Points& sources,
              std::span<const Task> tasks) const;
  void walk_sharded(Rounds& rounds, Reduction& reduction);

  const PreparedPoints& points_;
  bool symmetric_;
  Grid grid_;
  Intervals all_;    ///< Of all ranks.
  Intervals share_;  ///< This rank's, if nothing is restored or sharded.
  std::vector<Task> share_tasks_;
};

}  // namespace pairsum::engine
