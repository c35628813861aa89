#include "engine/search/sweep.hpp"

#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

/// Fewer bands are planned before other threads would wake.
constexpr Index kLeastParallelBands = 64;

/// With fewer targets or sources, equal points cost less than looking for them.
constexpr Index kLeastRepeating = 2048;

/// Up to this many features a CPU gains more from one panel's tight box than from a wider band.
constexpr Index kMostNarrowDim = 8;

}  // namespace

SearchRule::SearchRule(const PreparedPoints& points, Index room, Index wanted) : points_(points) {
  const bool narrow = points.runtime->device->is_host() && points.skips && !points.local_centres &&
                      points.sources().dim <= kMostNarrowDim;
  band_ = narrow ? kPanel : Tree::band_of(points.sizes.strip);
  const bool coarse = !tests_panels(*points.runtime->device, points.sources().dim);
  const PointSet& targets = points.targets();
  const PointSet& sources = points.sources();
  if (const std::optional<double> slack = project(points, room)) {
    views_.push_back({&targets.projection->bands, sources.projection.get(), *slack,
                      !coarse             ? 0
                      : sources.districts ? 2
                                          : 1});
  }
  if (points.skips) {
    const Hulls& bands = narrow ? targets.tree->levels[0] : targets.tree->bands;
    // Beside the planes, boxes of all features only find the bands' homes.
    const int finest = sources.districts ? static_cast<int>(sources.tree->levels.size())
                       : coarse          ? 2
                                         : 0;
    views_.push_back({&bands, sources.tree.get(), 0, finest});
  }
  if (wanted > 0 && std::min(targets.count, sources.count) >= kLeastRepeating) find_surplus(wanted);
}

void SearchRule::find_surplus(Index wanted) {
  const Runtime& runtime = *points_.runtime;
  const PointSet& sources = points_.sources();
  const Index panels = ceil_div(sources.count, kPanel);
  const Buffer memory = zeroed<std::int64_t>(*runtime.device, 2 * panels);
  auto* found = data_of<std::int64_t>(memory);
  run(*runtime.device,
      CountRepeats{sources.lossless(), sources.held, sources.dim, sources.rows(), found});
  if (sources.sharded) runtime.collectives->allreduce(found, 2 * panels, "finding equal points");
  const auto counts = download<std::int64_t>(*runtime.device, found, 2 * panels);
  if (std::ranges::max(counts) <= wanted && std::ranges::max(counts) < kPanel) return;
  std::vector<Range> needed(panels);
  homes_.resize(panels);
  Index repeats = 0;  // Just before the panel.
  for (Index panel = 0; panel < panels; ++panel) {
    const Range own = run_of(panel, kPanel, sources.count);
    const Index leading = repeats >= wanted ? counts[2 * panel] : 0;
    const Index trailing = counts[2 * panel + 1];
    needed[panel] = {own.begin + leading, own.end - std::max<Index>(trailing - wanted, 0)};
    homes_[panel] = leading == own.size() ? homes_[panel - 1] : panel;
    surplus_before_.push_back(surplus_before_.back() + (leading == own.size() ? kPanel : 0));
    repeats = trailing == kPanel ? repeats + trailing : trailing;
  }
  needed_ = upload(*runtime.device, needed);
}

Index SearchRule::surplus(Range node) const {
  const auto before = [&](Index position) {
    return surplus_before_[std::min(position / kPanel, std::ssize(surplus_before_) - 1)];
  };
  return before(node.end) - before(node.begin);
}

Index SearchRule::home(Index band, Range sources) const {
  const bool among = points_.sets.size() == 1 && band >= sources.begin && band < sources.end;
  if (views_.empty() && !among) return sources.begin / kPanel;
  const auto cost = [&](int level, Index position) {
    return views_.back().bands->separation(band, views_.back().sources->levels[level], position);
  };
  // A ragged last panel would give no limit.
  const Index last = std::max(sources.begin, sources.end - kPanel);
  const Index panel = among ? std::min(band + band_ / 2, last) / kPanel
                            : cheapest_panel(*views_.back().sources, sources, cost);
  return homes_.empty() ? panel : std::max(homes_[panel], sources.begin / kPanel);
}

Verdict SearchRule::judge(Index band, double reach, int level, Index position) const {
  if (std::isinf(reach)) return Verdict::compute;
  const auto apart = [&](const View& view) {
    return level >= view.finest &&
           view.bands->apart(band, view.sources->levels[level], position, reach + view.slack);
  };
  const auto may_part = [&](const View& view) {
    return level > view.finest &&
           view.bands->may_part(band, view.sources->levels[level], position, reach);
  };
  if (std::ranges::any_of(views_, apart)) return Verdict::skip;
  return std::ranges::any_of(views_, may_part) ? Verdict::split : Verdict::compute;
}

Sweep::Sweep(const PreparedPoints& points, const SearchRule& rule, Range targets, Range sources,
             Index first_panels, std::span<const Range> left_out, const Planes* planes)
    : points_(points), rule_(rule), planes_(planes) {
  const Index band = rule.band();
  const Index unit = Tree::band_of(points.sizes.strip);
  bands_.resize(ceil_div(targets.size(), band));
#pragma omp parallel for num_threads(points.runtime->host_threads()) if (std::ssize(bands_) >= \
                                                                         kLeastParallelBands)
  for (Index i = 0; i < std::ssize(bands_); ++i) {
    const Index first = targets.begin + i * band;
    bands_[i] = {.targets = overlap({first, first + band}, targets),
                 .left_out = left_out.empty() ? Range{} : left_out[first / unit],
                 .done = Walk(sources, rule.home(first, sources)),
                 .step = first_panels};
  }
}

void Sweep::plan(Band& band, Index most_panels) const {
  const auto rule = [&](int level, Index position) {
    const Range node = Tree::node_at(level, position / kPanel);
    const Index needless = std::max(overlap(node, band.left_out).size(), rule_.surplus(node));
    if (needless == node.size()) return Verdict::skip;
    const Verdict parted = planes_ != nullptr
                               ? planes_->judge(band.targets.begin, {position, node.end})
                               : Verdict::compute;
    if (parted != Verdict::compute) return parted;
    const Verdict verdict = rule_.judge(band.targets.begin, band.reach, level, position);
    return verdict == Verdict::compute && needless > 0 ? Verdict::split : verdict;
  };
  band.planned = band.done;
  band.runs = band.planned.next(rule, std::min(band.step, most_panels));
}

void Sweep::share(Band& band) const {
  const auto covers = [](const Intervals& runs, Range part) {
    const auto run = std::ranges::lower_bound(runs, part.end, {}, &Range::end);
    return run != runs.end() && run->begin <= part.begin;
  };
  const Range all{bands_.front().targets.begin, bands_.back().targets.end};
  Intervals mutual;
  for (const Range run : band.runs) {
    const Range own = overlap(run, all);
    for (Index i = ceil_div(own.begin - all.begin, rule_.band());
         i < std::ssize(bands_) && bands_[i].targets.end <= own.end; ++i) {
      if (&bands_[i] != &band && covers(bands_[i].runs, band.targets))
        append(mutual, bands_[i].targets);
    }
  }
  band.alone = without(band.runs, mutual);
  band.for_both = without(mutual, {{0, band.targets.end}});
}

/// Bands with the same runs share their tasks, and with those the reads of the sources.
void Sweep::add_tasks(Intervals Band::*runs, Mirror mirror, std::vector<Task>& tasks) const {
  for (auto first = bands_.begin(); first != bands_.end();) {
    const auto last = std::find_if(first, bands_.end(),
                                   [&](const Band& band) { return band.*runs != (*first).*runs; });
    const Range targets{first->targets.begin, (last - 1)->targets.end};
    for (const Range run : (*first).*runs) {
      const Index boundary = std::min(round_up(run.begin, points_.sizes.strip), run.end);
      if (boundary > run.begin) tasks.push_back({targets, {run.begin, boundary}, mirror});
      if (boundary < run.end) tasks.push_back({targets, {boundary, run.end}, mirror});
    }
    first = last;
  }
}

std::vector<Task> Sweep::next(Index most_panels, bool mirrors) {
#pragma omp parallel num_threads(points_.runtime->host_threads()) if (std::ssize(bands_) >= \
                                                                      kLeastParallelBands)
  {
#pragma omp for schedule(dynamic, 8)
    for (Band& band : bands_) plan(band, most_panels);
    if (mirrors) {
#pragma omp for schedule(dynamic, 8)
      for (Band& band : bands_) share(band);
    }
  }
  std::size_t runs = 0;
  for (const Band& band : bands_) runs += band.runs.size();
  std::vector<Task> tasks;
  tasks.reserve(2 * runs);
  if (mirrors) add_tasks(&Band::for_both, Mirror::all, tasks);
  add_tasks(mirrors ? &Band::alone : &Band::runs, Mirror::none, tasks);
  return tasks;
}

void Sweep::set_limits(std::span<const BandStatus> status) {
  const PowerOfTwo shrink(-points_.scaling.magnification);
  for (std::size_t i = 0; i < bands_.size(); ++i) {
    // No Manhattan distance is below the Euclidean one.
    const double limit = from_bits(status[i].limit);
    bands_[i].reach = shrink(points_.formula.term == Term::absolute ? limit : std::sqrt(limit));
  }
}

/// A run of 3n panels after n finds about 3k sources within the limit of the k nearest so far.
void Sweep::report(std::span<const BandStatus> status) {
  set_limits(status);
  for (std::size_t i = 0; i < bands_.size(); ++i) {
    Band& band = bands_[i];
    Index panels = 0;
    for (const Range run : band.runs) panels += ceil_div(run.size(), kPanel);
    if (status[i].overflowed != 0) {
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
