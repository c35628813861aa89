#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/bounds.hpp"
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

using analysis::Grouping;
using analysis::OwnedMatrix;

// Every two of this many groups make 50 million comparisons, or 3 GB.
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

std::vector<Comparison> pairs_to_compare(const Groups& groups, const EnergyOptions& test) {
  const Index count = std::ssize(groups.labels);
  std::vector<Comparison> pairs;
  for (Index first = 0; first < count; ++first) {
    if (test.control && groups.labels[first] != *test.control) continue;
    for (Index second = test.control ? 0 : first; second < count; ++second) {
      if (second != first) pairs.push_back({.first = first, .second = second});
    }
  }
  return pairs;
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
        options_(options),
        comparisons_(pairs_to_compare(grouping_.groups, test)),
        job_(context, options,
             fmt::format("energy permutations={} seed={} control={}", test.permutations,
                         test.permutations > 0 ? test.seed : 0,
                         test.control ? comparisons_.front().first : -1),
             std::array{points_, grouping_.view()}) {}

  Energy run() && {
    job_.expect_pairs(pairs_of_points());
    measure();
    if (test_.permutations > 0) permute();
    return {std::move(grouping_.groups), std::move(comparisons_), job_.finish()};
  }

 private:
  [[nodiscard]] double size_of(Index group) const {
    return static_cast<double>(grouping_.groups.sizes[group]);
  }

  [[nodiscard]] double pairs_of_points() const {
    const auto square = [](double value) { return value * value; };
    double pairs = square(static_cast<double>(grouping_.codes.size()));
    if (test_.permutations == 0) return pairs;
    for (const Comparison& pair : comparisons_) {
      pairs += 2 * square(size_of(pair.first) + size_of(pair.second));
    }
    return pairs;
  }

  // The sums are those of D over A × A, A × B and B × B.
  void set_statistics(Comparison& pair, double within_a, double between, double within_b) const {
    const double a = size_of(pair.first);
    const double b = size_of(pair.second);
    const double sign = analysis::farness_sign(options_.metric);
    const double diagonal = is_kernel(options_.metric) ? 1 : 0;
    const double across = 2 * between / (a * b);
    // Every metric here is of negative type, so only rounding can make this negative.
    const double biased = std::max(0.0, sign * (across - within_a / (a * a) - within_b / (b * b)));
    pair.edist = biased * a * b / (a + b);
    pair.statistic = test_.unbiased ? sign * (across - (within_a / a - diagonal) / (a - 1) -
                                              (within_b / b - diagonal) / (b - 1))
                                    : biased;
  }

  void measure() {
    engine::Engine engine(job_, {.points = points_, .groups = grouping_.codes});
    bandwidth_ = engine.bandwidth();
    if (test_.control) {
      const auto control = static_cast<std::int32_t>(comparisons_.front().first);
      const auto [within, against] = engine.group_totals(job_, control);
      for (Comparison& pair : comparisons_) {
        set_statistics(pair, within[control], against[pair.second], within[pair.second]);
      }
      return;
    }
    const std::vector<double> sums = engine.group_pair_sums(job_);
    const auto sum = [&](Index a, Index b) { return sums[b * (b + 1) / 2 + a]; };
    for (Comparison& pair : comparisons_) {
      set_statistics(pair, sum(pair.first, pair.first), sum(pair.first, pair.second),
                     sum(pair.second, pair.second));
    }
  }

  // `pooled` holds the first sample, then the second.
  double p_value_of(const Comparison& pair, const MatrixView& pooled) {
    engine::Engine engine(job_, {.points = pooled, .bandwidth = bandwidth_});
    const analysis::PValue p = analysis::p_value(
        runtime_, job_, engine,
        {.first = grouping_.groups.sizes[pair.first], .options = test_, .metric = options_.metric});
    if (p.blurred && engine.precision() == Precision::f32) ++blurred_;
    return p.value;
  }

  std::vector<double> p_values() {
    if (grouping_.count() == 2 && comparisons_.front().first == 0 &&
        std::is_sorted(grouping_.codes.begin(), grouping_.codes.end())) {
      return {p_value_of(comparisons_.front(), points_)};
    }
    const std::vector<std::vector<Index>> members = grouping_.members();
    OwnedMatrix all;
    std::vector<double> result;
    for (const Comparison& pair : comparisons_) {
      OwnedMatrix pooled;
      runtime_.ranks->agree("pooling two groups", [&] {
        if (runtime_.ranks->rank() != 0) return;
        if (all.view.data == nullptr) all = analysis::on_host(*runtime_.device, points_);
        pooled = analysis::gather(all.view, members[pair.first], members[pair.second]);
      });
      result.push_back(p_value_of(pair, pooled.view));
    }
    return result;
  }

  void permute() {
    const std::vector<double> p = p_values();
    const std::vector<double> q = analysis::q_values(p);
    for (std::size_t i = 0; i < comparisons_.size(); ++i) {
      comparisons_[i].p_value = p[i];
      comparisons_[i].q_value = q[i];
    }
    if (blurred_ == 0) return;
    runtime_.say(
        fmt::format("warning: {} of {} p-values may be too high: many permutations come within "
                    "float32's rounding of the observed statistic, and count as reaching it; use "
                    "precision f64 to tell them from true ties",
                    blurred_, p.size()));
  }

  engine::Runtime& runtime_;
  MatrixView points_;
  Grouping grouping_;
  const EnergyOptions& test_;
  const Options& options_;
  std::vector<Comparison> comparisons_;
  engine::Job job_;
  std::optional<double> bandwidth_;
  Index blurred_ = 0;  // p-values that float64 might lower
};

MatrixView named(MatrixView view, const char* fallback) {
  if (view.name.empty()) view.name = fallback;
  return view;
}

}  // namespace

Energy energy(const Context& context, const MatrixView& points, Labels labels,
              const EnergyOptions& test, const Options& options) {
  return analysis::with_runtime(context, [&](engine::Runtime& runtime) {
    Grouping grouping = analysis::share_grouping(*runtime.ranks, points, labels);
    runtime.ranks->agree("checking the groups", [&] {
      if (runtime.ranks->rank() == 0) check(grouping, engine::name_of(points, "points"), test);
    });
    return Comparer(context, points, std::move(grouping), test, options).run();
  });
}

Energy energy(const Context& context, const MatrixView& a, const MatrixView& b,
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
    return energy(context, pooled.view, labels, test, options);
  });
}

}  // namespace pairsum
