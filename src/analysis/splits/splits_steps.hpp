// The steps of a `SplitRequest`. They work in float64 and by differences, because a split's
// statistic is a small difference of these sums. Points are rows of dense arrays.
#pragma once

#include "core/arithmetic.hpp"
#include "core/pair_loop.hpp"
#include "core/scalar_math.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Sums one point's entries of D over a list of points.
struct RowAdder {
  static constexpr int kAtOnce = 8;

  Formula<double> formula{};
  Index dim = 0;
  const double* stretches = nullptr;

  /// `source(j)` is the j-th of `count` points.
  template <class Source>
  [[nodiscard]] PAIRSUM_HD double over(const double* target, Index count, Source source) const {
    CarefulSum sum;
    for (Index first = 0; first < count; first += kAtOnce) {
      const double* sources[kAtOnce];
      PAIRSUM_UNROLL
      for (int k = 0; k < kAtOnce; ++k) sources[k] = source(lesser(first + k, count - 1));
      double values[kAtOnce];
      sum_terms(
          formula.term, dim,
          [&](int k, Index f) {
            return (target[f] - sources[k][f]) * (stretches != nullptr ? stretches[f] : 1);
          },
          values);
      PAIRSUM_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        if (formula.term == Term::arc)
          values[k] = arc_of(formula, values[k], target, sources[k], 1);
      }
      apply_formula<ScalarMath>(formula, values);
      double part = 0;
      PAIRSUM_UNROLL
      for (int k = 0; k < kAtOnce; ++k) part += first + k < count ? values[k] : 0;
      sum.add(part);
    }
    return sum.value();
  }

  [[nodiscard]] PAIRSUM_HD double over_run(const double* target, const double* points,
                                           Range run) const {
    return over(target, run.size(), [&](Index j) { return points + (run.begin + j) * dim; });
  }
};

/// An index is one target's sum over one run of sources.
struct SumOverRuns {
  RowAdder adder{};
  const double* targets = nullptr;
  Index target_count = 0;
  const double* sources = nullptr;
  Index source_count = 0;
  Index run = 0;
  double* sums = nullptr;  ///< [run][target]

  [[nodiscard]] Index indices() const { return target_count * ceil_div(source_count, run); }

  PAIRSUM_HD void operator()(Index i) const {
    sums[i] = adder.over_run(targets + i % target_count * adder.dim, sources,
                             run_of(i / target_count, run, source_count));
  }
};
PAIRSUM_STEP(SumOverRuns);

/// Adds up each target's runs. An index is a target.
struct JoinRuns {
  SumOverRuns runs{};
  double* sums = nullptr;

  [[nodiscard]] Index indices() const { return runs.target_count; }

  PAIRSUM_HD void operator()(Index target) const {
    CarefulSum sum;
    for (Index run = 0; run * runs.run < runs.source_count; ++run) {
      sum.add(runs.sums[run * runs.target_count + target]);
    }
    sums[target] = sum.value();
  }
};
PAIRSUM_STEP(JoinRuns);

/// Groups of one size, each pooled with the control. A pool lists the control's points first.
struct Pools {
  RowAdder adder{};
  const double* controls = nullptr;
  Index control_count = 0;
  const double* members = nullptr;  ///< Group by group.
  Index size = 0;
  Index groups = 0;
  // The parts of the pools' row sums.
  const double* control_rows = nullptr;  ///< [control], over the control.
  double* control_by_group = nullptr;    ///< [group][control]
  double* member_rows = nullptr;         ///< [member], over the control.
  double* member_by_group = nullptr;     ///< [member], over its own group.

  [[nodiscard]] PAIRSUM_HD const double* point(Index group, Index place) const {
    return place < control_count ? controls + place * adder.dim
                                 : members + (group * size + place - control_count) * adder.dim;
  }

  [[nodiscard]] PAIRSUM_HD double row_sum(Index group, Index place) const {
    if (place < control_count) {
      return control_rows[place] + control_by_group[group * control_count + place];
    }
    const Index member = group * size + place - control_count;
    return member_rows[member] + member_by_group[member];
  }
};

/// An index is a member.
struct SumOverOwnGroup {
  Pools pools{};

  [[nodiscard]] Index indices() const { return pools.groups * pools.size; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index first = i / pools.size * pools.size;
    pools.member_by_group[i] = pools.adder.over_run(pools.members + i * pools.adder.dim,
                                                    pools.members, {first, first + pools.size});
  }
};
PAIRSUM_STEP(SumOverOwnGroup);

/// Sums D over the pairs within each split's sample. Pairs of two controls are the same for all
/// groups, and the others are few. An index is one lane of one split, and of one group unless
/// `shared`.
struct SumInSamples {
  Pools pools{};
  const Row* samples = nullptr;  ///< [split][size]: rising places in the pool.
  Index splits = 0;
  bool shared = false;
  Index lanes = 0;
  double* sums = nullptr;  ///< [split][lane][group]

  [[nodiscard]] PAIRSUM_HD Index groups() const { return shared ? 1 : pools.groups; }
  [[nodiscard]] Index indices() const { return splits * lanes * groups(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index group = i % groups();
    const Index lane = i / groups() % lanes;
    const Row* sample = samples + i / groups() / lanes * pools.size;
    const auto point = [&](Index j) { return pools.point(group, sample[j]); };
    CarefulSum sum;
    for (Index step = lane; step < pools.size; step += lanes) {
      const Index k = shared ? step : pools.size - 1 - step;
      if ((sample[k] < pools.control_count) != shared) break;
      sum.add(pools.adder.over(point(k), k, point));
    }
    sums[i] = sum.value();
  }

  PAIRSUM_HD void add_lanes(CarefulSum& sum, Index split, Index group) const {
    for (Index lane = 0; lane < lanes; ++lane) {
      sum.add(sums[(split * lanes + lane) * groups() + group]);
    }
  }
};
PAIRSUM_STEP(SumInSamples);

/// An index is one split of one group.
struct JoinSamples {
  SumInSamples shared{};
  SumInSamples own{};
  double* sums = nullptr;  ///< [group][split]: the sum within the sample, and that of its rows.

  [[nodiscard]] Index indices() const { return own.splits * own.pools.groups; }

  PAIRSUM_HD void operator()(Index i) const {
    const Pools& pools = own.pools;
    const Index group = i / own.splits;
    const Index split = i % own.splits;
    CarefulSum pairs;
    shared.add_lanes(pairs, split, 0);
    own.add_lanes(pairs, split, group);
    CarefulSum rows;
    for (Index k = 0; k < pools.size; ++k) {
      rows.add(pools.row_sum(group, own.samples[split * pools.size + k]));
    }
    const Index diagonal = pools.adder.formula.decays() ? pools.size : 0;
    sums[2 * i] = 2 * pairs.value() + static_cast<double>(diagonal);
    sums[2 * i + 1] = rows.value();
  }
};
PAIRSUM_STEP(JoinSamples);

}  // namespace pairsum
