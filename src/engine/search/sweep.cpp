#include "engine/search/sweep.hpp"

#include <utility>

#include "cpu/memory.hpp"
#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

/// Fewer bands are planned before other threads would wake.
constexpr Index kLeastParallelBands = 64;

/// A GPU's thread keeps its band's runs in slow memory, so it takes few in a launch.
constexpr int kMostRunsOnGpu = 32;

}  // namespace

Sweep::Sweep(const PreparedPoints& points, const SearchRule& rule, Range targets, Range sources,
             Index first_panels, std::span<const Range> left_out)
    : points_(points),
      rule_(rule),
      targets_(targets),
      bands_(ceil_div(targets.size(), rule.band())),
      plans_(bands_.size() + 1) {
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
  // A visiting block is passed before a GPU would have its bands.
  const bool on_gpu = rule.on_gpu() && sources.size() > points.sizes.block;
  const Index run_bytes = count * (on_gpu ? kMostRunsOnGpu : PlanBands::kMostRuns) * 16;
  runs_ = cpu::allocate_aligned(run_bytes);
  if (!on_gpu) return;
  Device& device = *points.runtime->device;
  on_device_ = device.allocate(
      (count + 1) * Index{sizeof(Band) + sizeof(BandStatus) + sizeof(Range)} + run_bytes);
  upload(device, on_device_.get(), bands_);
}

void Sweep::plan(PlanBands step) {
  const Index count = step.count;
  if (!on_device_) {
    plans_.back() = {};
    // Without trees, a band takes less time than a thread needs to wake.
#pragma omp parallel for schedule(dynamic, 8)                                        \
    num_threads(points_.runtime->host_threads()) if (count >= kLeastParallelBands && \
                                                     step.trees.view_count > 0)
    for (Index band = 0; band < count; ++band) step(band);
    return;
  }
  Device& device = *points_.runtime->device;
  step.trees = *rule_.on_gpu();
  step.most_runs = kMostRunsOnGpu;
  step.bands = data_of<Band>(on_device_);
  auto* status = reinterpret_cast<BandStatus*>(step.bands + count);
  device.copy(status, std::exchange(step.status, status), count * Index{sizeof(BandStatus)});
  step.plans = reinterpret_cast<Range*>(status + count);
  step.runs = step.plans + count + 1;
  device.zero(step.plans + count, sizeof(Range));
  run(device, step);
  device.copy(plans_.data(), step.plans, (count + 1) * Index{sizeof(Range)});
  device.wait();
  device.copy(runs_.get(), step.runs, plans_.back().end * Index{sizeof(Range)});
  device.wait();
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
  plan({.trees = rule_.on_host(),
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
