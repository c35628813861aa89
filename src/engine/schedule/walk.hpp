// The one way down a tree of sources. A band of targets asks a *rule* about each node, and is left
// with the runs of sources that it has to compute. Skipping under a kernel and the search for
// neighbours differ only in their rules.
#pragma once

#include <limits>

#include "engine/points/hulls.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {

enum class Verdict { skip, split, compute };

/// It starts at a home panel, and goes on through ever larger nodes around that: its n-th panel is
/// home XOR n. A copy resumes where the original stood.
class Walk {
 public:
  Walk() = default;
  /// `home` is one of the panels of the `sources`.
  Walk(Range sources, Index home) : sources_(sources), home_(home) {
    while ((sources.begin / kPanel ^ (sources.end - 1) / kPanel) >= panels_at(top_)) ++top_;
  }
  explicit Walk(Range sources) : Walk(sources, sources.begin / kPanel) {}

  /// The next node to compute, of at most `most_panels`, or an empty run at the end.
  /// `rule(level, position)` judges the node that holds that position. To split a panel is to
  /// compute it.
  template <class Rule>
  Range next(const Rule& rule, Index most_panels) {
    while (passed_ < panels_at(top_)) {
      int level = 0;
      while (level < top_ && (passed_ & (panels_at(level + 1) - 1)) == 0) ++level;
      for (;; --level) {
        const Range run = overlap(node_at(level, home_ ^ passed_), sources_);
        const Verdict verdict = run.size() == 0 ? Verdict::skip : rule(level, run.begin);
        const bool splits = verdict == Verdict::split || run.size() > most_panels * kPanel;
        if (verdict != Verdict::skip && level > 0 && splits) continue;
        passed_ += panels_at(level);
        if (verdict == Verdict::skip) break;
        return run;
      }
    }
    return {};
  }

  /// The next nodes together, with at most `most_panels` in all.
  template <class Rule>
  Intervals runs(const Rule& rule, Index most_panels = std::numeric_limits<Row>::max()) {
    Intervals nodes;
    for (Range node; most_panels > 0 && (node = next(rule, most_panels)).size() > 0;) {
      nodes.push_back(node);
      most_panels -= ceil_div(node.size(), kPanel);
    }
    return united(std::move(nodes));
  }

 private:
  Range sources_{};
  Index home_ = 0;
  int top_ = 0;
  Index passed_ = 0;
};

/// A home for a walk: from the root down, the child among `sources` of the least
/// `cost(level, position)`.
template <class Cost>
Index cheapest_panel(Index levels, Range sources, Cost cost) {
  Index panel = 0;
  for (int level = static_cast<int>(levels) - 2; level >= 0; --level) {
    const Index step = panels_at(level);
    std::pair<double, Index> best{INFINITY, std::numeric_limits<Index>::max()};
    for (Index child = panel; child < panel + 4 * step; child += step) {
      if (overlap(node_at(level, child), sources).size() == 0) continue;
      best = std::min(best, {cost(level, child * kPanel), child});
    }
    panel = best.second;
  }
  return panel;
}

}  // namespace pairsum::engine
