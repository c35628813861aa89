// Takes each band of a search down the tree, to plan its next launch (sweep.hpp). That is the
// host's work: a GPU's thread is ten times slower for a band with a long walk, and all others wait
// for it.
#pragma once

#include "engine/schedule/walk.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum::engine {

/// The districts that each band needs (planes.hpp). Without marks, it needs all.
struct DistrictMarks {
  const std::uint64_t* marks = nullptr;
  Index words = 0;  ///< For each band.
  const Index* starts = nullptr;
  const std::int32_t* of_run = nullptr;
  Index runs = 0;

  [[nodiscard]] Verdict judge(Index band, Range node) const {
    if (marks == nullptr) return Verdict::compute;
    const auto needs = [&](Index run) {
      return (marks[band * words + of_run[run] / 64] >> of_run[run] % 64 & 1) != 0;
    };
    const Index first = last_up_to(starts, runs, node.begin);
    for (Index run = first + 1; run < runs && starts[run] < node.end; ++run) {
      if (needs(run) != needs(first)) return Verdict::split;
    }
    return needs(first) ? Verdict::compute : Verdict::skip;
  }
};

/// What a search knows of where the points lie.
struct SearchTrees {
  /// The hulls of the points, or of their projections.
  struct View {
    HullsView bands{};
    const HullsView* levels = nullptr;
    double slack = 0;
    int finest = 0;  ///< The lowest level that is worth testing.
  };

  View views[2] = {};  ///< The quickest to test comes first.
  int view_count = 0;
  /// By panel, if there are any: the earlier positions in panels that only repeat enough sources.
  const Index* surplus_before = nullptr;
  Index panels = 0;

  [[nodiscard]] Index surplus(Range node) const {
    if (surplus_before == nullptr) return 0;
    return surplus_before[lesser(node.end / kPanel, panels)] - surplus_before[node.begin / kPanel];
  }

  /// For a band whose neighbours lie within `reach`, and the run of a level at this position.
  [[nodiscard]] Verdict judge(Index band, double reach, int level, Index position) const {
    if (!is_finite(reach)) return Verdict::compute;
    for (const View* view = views; view < views + view_count; ++view) {
      if (level >= view->finest &&
          view->bands.apart(band, view->levels[level], position, reach + view->slack))
        return Verdict::skip;
    }
    for (const View* view = views; view < views + view_count; ++view) {
      if (level > view->finest && view->bands.may_part(band, view->levels[level], position, reach))
        return Verdict::split;
    }
    return Verdict::compute;
  }
};

struct Band {
  Index first = 0;  ///< Of its targets.
  Range left_out{};
  Walk done{};       ///< Past the nodes that it has met or left out.
  Walk planned{};    ///< The same after the launch under way.
  Index step = 0;    ///< The panels that a launch may hold.
  Index panels = 0;  ///< Those of the launch under way.
  Index met = 0;
  bool overflowed = false;
};

struct PlanBands {
  /// Of one band in a launch.
  static constexpr int kMostRuns = 256;

  SearchTrees trees{};
  DistrictMarks districts{};
  Band* bands = nullptr;
  Index count = 0;
  const BandStatus* status = nullptr;  ///< After the last launch.
  PowerOfTwo shrink{0};                ///< From a limit's root to a reach.
  bool squares = true;
  Index most_panels = 0;
  Range* runs = nullptr;   ///< Of all bands, in any order. Each band's own rise.
  Range* plans = nullptr;  ///< By band, its places in those. One more counts them all in its end.

  void operator()(Index number) const {
    Band band = bands[number];
    take_status(band, status[number].overflowed != 0);
    // No Manhattan distance is below the Euclidean one.
    const double limit = from_bits(status[number].limit);
    const double reach = shrink(squares ? sqrt(limit) : limit);
    const auto rule = [&](int level, Index position) {
      const Range node = node_at(level, position / kPanel);
      const Index left_out = overlap(node, band.left_out).size();
      const Index surplus = trees.surplus(node);
      if (left_out == node.size() || surplus == node.size()) return Verdict::skip;
      const Verdict parted = districts.judge(number, {position, node.end});
      if (parted != Verdict::compute) return parted;
      const Verdict verdict = trees.judge(band.first, reach, level, position);
      return verdict == Verdict::compute && left_out + surplus > 0 ? Verdict::split : verdict;
    };
    Row ends[2 * kMostRuns];
    int size = 0;
    for (const Index most = lesser(band.step, most_panels);
         band.panels < most && size < 2 * kMostRuns;) {
      const Range run = band.planned.next(rule, most - band.panels);
      if (run.size() == 0) break;
      band.panels += ceil_div(run.size(), kPanel);
      insert(ends, size, run);
    }
    const Index first = atomic_add(&plans[count].end, size / 2);
    for (int i = 0; i < size; i += 2) runs[first + i / 2] = {ends[i], ends[i + 1]};
    plans[number] = {first, first + size / 2};
    bands[number] = band;
  }

 private:
  /// A run of 3n panels after n finds about 3k sources within the limit of the k nearest so far.
  static void take_status(Band& band, bool overflowed) {
    if (band.panels == 0) return;
    if (overflowed) {
      band.overflowed = true;
      band.step = ceil_div(band.panels, 4);
      band.planned = band.done;
    } else {
      band.done = band.planned;
      band.met += band.panels;
      band.step = band.overflowed ? 2 * band.panels : 3 * band.met;
    }
    band.panels = 0;
  }

  /// Into the rising ends of some runs. Two ends that meet cancel, which joins their runs.
  static void insert(Row* ends, int& size, Range run) {
    for (int side = 0; side < 2; ++side) {
      const auto end = static_cast<Row>(side == 0 ? run.begin : run.end);
      int at = size;
      while (at > 0 && ends[at - 1] > end) --at;
      if (at > 0 && ends[at - 1] == end) {
        for (--size; at <= size; ++at) ends[at - 1] = ends[at];
      } else {
        for (int i = size++; i > at; --i) ends[i] = ends[i - 1];
        ends[at] = end;
      }
    }
  }
};

}  // namespace pairsum::engine
