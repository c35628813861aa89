#include "engine/search/sweep.hpp"

#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

/// Fewer bands are planned before other threads would wake.
constexpr Index kLeastParallelBands = 64;

}  // namespace

Sweep::Sweep(const PreparedPoints& points, const SearchRule& rule, Range targets, Range sources,
             Index first_panels, std::span<const Range> left_out)
    : points_(points),
      rule_(rule),
      targets_(targets),
      bands_(ceil_div(targets.size(), rule.band())) {
  const Index count = std::ssize(bands_);
  const Index unit = Tree::band_of(points.sizes.strip);
#pragma omp parallel for num_threads(points.runtime->host_threads()) if (count >= \
                                                                         kLeastParallelBands)
  for (Index i = 0; i < count; ++i) {
    const Index first = targets_of(i).begin;
    const Walk start(sources, rule.home(first, sources));
    bands_[i] = {left_out.empty() ? Range{} : left_out[first / unit], start, start, first_panels};
  }
}

/// A run of 3n panels after n finds about 3k sources within the limit of the k nearest so far.
void Sweep::Band::take_status(const BandStatus& status) {
  if (runs.empty()) return;
  Index panels = 0;
  for (const Range run : runs) panels += ceil_div(run.size(), kPanel);
  if (status.overflowed != 0) {
    overflowed = true;
    step = ceil_div(panels, 4);
    planned = done;
  } else {
    done = planned;
    met += panels;
    step = overflowed ? 2 * panels : 3 * met;
  }
}

void Sweep::plan(Index number, const BandStatus& status, Index most_panels, const Planes* planes) {
  Band& band = bands_[number];
  band.take_status(status);
  // No Manhattan distance is below the Euclidean one.
  const double limit = from_bits(status.limit);
  const double reach = PowerOfTwo(-points_.scaling.magnification)(
      points_.formula.term == Term::absolute ? limit : std::sqrt(limit));
  const Index first = targets_of(number).begin;
  const auto rule = [&](int level, Index position) {
    const Range node = node_at(level, position / kPanel);
    const Index left_out = overlap(node, band.left_out).size();
    const Index surplus = rule_.surplus(node);
    if (left_out == node.size() || surplus == node.size()) return Verdict::skip;
    const Verdict parted =
        planes != nullptr ? planes->judge(number, {position, node.end}) : Verdict::compute;
    if (parted != Verdict::compute) return parted;
    const Verdict verdict = rule_.judge(first, reach, level, position);
    return verdict == Verdict::compute && left_out + surplus > 0 ? Verdict::split : verdict;
  };
  band.runs = band.planned.runs(rule, std::min(band.step, most_panels));
}

Intervals Sweep::mutual(Index band) const {
  const auto covers = [](std::span<const Range> runs, Range part) {
    const auto run = std::ranges::lower_bound(runs, part.end, {}, &Range::end);
    return run != runs.end() && run->begin <= part.begin;
  };
  Intervals others;
  for (const Range run : bands_[band].runs) {
    const Range own = overlap(run, targets_);
    for (Index i = ceil_div(own.begin - targets_.begin, rule_.band());
         i < std::ssize(bands_) && targets_of(i).end <= own.end; ++i) {
      if (i != band && covers(bands_[i].runs, targets_of(band))) append(others, targets_of(i));
    }
  }
  return others;
}

/// Bands with the same runs share their tasks, and with those the reads of the sources.
template <class Runs>
void Sweep::add_tasks(const Runs& runs_of, Mirror mirror) {
  for (Index first = 0, last = 1; first < std::ssize(bands_); first = last++) {
    const std::span<const Range> runs = runs_of(first);
    while (last < std::ssize(bands_) && std::ranges::equal(runs_of(last), runs)) ++last;
    const Range targets{targets_of(first).begin, targets_of(last - 1).end};
    for (const Range run : runs) {
      const Index boundary = std::min(round_up(run.begin, points_.sizes.strip), run.end);
      if (boundary > run.begin) tasks_.push_back({targets, {run.begin, boundary}, mirror});
      if (boundary < run.end) tasks_.push_back({targets, {boundary, run.end}, mirror});
    }
  }
}

std::span<const Task> Sweep::next(std::span<const BandStatus> status, Index most_panels,
                                  bool mirrors, const Planes* planes) {
  const Index count = std::ssize(bands_);
  // Without trees, a band takes less time than a thread needs to wake.
#pragma omp parallel for schedule(dynamic, 8) num_threads( \
    points_.runtime->host_threads()) if (count >= kLeastParallelBands && points_.skips)
  for (Index band = 0; band < count; ++band) plan(band, status[band], most_panels, planes);
  tasks_.clear();
  if (!mirrors) {
    add_tasks([&](Index band) { return std::span<const Range>(bands_[band].runs); }, Mirror::none);
    return tasks_;
  }
  // The earlier of two bands computes their tile for both.
  std::vector<Intervals> for_both(count);
  std::vector<Intervals> alone(count);
#pragma omp parallel for schedule(dynamic, 8) \
    num_threads(points_.runtime->host_threads()) if (count >= kLeastParallelBands)
  for (Index band = 0; band < count; ++band) {
    const Intervals others = mutual(band);
    alone[band] = without(bands_[band].runs, others);
    for_both[band] = without(others, {{0, targets_of(band).end}});
  }
  add_tasks([&](Index band) { return std::span<const Range>(for_both[band]); }, Mirror::all);
  add_tasks([&](Index band) { return std::span<const Range>(alone[band]); }, Mirror::none);
  return tasks_;
}

}  // namespace pairsum::engine
