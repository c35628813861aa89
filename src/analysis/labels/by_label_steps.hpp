// The steps that fold a batch of sums by label into results of linear size.
#pragma once

#include "core/kernel.hpp"
#include "core/step.hpp"
#include "engine/reductions/totals.hpp"

namespace pairsum {

/// Gives consecutive positions their labels and weights. An index is a place, of whole panels.
struct LabelPlaces {
  const Index* starts = nullptr;  ///< Each label's first position.
  Index count = 0;                ///< Of the labels.
  Range positions{};
  double weight = 0;
  Reals weights{};
  std::int32_t* labels = nullptr;

  [[nodiscard]] Index indices() const { return round_up(positions.size(), kPanel); }

  PAIRSUM_HD void operator()(Index place) const {
    labels[place] = static_cast<std::int32_t>(last_up_to(starts, count, positions.begin + place));
    weights.set(place, place < positions.size() ? weight : 0);
  }
};
PAIRSUM_STEP(LabelPlaces);

/// The sums of some targets for some labels. They start at the first of each.
struct LabelSums {
  AnySums sums{};
  Range targets{};
  Range labels{};
  const std::int32_t* label_at = nullptr;  ///< By position.

  [[nodiscard]] PAIRSUM_HD double value(Index column, Index position) const {
    return sums.value(column, position - targets.begin);
  }
  [[nodiscard]] PAIRSUM_HD Wide exact(Index column, Index position) const {
    return sums.exact(column, position - targets.begin);
  }
};

/// Keeps each target's sum for one label. An index is a target.
struct KeepLabel {
  static constexpr Index kOwn = -1;

  LabelSums batch{};
  Index label = kOwn;
  double* kept = nullptr;  ///< By position.

  [[nodiscard]] Index indices() const { return batch.targets.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = batch.targets.begin + i;
    const Index column = (label == kOwn ? batch.label_at[position] : label) - batch.labels.begin;
    if (column >= 0 && column < batch.labels.size()) {
      kept[position] = batch.value(column, position);
    }
  }
};
PAIRSUM_STEP(KeepLabel);

/// Keeps each target's least mean over the other labels. An index is one target's run of labels.
struct KeepNearestMean {
  static constexpr Index kRun = 32;

  LabelSums batch{};
  const Index* starts = nullptr;     ///< Each label's first position, and the end of the last.
  std::uint64_t* nearest = nullptr;  ///< By position: a key's complement.

  [[nodiscard]] Index indices() const {
    return batch.targets.size() * ceil_div(batch.labels.size(), kRun);
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = batch.targets.begin + i % batch.targets.size();
    const Range columns = run_of(i / batch.targets.size(), kRun, batch.labels.size());
    double least = INFINITY;
    for (Index column = columns.begin; column < columns.end; ++column) {
      const Index label = batch.labels.begin + column;
      const auto size = static_cast<double>(starts[label + 1] - starts[label]);
      const double mean = batch.value(column, position) / size;
      if (label != batch.label_at[position] && mean < least) least = mean;
    }
    atomic_max(nearest + position, ~key_of(least));
  }
};
PAIRSUM_STEP(KeepNearestMean);

/// Adds up each target's sums over the other labels, in their order. An index is a target.
struct AddOtherLabels {
  LabelSums batch{};
  CarefulSum* others = nullptr;  ///< By position.

  [[nodiscard]] Index indices() const { return batch.targets.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = batch.targets.begin + i;
    CarefulSum sum = others[position];
    for (Index column = 0; column < batch.labels.size(); ++column) {
      if (batch.labels.begin + column == batch.label_at[position]) continue;
      sum.add(batch.value(column, position));
    }
    others[position] = sum;
  }
};
PAIRSUM_STEP(AddOtherLabels);

/// Where groups `low` <= `high` lie in a packed triangle.
PAIRSUM_HD constexpr Index pair_offset(Index low, Index high) {
  return high * (high + 1) / 2 + low;
}

/// Totals the sums over each group of targets, for that label and the later ones. An index is one
/// label's run of targets.
struct TotalPairs {
  static constexpr Index kRun = 32;

  LabelSums batch{};
  Index first_pair = 0;  ///< The one that the totals start at.
  Total* totals = nullptr;

  [[nodiscard]] Index indices() const {
    return ceil_div(batch.targets.size(), kRun) * batch.labels.size();
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index runs = ceil_div(batch.targets.size(), kRun);
    const Index column = i / runs;
    const Index label = batch.labels.begin + column;
    const Range run = run_of(i % runs, kRun, batch.targets.size());
    const Index end = batch.targets.begin + run.end;
    Wide total = 0;
    for (Index p = batch.targets.begin + run.begin; p < end && batch.label_at[p] <= label; ++p) {
      total += batch.exact(column, p);
      if (p + 1 == end || batch.label_at[p + 1] != batch.label_at[p]) {
        totals[pair_offset(batch.label_at[p], label) - first_pair].add(total);
        total = 0;
      }
    }
  }
};
PAIRSUM_STEP(TotalPairs);

}  // namespace pairsum
