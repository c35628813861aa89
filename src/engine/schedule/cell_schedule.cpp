#include "engine/schedule/cell_schedule.hpp"

namespace pairsum::engine {

CellSchedule::CellSchedule(const PreparedPoints& points, bool symmetry,
                           std::optional<std::pair<int, int>> slice)
    : points_(points),
      symmetric_(symmetry && points.sets.size() == 1),
      grid_(points.targets().count, points.sources().count, points.sizes.strip, symmetric_),
      all_(slice ? grid_.share(slice->first, slice->second, !symmetry) : grid_.cells()) {
  const int rank = points.runtime->ranks->rank();
  const int ranks = points.runtime->ranks->size();
  share_ = slice ? share_of(all_, grid_.work_before(), rank, ranks)
                 : grid_.share(rank, ranks, !symmetry);
  share_tasks_ = grid_.tasks(share_);
}

Workload CellSchedule::workload(const Reduction& /*reduction*/) {
  return {.work_before = grid_.work_before(), .work = work_in(all_, grid_.work_before())};
}

void CellSchedule::launch(Reduction& reduction, const Points& targets, const Points& sources,
                          std::span<const Task> tasks) const {
  if (tasks.empty()) return;
  reduction.add({}, [&](const Epilogue& epilogue, Range /*sources*/) {
    points_.kernel->multiply({targets, sources, epilogue}, tasks);
  });
}

void CellSchedule::walk(Rounds& rounds, Reduction& reduction) {
  if (points_.exchange) {
    walk_sharded(rounds, reduction);
    return;
  }
  const comm::Ranks& ranks = *points_.runtime->ranks;
  const Intervals own = rounds.restored().empty()
                            ? share_
                            : share_of(without(all_, rounds.restored()), grid_.work_before(),
                                       ranks.rank(), ranks.size());
  rounds.run(own, [&](const Intervals& cells) {
    const Points targets = points_.targets().points();
    const Points sources = points_.sources().points();
    if (cells == share_) {
      launch(reduction, targets, sources, share_tasks_);
    } else {
      launch(reduction, targets, sources, grid_.tasks(cells));
    }
  });
}

/// A cell is computed where its home strip is held, and the away side travels.
void CellSchedule::walk_sharded(Rounds& rounds, Reduction& reduction) {
  const bool home_is_targets = grid_.home_is_targets();
  const PointSet& home = home_is_targets ? points_.targets() : points_.sources();
  const PointSet& away = home_is_targets ? points_.sources() : points_.targets();
  const int ranks = points_.runtime->ranks->size();
  const BlockExchange::Visit visit = [&](const Points& block) {
    rounds.run(without(grid_.cells(home.held, block.positions), rounds.restored()),
               [&](const Intervals& cells) {
                 launch(reduction, home_is_targets ? home.points() : block,
                        home_is_targets ? block : home.points(), grid_.tasks(cells));
               });
  };
  if (&home != &away && away.count < 4 * away.block * ranks) {
    points_.exchange->tour({0, away.count}, visit);
    return;
  }
  const auto wants = [&](int rank, Range block) {
    const Intervals cells = grid_.cells(block_share(home.count, home.block, rank, ranks), block);
    return !without(cells, rounds.restored()).empty();
  };
  points_.exchange->ring(wants, visit);
}

}  // namespace pairsum::engine
