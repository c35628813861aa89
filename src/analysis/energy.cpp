#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/comparisons.hpp"
#include "analysis/entry.hpp"
#include "analysis/groups.hpp"
#include "analysis/permutation.hpp"
#include "analysis/rows.hpp"
#include "core/element.hpp"
#include "engine/engine.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

using analysis::Comparisons;
using analysis::Grouping;
using analysis::OwnedMatrix;

// Every two of this many groups make 50 million comparisons.
constexpr Index kMostGroupsForAllPairs = 10'000;
constexpr Index kMostPermutations = 100'000'000;

void check(const Grouping& grouping, const std::string& name, const EnergyOptions& test) {
  const Groups& groups = grouping.groups;
  const Index count = std::ssize(groups.labels);
  if (test.permutations < 0 || test.permutations > kMostPermutations) {
    throw InputError(fmt::format("the number of permutations is {}; give one from 0 to {}",
                                 test.permutations, kMostPermutations));
  }
  if (count < 2) {
    throw InputError(
        fmt::format("{}: all rows have the same label, but an energy distance needs at least 2 "
                    "groups; check the labels",
                    name));
  }
  if (test.control &&
      !std::binary_search(groups.labels.begin(), groups.labels.end(), *test.control)) {
    throw InputError(
        fmt::format("no point has the control's label, {}; name one of the groups", *test.control));
  }
  if (!test.control && count > kMostGroupsForAllPairs) {
    throw InputError(
        fmt::format("{} groups are too many to compare every two (the limit is {}); name a control",
                    count, kMostGroupsForAllPairs));
  }
  const auto alone = std::find_if(grouping.codes.begin(), grouping.codes.end(),
                                  [&](std::int32_t code) { return groups.sizes[code] == 1; });
  if (test.unbiased && alone != grouping.codes.end()) {
    throw InputError(
        fmt::format("{}: row {} (counting from 0) is alone in its group, but the unbiased "
                    "statistic needs at least 2 points in each; leave out the groups of one ({} of "
                    "{}), or use the biased statistic",
                    name, alone - grouping.codes.begin(),
                    std::count(groups.sizes.begin(), groups.sizes.end(), 1), count));
  }
}

std::optional<Index> place_of_control(const Groups& groups, const EnergyOptions& test) {
  if (!test.control) return std::nullopt;
  return std::ranges::lower_bound(groups.labels, *test.control) - groups.labels.begin();
}

// The state of one call, from the groups to the q-values.
class Comparer {
 public:
  Comparer(const Context& context, const MatrixView& points, Grouping grouping,
           const EnergyOptions& test, const Options& options)
      : runtime_(*engine::Runtime::of(context)),
        points_(with_strides(points)),
        grouping_(std::move(grouping)),
        test_(test),
        result_{.groups = grouping_.groups,
                .control = place_of_control(grouping_.groups, test),
                .metric = options.metric,
                .unbiased = test.unbiased},
        job_(context, options,
             fmt::format("energy permutations={} seed={} control={}", test.permutations,
                         test.permutations > 0 ? test.seed : 0, result_.control.value_or(-1)),
             std::array{points_, grouping_.view()}) {}

  Comparisons run() && {
    job_.expect_pairs(pairs_of_points());
    measure();
    if (test_.permutations > 0) permute();
    result_.report = job_.finish();
    return std::move(result_);
  }

 private:
  [[nodiscard]] double size_of(Index group) const {
    return static_cast<double>(grouping_.groups.sizes[group]);
  }

  [[nodiscard]] double pairs_of_points() const {
    const auto square = [](double value) { return value * value; };
    double pairs = square(static_cast<double>(grouping_.codes.size()));
    if (test_.permutations == 0) return pairs;
    for (Index place = 0; place < result_.size(); ++place) {
      const auto [first, second] = result_.pair_at(place);
      pairs += 2 * square(size_of(first) + size_of(second));
    }
    return pairs;
  }

  void measure() {
    engine::Engine engine(job_, {.points = points_, .groups = grouping_.codes});
    bandwidth_ = engine.bandwidth();
    if (result_.control) {
      auto totals = engine.group_totals(job_, static_cast<std::int32_t>(*result_.control));
      result_.within = std::move(totals.within);
      result_.across = std::move(totals.against);
      return;
    }
    result_.across = engine.group_pair_sums(job_);
    for (Index group = 0; group < grouping_.count(); ++group) {
      result_.within.push_back(result_.across[group * (group + 1) / 2 + group]);
    }
  }

  // `pooled` holds the first sample, then the second.
  double p_value_of(Index first, const MatrixView& pooled) {
    engine::Engine engine(job_, {.points = pooled, .bandwidth = bandwidth_});
    const analysis::PValue p = analysis::p_value(
        runtime_, job_, engine,
        {.first = grouping_.groups.sizes[first], .options = test_, .metric = result_.metric});
    if (p.blurred && engine.precision() == Precision::f32) ++blurred_;
    return p.value;
  }

  std::vector<double> p_values() {
    if (grouping_.count() == 2 && result_.pair_at(0).first == 0 &&
        std::is_sorted(grouping_.codes.begin(), grouping_.codes.end())) {
      return {p_value_of(0, points_)};
    }
    const std::vector<std::vector<Index>> members = grouping_.members();
    OwnedMatrix all;
    std::vector<double> result;
    result.reserve(result_.size());
    for (Index place = 0; place < result_.size(); ++place) {
      const std::pair<Index, Index> pair = result_.pair_at(place);
      OwnedMatrix pooled;
      runtime_.ranks->agree("pooling two groups", [&] {
        if (runtime_.ranks->rank() != 0) return;
        if (all.view.data == nullptr) all = analysis::on_host(*runtime_.device, points_);
        pooled = analysis::gather(all.view, members[pair.first], members[pair.second]);
      });
      result.push_back(p_value_of(pair.first, pooled.view));
    }
    return result;
  }

  void permute() {
    result_.p_values = p_values();
    result_.q_values = analysis::q_values(result_.p_values);
    if (blurred_ == 0) return;
    runtime_.say(
        fmt::format("warning: {} of {} p-values may be too high: many permutations come within "
                    "float32's rounding of the observed statistic, and count as reaching it; use "
                    "--precision f64 to tell them from true ties",
                    blurred_, result_.size()));
  }

  engine::Runtime& runtime_;
  MatrixView points_;
  Grouping grouping_;
  const EnergyOptions& test_;
  Comparisons result_;
  engine::Job job_;
  std::optional<double> bandwidth_;
  Index blurred_ = 0;  // p-values that float64 might lower
};

MatrixView named(MatrixView view, const char* fallback) {
  if (view.name.empty()) view.name = fallback;
  return view;
}

// `rest` is the labels, or the second sample.
template <class Rest>
Energy list_comparisons(const Context& context, const MatrixView& points, const Rest& rest,
                        const EnergyOptions& test, const Options& options) {
  return analysis::with_runtime(context, [&](engine::Runtime& runtime) {
    const Comparisons all = analysis::compare(context, points, rest, test, options);
    Energy result{.groups = all.groups, .report = all.report};
    runtime.ranks->agree("listing the comparisons", [&] {
      result.comparisons.reserve(all.size());
      for (Index place = 0; place < all.size(); ++place) result.comparisons.push_back(all[place]);
    });
    return result;
  });
}

}  // namespace

Comparisons analysis::compare(const Context& context, const MatrixView& points, Labels labels,
                              const EnergyOptions& test, const Options& options) {
  return analysis::with_runtime(context, [&](engine::Runtime& runtime) {
    Grouping grouping = analysis::share_grouping(*runtime.ranks, points, labels);
    runtime.ranks->agree("checking the groups", [&] {
      if (runtime.ranks->rank() == 0) check(grouping, engine::name_of(points, "points"), test);
    });
    return Comparer(context, points, std::move(grouping), test, options).run();
  });
}

Comparisons analysis::compare(const Context& context, const MatrixView& a, const MatrixView& b,
                              const EnergyOptions& test, const Options& options) {
  return analysis::with_runtime(context, [&](engine::Runtime& runtime) {
    OwnedMatrix pooled;
    std::vector<std::int64_t> labels;
    runtime.ranks->agree("pooling the samples", [&] {
      if (runtime.ranks->rank() != 0) return;
      pooled = analysis::stack(*runtime.device, named(with_strides(a), "sample A"),
                               named(with_strides(b), "sample B"));
      labels.resize(a.rows, 0);
      labels.resize(a.rows + b.rows, 1);
    });
    return compare(context, pooled.view, labels, test, options);
  });
}

Energy energy(const Context& context, const MatrixView& points, Labels labels,
              const EnergyOptions& test, const Options& options) {
  return list_comparisons(context, points, labels, test, options);
}

Energy energy(const Context& context, const MatrixView& a, const MatrixView& b,
              const EnergyOptions& test, const Options& options) {
  return list_comparisons(context, a, b, test, options);
}

}  // namespace pairsum
