#include "engine/schedule/skipping.hpp"

#include <numeric>

#include "engine/schedule/grid.hpp"
#include "engine/schedule/walk.hpp"

namespace pairsum::engine {
namespace {

/// A cell that keeps more than this share of its tiles is computed whole, in longer runs.
constexpr double kWholeShare = 0.85;

/// In pairs of points, padding included.
Index work_of(std::span<const Task> tasks) {
  Index work = 0;
  for (const Task& task : tasks) {
    const Index targets = round_up(task.targets.size(), kPanel);
    const Index sources = round_up(task.sources.size(), kPanel);
    work += targets * (task.mirror == Mirror::diagonal ? (sources + kPanel) / 2 : sources);
  }
  return work;
}

}  // namespace

Skipping::Skipping(const PreparedPoints& points, Index sources)
    : runtime_(*points.runtime),
      targets_(*points.targets().tree),
      sources_(*points.sources().tree),
      strip_(points.sizes.strip),
      band_(Tree::band_of(strip_)),
      reach_(points.reach(sources)),
      single_(points.single()),
      longest_sum_(sources),
      least_entry_(points.least_entry(sources)),
      met_(ceil_div(points.targets().count, band_)) {}

/// The weights of one sum add up to less than 2⁶³ units.
double Skipping::error() const {
  return summing_error(std::min(std::ranges::max(met_), longest_sum_), single_) +
         least_entry_ * 0x1p63;
}

/// Adds the runs of panels that a band of targets meets.
void Skipping::add_band(std::vector<Task>& parts, const Task& cell, Range band) const {
  Range sources = cell.sources;
  Mirror mirror = cell.mirror;
  if (mirror == Mirror::diagonal) {
    parts.push_back({band, band, Mirror::diagonal});
    sources.begin = band.end;
    mirror = Mirror::all;
  }
  const auto apart = [&](const Hulls& hulls, Index position) {
    return targets_.bands.apart(band.begin, hulls, position, reach_);
  };
  if (sources.size() == 0 || apart(sources_.strips, sources.begin)) return;
  const auto rule = [&](int level, Index position) {
    return apart(sources_.levels[level], position) ? Verdict::skip : Verdict::split;
  };
  for (const Range run : Walk(sources).runs(rule)) parts.push_back({band, run, mirror});
}

template <class Visit>
void Skipping::for_each_cell(const Task& task, Visit visit) const {
  std::vector<Task> parts;
  for (Index target = task.targets.begin; target < task.targets.end; target += strip_) {
    for (Index source = task.sources.begin; source < task.sources.end; source += strip_) {
      if (targets_.strips.apart(target, sources_.strips, source, reach_)) continue;
      const Task cell{overlap({target, target + strip_}, task.targets),
                      overlap({source, source + strip_}, task.sources), task.mirror};
      parts.clear();
      bool whole = !targets_.strips.may_part(target, sources_.strips, source, reach_);
      for (Index first = target; first < cell.targets.end && !whole; first += band_) {
        add_band(parts, cell, overlap({first, first + band_}, cell.targets));
      }
      whole = whole || static_cast<double>(work_of(parts)) >
                           kWholeShare * static_cast<double>(work_of({&cell, 1}));
      if (whole) parts = {cell};
      visit(parts, whole);
    }
  }
}

std::vector<Task> Skipping::thinned(std::span<const Task> tasks) const {
  // Parts of cells are never joined with others, since kernels round by where a task starts.
  std::vector<Task> strips;
  for (const Task& task : tasks) {
    for (Index first = task.targets.begin; first < task.targets.end; first += strip_) {
      strips.push_back({overlap({first, first + strip_}, task.targets), task.sources, task.mirror});
    }
  }
  std::vector<std::vector<Task>> cells(strips.size());
  std::vector<std::vector<Task>> parts(strips.size());
#pragma omp parallel for schedule(dynamic) num_threads(runtime_.host_threads())
  for (std::size_t i = 0; i < strips.size(); ++i) {
    for_each_cell(strips[i], [&](const std::vector<Task>& left, bool whole) {
      if (whole) {
        add_task(cells[i], left[0]);
      } else {
        parts[i].insert(parts[i].end(), left.begin(), left.end());
      }
    });
  }
  // The long tasks come first, so that the short ones fill a GPU's last moments.
  std::vector<Task> result;
  for (const auto* lists : {&cells, &parts}) {
    for (const std::vector<Task>& list : *lists)
      result.insert(result.end(), list.begin(), list.end());
  }
  return result;
}

std::vector<Index> Skipping::first_work(
    Index units, const std::function<std::vector<Task>(Index unit)>& tasks_of) {
  constexpr std::string_view kPlanning = "planning which tiles to skip";
  comm::Ranks& ranks = *runtime_.ranks;
  const int rank = ranks.rank();
  const int size = ranks.size();
  const Index at_once = ceil_div(units, 16) * size;
  std::vector<Index> work(units + 1);
  const auto meet = [&](Range rows, Range others) {
    const Range bands = strips_of(rows, band_);
    for (Index i = bands.begin; i < bands.end; ++i) {
      atomic_add(&met_[i], round_up(others.size(), kPanel));
    }
  };
  for (Index first = 0; first < units; first += at_once) {
    const Index last = std::min(first + at_once, units);
#pragma omp parallel for schedule(dynamic, 4) num_threads(runtime_.host_threads())
    for (Index unit = first + rank; unit < last; unit += size) {
      for (const Task& task : tasks_of(unit)) {
        for_each_cell(task, [&](const std::vector<Task>& left, bool /*whole*/) {
          work[unit + 1] += work_of(left);
          for (const Task& part : left) {
            meet(part.targets, part.sources);
            if (part.mirror == Mirror::all) meet(part.sources, part.targets);
          }
        });
      }
    }
    ranks.pulse(kPlanning);
  }
  ranks.allreduce(work.data(), std::ssize(work), comm::Reduce::sum, kPlanning);
  ranks.allreduce(met_.data(), std::ssize(met_), comm::Reduce::sum, kPlanning);
  std::partial_sum(work.begin(), work.end(), work.begin());
  return work;
}

}  // namespace pairsum::engine
