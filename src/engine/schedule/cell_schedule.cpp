#include "engine/schedule/cell_schedule.hpp"

#include <algorithm>

namespace pairsum::engine {
namespace {

/// Up to this much over the mean, the busiest rank costs less than sending both sides of its cells.
constexpr double kMostUneven = 1.1;

}  // namespace

CellSchedule::CellSchedule(const PreparedPoints& points, Pace& pace, bool symmetry,
                           std::optional<std::pair<int, int>> slice)
    : Schedule(points, pace),
      symmetric_(symmetry && points.sets.size() == 1),
      whole_slices_(!symmetry && !points.skips),
      slice_(slice),
      grid_(points.targets().count, points.sources().count, points.sizes.strip, symmetric_) {}

WorkBefore CellSchedule::work_before() const {
  if (!skipping_) return grid_.work_before();
  return [this](Index cell) { return first_work_[cell]; };
}

Intervals CellSchedule::share(int part, int parts) const {
  return whole_slices_ ? grid_.share(part, parts, true)
                       : share_of(grid_.cells(), work_before(), part, parts);
}

std::vector<Task> CellSchedule::tasks(const Intervals& cells) const {
  return skipping_ ? skipping_->thinned(grid_.tasks(cells)) : grid_.tasks(cells);
}

Workload CellSchedule::workload() {
  if (order_number_ != points_.order_number) {
    if (points_.skips) {
      skipping_.emplace(points_, points_.sources().count);
      first_work_ = skipping_->first_work(grid_.cells().back().end, [this](Index cell) {
        return grid_.tasks({{cell, cell + 1}});
      });
    }
    summing_error_ =
        skipping_ ? skipping_->error() : summing_error(points_.sources().count, points_.single());
    const int rank = points_.runtime->ranks->rank();
    const int ranks = points_.runtime->ranks->size();
    all_ = slice_ ? share(slice_->first, slice_->second) : grid_.cells();
    share_ = slice_ ? share_of(all_, work_before(), rank, ranks) : share(rank, ranks);
    launched_.clear();
    launched_tasks_.clear();
    order_number_ = points_.order_number;
  }
  return {
      .work_before = work_before(), .work = work_in(all_, work_before()), .error = summing_error_};
}

void CellSchedule::walk(Rounds& rounds, const Reduction& reduction) {
  const Epilogue epilogue = reduction.epilogue();
  if (points_.exchange && !(points_.lends_blocks() && holds_uneven_work(rounds.restored()))) {
    return walk_sharded(rounds, epilogue, reduction.cargo());
  }
  const comm::Ranks& ranks = *points_.runtime->ranks;
  const Intervals own =
      rounds.restored().empty()
          ? share_
          : share_of(without(all_, rounds.restored()), work_before(), ranks.rank(), ranks.size());
  if (points_.exchange) return walk_evenly(rounds, epilogue, reduction.cargo(), own);
  rounds.run(own, [&](const Intervals& cells) {
    if (cells != launched_) {
      launched_tasks_ = tasks(cells);
      launched_ = cells;
    }
    rounds.multiply({points_.targets().points(), points_.sources().points(), epilogue},
                    launched_tasks_);
  });
}

const PointSet& CellSchedule::side(bool home) const {
  return home == grid_.home_is_targets() ? points_.targets() : points_.sources();
}

/// A cell is computed where its home strip is held, and the away side travels.
void CellSchedule::walk_sharded(Rounds& rounds, const Epilogue& epilogue, Cargo cargo) {
  const bool home_is_targets = grid_.home_is_targets();
  const PointSet& home = side(true);
  const PointSet& away = side(false);
  const int ranks = points_.runtime->ranks->size();
  if (!symmetric_) (home_is_targets ? cargo.sum_lines : cargo.weight_lines) = 0;
  const BlockExchange::Visit visit = [&](const Panels& block) {
    const Index place = points_.exchange->place_of(block.positions);
    const Product product{home_is_targets ? home.points() : block,
                          home_is_targets ? block : home.points(), epilogue};
    rounds.run(without(grid_.cells(home.held, block.positions), rounds.restored()),
               [&](const Intervals& cells) {
                 rounds.multiply_at(home_is_targets ? 0 : place, home_is_targets ? place : 0,
                                    product, tasks(cells));
               });
  };
  if (&home != &away && away.count < 4 * away.block * ranks) {
    points_.exchange->broadcast({0, away.count}, visit, cargo);
    return;
  }
  const auto wants = [&](int rank, Range block) {
    const Intervals cells = grid_.cells(home.shares[rank], block);
    return work_in(without(cells, rounds.restored()), work_before()) > 0;
  };
  points_.exchange->ring(wants, visit, cargo);
}

bool CellSchedule::holds_uneven_work(const Intervals& restored) const {
  const PointSet& set = side(true);
  Index most = 0;
  Index all = 0;
  for (const Range share : set.shares) {
    const Index work =
        work_in(without(grid_.cells(share, {0, side(false).count}), restored), work_before());
    most = std::max(most, work);
    all += work;
  }
  return static_cast<double>(most * std::ssize(set.shares)) >
         kMostUneven * static_cast<double>(all);
}

/// The ranks have the cells that replicated ones would, and both sides travel where they must.
void CellSchedule::walk_evenly(Rounds& rounds, const Epilogue& epilogue, const Cargo& cargo,
                               const Intervals& own) {
  const Intervals others = without(grid_.cells(), own);
  const auto cells_of = [&](const BlockExchange::Pair& pair) {
    const int home = grid_.home_is_targets() ? 0 : 1;
    return without(grid_.cells(pair[home], pair[1 - home]), others);
  };
  const PointSet& targets = points_.targets();
  const PointSet& sources = points_.sources();
  const auto pair_of = [&](Range home, Range away) {
    return grid_.home_is_targets() ? BlockExchange::Pair{home, away}
                                   : BlockExchange::Pair{away, home};
  };
  std::vector<std::pair<Index, BlockExchange::Pair>> by_work;
  for (Index home = 0; home * sources.block < side(true).count; ++home) {
    const Range homes = run_of(home, sources.block, side(true).count);
    if (cells_of(pair_of(homes, {0, side(false).count})).empty()) continue;
    for (Index away = 0; away * sources.block < side(false).count; ++away) {
      const auto pair = pair_of(homes, run_of(away, sources.block, side(false).count));
      if (const Index work = work_in(cells_of(pair), work_before()); work > 0)
        by_work.emplace_back(work, pair);
    }
  }
  // The ranks wait for each other after each pair, so all take their largest ones first.
  std::ranges::stable_sort(by_work, std::greater(), [](const auto& pair) { return pair.first; });
  std::vector<BlockExchange::Pair> pairs;
  pairs.reserve(by_work.size());
  for (const auto& [work, pair] : by_work) pairs.push_back(pair);
  const auto meet = [&](Index turn, const std::array<Panels, 2>& sides, std::array<Index, 2> at) {
    rounds.run(cells_of(turn < std::ssize(pairs) ? pairs[turn] : BlockExchange::Pair{}),
               [&](const Intervals& cells) {
                 rounds.multiply_at(at[0], at[1], {sides[0], sides[1], epilogue}, tasks(cells));
               });
  };
  points_.exchange_of(sources).bring_together(points_.exchange_of(targets), pairs, meet, cargo);
}

}  // namespace pairsum::engine
