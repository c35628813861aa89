#include "engine/search/sweep.hpp"

#include "cpu/memory.hpp"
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
      bands_(ceil_div(targets.size(), rule.band())),
      plans_(bands_.size() + 1),
      runs_(
          cpu::allocate_aligned(std::ssize(bands_) * PlanBands::kMostRuns * Index{sizeof(Range)})) {
  const Index count = std::ssize(bands_);
  const Index unit = Tree::band_of(points.sizes.strip);
#pragma omp parallel for num_threads(points.runtime->host_threads()) if (count >= \
                                                                         kLeastParallelBands)
  for (Index i = 0; i < count; ++i) {
    const Index first = targets_of(i).begin;
    const Walk start(sources, rule.home(first, sources));
    bands_[i] = {first, left_out.empty() ? Range{} : left_out[first / unit], start, start,
                 first_panels};
  }
}

void Sweep::plan(const PlanBands& walk) {
  plans_.back() = {};
  // Without trees, a band takes less time than a thread needs to wake.
#pragma omp parallel for schedule(dynamic, 8)                                             \
    num_threads(points_.runtime->host_threads()) if (walk.count >= kLeastParallelBands && \
                                                     walk.trees.view_count > 0)
  for (Index band = 0; band < walk.count; ++band) walk(band);
}

Intervals Sweep::mutual(Index band) const {
  const auto covers = [](std::span<const Range> runs, Range part) {
    const auto run = std::ranges::lower_bound(runs, part.end, {}, &Range::end);
    return run != runs.end() && run->begin <= part.begin;
  };
  Intervals others;
  for (const Range run : runs_of(band)) {
    const Range own = overlap(run, targets_);
    for (Index i = ceil_div(own.begin - targets_.begin, rule_.band());
         i < std::ssize(bands_) && targets_of(i).end <= own.end; ++i) {
      if (i != band && covers(runs_of(i), targets_of(band))) append(others, targets_of(i));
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
                                  bool mirrors, const DistrictMarks& districts) {
  const Index count = std::ssize(bands_);
  plan({.trees = rule_.trees(),
        .districts = districts,
        .bands = bands_.data(),
        .count = count,
        .status = status.data(),
        .shrink = PowerOfTwo(-points_.scaling.magnification),
        .squares = points_.formula.term != Term::absolute,
        .most_panels = most_panels,
        .runs = data_of<Range>(runs_),
        .plans = plans_.data()});
  tasks_.clear();
  if (!mirrors) {
    add_tasks([&](Index band) { return runs_of(band); }, Mirror::none);
    return tasks_;
  }
  // The earlier of two bands computes their tile for both.
  std::vector<Intervals> for_both(count);
  std::vector<Intervals> alone(count);
#pragma omp parallel for schedule(dynamic, 8) \
    num_threads(points_.runtime->host_threads()) if (count >= kLeastParallelBands)
  for (Index band = 0; band < count; ++band) {
    const Intervals others = mutual(band);
    alone[band] = without({runs_of(band).begin(), runs_of(band).end()}, others);
    for_both[band] = without(others, {{0, targets_of(band).end}});
  }
  add_tasks([&](Index band) { return std::span<const Range>(for_both[band]); }, Mirror::all);
  add_tasks([&](Index band) { return std::span<const Range>(alone[band]); }, Mirror::none);
  return tasks_;
}

}  // namespace pairsum::engine
