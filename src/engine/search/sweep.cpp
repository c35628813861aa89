#include "engine/search/sweep.hpp"

#include <bit>

#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

/// With more features, a GPU computes a panel sooner than the host can test it.
constexpr Index kMostFeaturesForPanels = 8;

/// Fewer bands are planned before other threads would wake.
constexpr Index kLeastParallelBands = 64;

Index panels_at(int level) { return Index{1} << 2 * level; }

Range run_at(int level, Index panel) {
  const Index first = panel & -panels_at(level);
  return {first * kPanel, (first + panels_at(level)) * kPanel};
}

}  // namespace

SourceTree::SourceTree(const PreparedPoints& points, Index room)
    : points_(points), shadows_(cast_shadows(points, room)) {
  while (panels_at(top_) * kPanel < points.sources().count) ++top_;
  const bool coarse =
      !points.runtime->device->is_host() && points.sources().dim > kMostFeaturesForPanels;
  add_view(shadows_.bounds, shadows_.slack, coarse ? 1 : 0);
  add_view(points.bounds, 0, coarse ? 2 : 0);
}

void SourceTree::add_view(const std::vector<Bounds>& bounds, double slack, int finest) {
  if (bounds.empty()) return;
  View& view = views_.emplace_back(View{&bounds, slack, finest});
  for (int level = 1; level <= top_; ++level) {
    Hulls runs(view.runs(level - 1), panels_at(level) * kPanel);
    view.levels.push_back(std::move(runs));
  }
}

Index SourceTree::home(Index band, Range sources) const {
  if (views_.empty()) return sources.begin / kPanel;
  const bool among = points_.sets.size() == 1 && band >= sources.begin && band < sources.end;
  if (among) return std::min(band + kPanel, sources.end - 1) / kPanel;
  const View& view = views_.back();
  Index panel = 0;
  for (int level = top_ - 1; level >= 0; --level) {
    std::pair<double, Index> best{INFINITY, 0};
    for (Index child = panel; child < panel + panels_at(level + 1); child += panels_at(level)) {
      if (overlap(run_at(level, child), sources).size() == 0) continue;
      best =
          std::min(best, {view.bands().separation(band, view.runs(level), child * kPanel), child});
    }
    panel = best.second;
  }
  return panel;
}

SourceTree::Verdict SourceTree::judge(Index band, double reach, int level, Index position) const {
  if (std::isinf(reach)) return Verdict::take;
  const auto apart = [&](const View& view) {
    return level >= view.finest &&
           view.bands().apart(band, view.runs(level), position, reach + view.slack);
  };
  const auto may_part = [&](const View& view) {
    return level > view.finest && view.bands().may_part(band, view.runs(level), position, reach);
  };
  if (std::ranges::any_of(views_, apart)) return Verdict::skip;
  return std::ranges::any_of(views_, may_part) ? Verdict::split : Verdict::take;
}

Sweep::Sweep(const PreparedPoints& points, const SourceTree& tree, Range targets, Range sources,
             Index first_panels)
    : points_(points), tree_(tree), sources_(sources) {
  const Index band = Bounds::band_of(points.sizes.strip);
  bands_.resize(ceil_div(targets.size(), band));
#pragma omp parallel for num_threads(points.runtime->host_threads()) if (std::ssize(bands_) >= \
                                                                         kLeastParallelBands)
  for (Index i = 0; i < std::ssize(bands_); ++i) {
    const Index first = targets.begin + i * band;
    bands_[i] = {.targets = overlap({first, first + band}, targets),
                 .home = tree.home(first, sources),
                 .step = first_panels};
  }
}

void Sweep::plan(Band& band, Index most_panels) const {
  using Verdict = SourceTree::Verdict;
  band.runs.clear();
  band.planned = band.done;
  for (Index left = std::min(band.step, most_panels);
       left > 0 && band.planned < panels_at(tree_.top());) {
    int level =
        std::min(std::countr_zero(static_cast<std::uint64_t>(band.planned)) / 2, tree_.top());
    for (;; --level) {
      const Range run = overlap(run_at(level, band.home ^ band.planned), sources_);
      const Verdict verdict = run.size() == 0
                                  ? Verdict::skip
                                  : tree_.judge(band.targets.begin, band.reach, level, run.begin);
      if (verdict == Verdict::skip) break;
      if (verdict == Verdict::split || run.size() > left * kPanel) continue;
      band.runs.push_back(run);
      left -= ceil_div(run.size(), kPanel);
      break;
    }
    band.planned += panels_at(level);
  }
  band.runs = united(std::move(band.runs));
}

std::vector<Task> Sweep::next(Index most_panels) {
#pragma omp parallel for schedule(dynamic, 8) \
    num_threads(points_.runtime->host_threads()) if (std::ssize(bands_) >= kLeastParallelBands)
  for (Band& band : bands_) plan(band, most_panels);
  std::size_t runs = 0;
  for (const Band& band : bands_) runs += band.runs.size();
  std::vector<Task> tasks;
  tasks.reserve(2 * runs);
  // Bands with the same runs share their tasks, and with those the reads of the sources.
  for (auto first = bands_.begin(); first != bands_.end();) {
    const auto last = std::find_if(first, bands_.end(),
                                   [&](const Band& band) { return band.runs != first->runs; });
    const Range targets{first->targets.begin, (last - 1)->targets.end};
    for (const Range run : first->runs) {
      const Index boundary = std::min(round_up(run.begin, points_.sizes.strip), run.end);
      if (boundary > run.begin) tasks.push_back({targets, {run.begin, boundary}});
      if (boundary < run.end) tasks.push_back({targets, {boundary, run.end}});
    }
    first = last;
  }
  return tasks;
}

void Sweep::set_limits(std::span<const BandNews> news) {
  for (std::size_t i = 0; i < bands_.size(); ++i) {
    // No Manhattan distance is below the Euclidean one.
    const double limit = from_bits(news[i].limit);
    bands_[i].reach = points_.formula.term == Term::absolute ? limit : std::sqrt(limit);
  }
}

/// A run of 3n panels after n finds about 3k sources within the limit of the k nearest so far.
void Sweep::report(std::span<const BandNews> news) {
  set_limits(news);
  for (std::size_t i = 0; i < bands_.size(); ++i) {
    Band& band = bands_[i];
    Index panels = 0;
    for (const Range run : band.runs) panels += ceil_div(run.size(), kPanel);
    if (news[i].overflowed != 0) {
      band.overflowed = true;
      band.step = ceil_div(panels, 4);
      continue;
    }
    band.done = band.planned;
    band.met += panels;
    band.step = std::max<Index>(band.overflowed ? 2 * panels : 3 * band.met, 1);
  }
}

}  // namespace pairsum::engine
