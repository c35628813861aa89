#include "engine/schedule/grid.hpp"

#include <algorithm>

namespace pairsum::engine {
namespace {

constexpr Index kSmallProblem = 12288;
constexpr Index kLargestBlock = 64 * kStripUnit;

Index nearest_multiple(Index value, Index unit) {
  return std::max<Index>(1, (value + unit / 2) / unit) * unit;
}

}  // namespace

GridSizes grid_sizes_for(Index count, bool grouped) {
  const Index wanted = std::min(count / 128, kLargestBlock) / (grouped ? 4 : 1);
  const Index strip = count < kSmallProblem ? kPanel : nearest_multiple(wanted, kStripUnit);
  return {strip, nearest_multiple(std::min(count / 8, kLargestBlock), strip)};
}

Range block_share(Index count, Index block, int rank, int ranks) {
  const Index blocks = ceil_div(count, block);
  const auto start_of = [&](Index share) { return ceil_div(blocks * share, ranks); };
  return positions_of({start_of(rank), start_of(rank + 1)}, block, count);
}

Range strips_of(Range positions, Index strip) {
  if (positions.size() <= 0) return {};
  return {positions.begin / strip, ceil_div(positions.end, strip)};
}

Range positions_of(Range strips, Index strip, Index count) {
  return {std::min(strips.begin * strip, count), std::min(strips.end * strip, count)};
}

void add_task(std::vector<Task>& tasks, const Task& task) {
  if (task.targets.size() <= 0 || task.sources.size() <= 0) return;
  // A slice gives at most three tasks, so the previous slice's lie this near the end.
  const auto near = std::min<std::ptrdiff_t>(std::ssize(tasks), 5);
  for (auto earlier = tasks.end() - near; earlier != tasks.end(); ++earlier) {
    if (earlier->mirror != task.mirror || task.mirror == Mirror::diagonal) continue;
    if (earlier->sources == task.sources && earlier->targets.end == task.targets.begin) {
      earlier->targets.end = task.targets.end;
      return;
    }
    if (earlier->targets == task.targets && earlier->sources.end == task.sources.begin) {
      earlier->sources.end = task.sources.end;
      return;
    }
  }
  tasks.push_back(task);
}

Grid::Grid(Index targets, Index sources, Index strip, bool symmetric)
    : symmetric_(symmetric),
      home_is_targets_(symmetric || targets > sources),
      strip_(strip),
      home_count_(std::max(targets, sources)),
      away_count_(std::min(targets, sources)),
      away_strips_(ceil_div(away_count_, strip)),
      first_cell_{0},
      first_work_{0} {
  for (Index home = 0; home < ceil_div(home_count_, strip); ++home) {
    first_cell_.push_back(first_cell_.back() + slice_length(home));
    first_work_.push_back(first_work_.back() + work_in_slice(home, slice_length(home)));
  }
}

Index Grid::slice_length(Index home) const {
  if (!symmetric_) return away_strips_;
  // Of two opposite strips in an even ring, the lower one takes their cell.
  const bool takes_opposite = away_strips_ % 2 == 0 && home < away_strips_ / 2;
  return (away_strips_ + 1) / 2 + (takes_opposite ? 1 : 0);
}

Index Grid::slice_of(Index cell) const {
  return std::upper_bound(first_cell_.begin(), first_cell_.end(), cell) - first_cell_.begin() - 1;
}

Index Grid::work_in_slice(Index home, Index cells) const {
  if (cells == 0) return 0;
  const Index size = round_up(positions_of({home, home + 1}, strip_, home_count_).size(), kPanel);
  const bool meets_last = (symmetric_ ? home : 0) + cells >= away_strips_;
  const Index missing = meets_last ? away_strips_ * strip_ - round_up(away_count_, kPanel) : 0;
  // The diagonal cell costs half, except for the panels on its own diagonal.
  return size * (cells * strip_ - missing - (symmetric_ ? (size - kPanel) / 2 : 0));
}

WorkBefore Grid::work_before() const {
  return [this](Index cell) {
    const Index home = slice_of(cell);
    return first_work_[home] + work_in_slice(home, cell - first_cell_[home]);
  };
}

Intervals Grid::cells(Range home, Range away) const {
  const Range homes = strips_of(home, strip_);
  const Range aways = strips_of(away, strip_);
  Intervals result;
  for (Index strip = homes.begin; strip < homes.end; ++strip) {
    const Range slice{first_cell_[strip], first_cell_[strip + 1]};
    const Index shift = slice.begin - (symmetric_ ? strip : 0);
    append(result, overlap(slice, {aways.begin + shift, aways.end + shift}));
    const Index wrapped = shift + away_strips_;
    append(result, overlap(slice, {aways.begin + wrapped, aways.end + wrapped}));
  }
  return result;
}

Intervals Grid::share(int part, int parts, bool whole_slices) const {
  if (!whole_slices || home_strips() < parts) return share_of(cells(), work_before(), part, parts);
  return {
      {first_cell_[home_strips() * part / parts], first_cell_[home_strips() * (part + 1) / parts]}};
}

void Grid::add_run(std::vector<Task>& tasks, Index home, Range offsets) const {
  const Range own = positions_of({home, home + 1}, strip_, home_count_);
  if (!symmetric_) {
    const Range met = positions_of(offsets, strip_, away_count_);
    add_task(tasks, home_is_targets_ ? Task{own, met} : Task{met, own});
    return;
  }
  if (offsets.begin == 0) add_task(tasks, {own, own, Mirror::diagonal});
  const Range met{home + std::max<Index>(offsets.begin, 1), home + offsets.end};
  for (const Index turn : {Index{0}, away_strips_}) {
    const Range strips = overlap({met.begin - turn, met.end - turn}, {0, away_strips_});
    add_task(tasks, {own, positions_of(strips, strip_, away_count_), Mirror::all});
  }
}

std::vector<Task> Grid::tasks(const Intervals& cells) const {
  std::vector<Task> result;
  for (const Range range : cells) {
    for (Index home = slice_of(range.begin); first_cell_[home] < range.end; ++home) {
      const Index first = first_cell_[home];
      const Range run = overlap(range, {first, first_cell_[home + 1]});
      add_run(result, home, {run.begin - first, run.end - first});
    }
  }
  return result;
}

}  // namespace pairsum::engine
