#include "engine/search/search_rule.hpp"

#include "engine/search/list_steps.hpp"

namespace pairsum::engine {
namespace {

/// With fewer targets or sources, equal points cost less than looking for them.
constexpr Index kLeastRepeating = 2048;

/// Up to this many features a CPU gains more from one panel's tight box than from a wider band.
constexpr Index kMostNarrowDim = 8;

}  // namespace

SearchRule::SearchRule(const PreparedPoints& points, Index room, Index wanted) : points_(points) {
  const PointSet& targets = points.targets();
  const PointSet& sources = points.sources();
  const bool host = points.runtime->device->is_host();
  const bool narrow =
      host && points.skips && !points.local_centres && sources.dim <= kMostNarrowDim;
  band_ = narrow ? kPanel : Tree::band_of(points.sizes.strip);
  const bool coarse = !tests_panels(*points.runtime->device, sources.dim);
  if (const std::optional<double> slack = project(points, room)) {
    const int finest = sources.districts ? 2 : 1;
    views_.push_back(
        {targets.projection->bands, sources.projection->levels, *slack, coarse ? finest : 0});
  }
  if (points.skips) {
    // Beside the planes, boxes of all features only find the bands' homes.
    const int finest = sources.districts ? static_cast<int>(sources.tree->levels.size())
                       : coarse          ? 2
                                         : 0;
    views_.push_back(
        {narrow ? targets.tree->levels[0] : targets.tree->bands, sources.tree->levels, 0, finest});
  }
  if (wanted > 0 && std::min(targets.count, sources.count) >= kLeastRepeating) find_surplus(wanted);
}

Verdict SearchRule::judge(Index band, double reach, int level, Index position) const {
  if (!is_finite(reach)) return Verdict::compute;
  for (const View& view : views_) {
    if (level >= view.finest &&
        view.bands.apart(band, view.levels[level], position, reach + view.slack))
      return Verdict::skip;
  }
  for (const View& view : views_) {
    if (level > view.finest && view.bands.may_part(band, view.levels[level], position, reach))
      return Verdict::split;
  }
  return Verdict::compute;
}

Index SearchRule::surplus(Range node) const {
  if (surplus_before_.empty()) return 0;
  return surplus_before_[std::min(node.end / kPanel, std::ssize(homes_))] -
         surplus_before_[node.begin / kPanel];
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
  surplus_before_ = {0};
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

Index SearchRule::home(Index band, Range sources) const {
  const bool among = points_.sets.size() == 1 && band >= sources.begin && band < sources.end;
  if (views_.empty() && !among) return sources.begin / kPanel;
  const auto cost = [&](int level, Index position) {
    return views_.back().bands.separation(band, views_.back().levels[level], position);
  };
  // A ragged last panel would give no limit.
  const Index last = std::max(sources.begin, sources.end - kPanel);
  const Index panel = among ? std::min(band + band_ / 2, last) / kPanel
                            : cheapest_panel(std::ssize(views_.back().levels), sources, cost);
  return homes_.empty() ? panel : std::max(homes_[panel], sources.begin / kPanel);
}

}  // namespace pairsum::engine
