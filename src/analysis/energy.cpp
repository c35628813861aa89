#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "analysis/comparisons.hpp"
#include "analysis/groups.hpp"
#include "analysis/labels/label_folds.hpp"
#include "analysis/permutation.hpp"
#include "analysis/q_values.hpp"
#include "analysis/rows.hpp"
#include "core/element.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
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

/// Every rank checks its own rows.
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
                    name, grouping.rows.begin + (alone - grouping.codes.begin()),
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
    const bool tests = test_.permutations > 0;
    {
      engine::Engine engine(job_, {.points = points_, .groups = grouping_.codes});
      measure(engine);
      if (tests) result_.p_values.assign(result_.size(), NAN);
      if (tests && result_.control) test_small_groups(engine, *result_.control);
    }
    const Report measured = job_.state().report;
    if (tests) finish_tests();
    result_.report = job_.finish();
    // A test that is made again does not make the statistics more precise.
    if (!blurred_.empty())
      std::tie(result_.report.precision, result_.report.kernel) =
          std::tie(measured.precision, measured.kernel);
    return std::move(result_);
  }

 private:
  [[nodiscard]] double pairs_of_points() const {
    double pairs = std::pow(static_cast<double>(grouping_.points), 2);
    if (test_.permutations == 0) return pairs;
    const std::vector<Index>& sizes = grouping_.groups.sizes;
    for (Index place = 0; place < result_.size(); ++place) {
      const auto [first, second] = result_.pair_at(place);
      pairs += analysis::pairs_in_test(sizes[first] + sizes[second]);
    }
    return pairs;
  }

  void measure(engine::Engine& engine) {
    bandwidth_ = engine.bandwidth();
    engine::PreparedPoints& points = engine.prepared();
    engine::Pace pace(*runtime_.device);
    if (result_.control) {
      const double half = points.pairs() / 2;
      result_.across =
          analysis::PointSums(job_.state(), points, half, result_.control).totals(pace);
      result_.within = analysis::PointSums(job_.state(), points, half).totals(pace);
      return;
    }
    result_.across = analysis::LabelPairTotals::of_all(job_.state(), points, pace);
    for (Index group = 0; group < grouping_.count(); ++group) {
      result_.within.push_back(result_.across[pair_offset(group, group)]);
    }
  }

  [[nodiscard]] analysis::PermutationTest test_of(Index first) const {
    return {.first = grouping_.groups.sizes[first], .options = test_, .metric = result_.metric};
  }

  void keep(Index place, const analysis::PValue& p, const engine::Engine& engine) {
    if (p.blurred && engine.precision() == Precision::f32) blurred_.push_back(place);
    result_.p_values[place] = p.value;
  }

  void test_small_groups(engine::Engine& engine, Index control) {
    std::vector<std::int32_t> small =
        analysis::small_groups(grouping_.groups, control, engine.dim(), test_.permutations);
    // A pool whose total overflows is left to the products, which refuse it.
    std::erase_if(small, [&](std::int32_t group) {
      return !std::isfinite(result_.within[control] + 2 * result_.across[group] +
                            result_.within[group]);
    });
    if (small.empty()) return;
    const std::vector<analysis::PValue> found = analysis::p_values(
        runtime_, job_, engine, test_of(control), static_cast<std::int32_t>(control), small);
    for (std::size_t i = 0; i < found.size(); ++i) {
      keep(small[i] < control ? small[i] : small[i] - 1, found[i], engine);
    }
  }

  // `pooled` holds the first sample, then the second.
  void test_by_products(Index place, const MatrixView& pooled) {
    engine::Engine engine(job_,
                          {.points = pooled, .bandwidth = bandwidth_, .precision = precision_});
    keep(place, analysis::p_value(runtime_, job_, engine, test_of(result_.pair_at(place).first)),
         engine);
  }

  /// Collective.
  [[nodiscard]] bool is_pooled_already() const {
    bool pooled = grouping_.count() == 2 && result_.pair_at(0).first == 0;
    for (Index row = grouping_.rows.begin; const std::int32_t code : grouping_.codes)
      pooled = pooled && (code == 0) == (row++ < grouping_.groups.sizes[0]);
    return engine::least_of(runtime_, pooled ? 1 : 0, "pooling two groups") != 0;
  }

  void test_the_rest() {
    std::vector<std::vector<Index>> members;
    OwnedMatrix all;
    for (Index place = 0; place < result_.size(); ++place) {
      if (!std::isnan(result_.p_values[place])) continue;
      if (members.empty()) {
        if (is_pooled_already()) return test_by_products(place, points_);
        members = grouping_.members();
        all = analysis::checked_on_host(runtime_, points_);
      }
      const std::pair<Index, Index> pair = result_.pair_at(place);
      std::array<OwnedMatrix, 2> samples;
      runtime_.ranks->agree("pooling two groups", [&] {
        samples = {analysis::gather(all.view, members[pair.first]),
                   analysis::gather(all.view, members[pair.second])};
      });
      const OwnedMatrix pooled = analysis::stack(runtime_, samples[0].view, samples[1].view);
      samples = {};
      test_by_products(place, pooled.view);
    }
  }

  void finish_tests() {
    test_the_rest();
    // Where float32 cannot tell many splits from the observed one, the test is made again.
    precision_ = Precision::f64;
    for (const Index place : blurred_) result_.p_values[place] = NAN;
    test_the_rest();
    result_.q_values = analysis::q_values(result_.p_values, test_.correction);
  }

  engine::Runtime& runtime_;
  MatrixView points_;
  Grouping grouping_;
  const EnergyOptions& test_;
  Comparisons result_;
  engine::Job job_;
  std::optional<double> bandwidth_;
  std::optional<Precision> precision_{};
  std::vector<Index> blurred_{};  ///< Places of comparisons.
};

MatrixView named(MatrixView view, const char* fallback) {
  if (view.name.empty()) view.name = fallback;
  return view;
}

// `rest` is the labels, or the second sample.
template <class Rest>
Energy list_comparisons(const Context& context, const MatrixView& points, const Rest& rest,
                        const EnergyOptions& test, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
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
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    // A checkpoint serves any choice of these, so the job's identity leaves them out.
    engine::require_same_options(
        runtime, fmt::format("{} {}", test.unbiased, static_cast<int>(test.correction)));
    Grouping grouping = analysis::share_grouping(runtime, points, labels);
    runtime.ranks->agree("checking the groups",
                         [&] { check(grouping, engine::name_of(points, "points"), test); });
    return Comparer(context, points, std::move(grouping), test, options).run();
  });
}

Comparisons analysis::compare(const Context& context, const MatrixView& a, const MatrixView& b,
                              const EnergyOptions& test, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const std::array samples{named(with_strides(a), "sample A"),
                             named(with_strides(b), "sample B")};
    for (const MatrixView& sample : samples) engine::require_same(runtime, sample, sample.name);
    const OwnedMatrix pooled = analysis::stack(runtime, samples[0], samples[1]);
    const Range own = engine::holders_of(runtime, pooled.view)[runtime.ranks->rank()];
    const Index first = engine::holders_of(runtime, a).back().end;
    std::vector<std::int64_t> labels(engine::overlap(own, {0, first}).size(), 0);
    labels.resize(own.size(), 1);
    return compare(context, pooled.view, labels, test, options);
  });
}

Energy energy(const Context& context, const MatrixView& points, Labels labels,
              const EnergyOptions& test, const Options& options) {
  return engine::on_threads(context, [&](const engine::Thread& own) {
    return list_comparisons(own.context, own.input(points), own.input(labels), test,
                            own.options(options));
  });
}

Energy energy(const Context& context, const MatrixView& a, const MatrixView& b,
              const EnergyOptions& test, const Options& options) {
  return engine::on_threads(context, [&](const engine::Thread& own) {
    return list_comparisons(own.context, own.input(a), own.input(b), test, own.options(options));
  });
}

}  // namespace pairsum
