// Sums by group and quadratic forms, against the whole matrix from the reference.
#include <cmath>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "core/synthetic.hpp"
#include "engine/group_sums.hpp"
#include "engine/harness.hpp"

namespace pairsum::test {
namespace {

/// Shuffled, and of very unequal sizes.
std::vector<std::int32_t> make_groups(Index count, Index groups) {
  std::vector<std::int32_t> labels(count);
  for (Index row = 0; row < count; ++row) {
    const auto a = static_cast<Index>(random_word(3, row) % groups);
    const auto b = static_cast<Index>(random_word(4, row) % groups);
    labels[row] = static_cast<std::int32_t>(row < groups ? groups - 1 - row : a * b / groups);
  }
  return labels;
}

struct GroupResults {
  GroupDistances distances{};
  std::vector<double> own{};
  std::vector<double> pairs{};
  GroupTotals totals{};
};

GroupResults sum_groups(const Context& context, const Table& points,
                        const std::vector<std::int32_t>& labels, const Options& options) {
  engine::Job job(context, options, "groups", {});
  engine::Engine driver(job, {.points = points.view(), .groups = from_first_rank(context, labels)});
  GroupSums sums(job, driver);
  return {sums.distances(), sums.own_sums(), sums.pair_sums(), sums.totals(labels.back())};
}

void expect_same_bits(const GroupResults& a, const GroupResults& b) {
  EXPECT_TRUE(same_bits(a.distances.own_sum, b.distances.own_sum));
  EXPECT_TRUE(same_bits(a.distances.nearest_mean, b.distances.nearest_mean));
  EXPECT_TRUE(same_bits(a.own, b.own));
  EXPECT_TRUE(same_bits(a.pairs, b.pairs));
  EXPECT_TRUE(same_bits(a.totals.within, b.totals.within));
  EXPECT_TRUE(same_bits(a.totals.against, b.totals.against));
}

void add(Exact& sum, const Exact& term) {
  sum.value += term.value;
  sum.scale += term.scale;
}

void expect_accurate(const GroupResults& results, const Table& points,
                     const std::vector<std::int32_t>& labels, const Options& options) {
  const std::vector<Exact> matrix = reference_matrix({.points = points.view(),
                                                      .metric = options.metric,
                                                      .bandwidth = options.bandwidth.value_or(1),
                                                      .precision = options.precision});
  const double allowed = tolerance(options.precision);
  const Index count = points.rows;
  const Index groups = std::ssize(results.totals.within);
  std::vector<double> sizes(groups);
  for (const std::int32_t label : labels) ++sizes[label];
  std::vector<Exact> pairs(groups * groups);
  for (Index i = 0; i < count; ++i) {
    std::vector<Exact> sums(groups);
    for (Index j = 0; j < count; ++j) add(sums[labels[j]], matrix[i * count + j]);
    Exact nearest{INFINITY, 0};
    for (Index g = 0; g < groups; ++g) {
      add(pairs[labels[i] * groups + g], sums[g]);
      const Exact mean{sums[g].value / sizes[g], sums[g].scale / sizes[g]};
      if (g != labels[i] && mean.value < nearest.value) nearest = mean;
    }
    ASSERT_LE(sums[labels[i]].error_of(results.own[i]), allowed) << i;
    if (groups == 1 || is_kernel(options.metric)) continue;
    ASSERT_LE(nearest.error_of(results.distances.nearest_mean[i]), allowed) << i;
  }
  EXPECT_TRUE(same_bits(results.own, results.distances.own_sum));
  // Under a kernel, a statistic sets each sum beside the terms of 1 that points have with
  // themselves.
  for (Index i = 0; is_kernel(options.metric) && i < groups * groups; ++i) {
    if (i / groups != i % groups) pairs[i].scale += sizes[i / groups];
  }
  ASSERT_EQ(std::ssize(results.pairs), groups * (groups + 1) / 2);
  for (Index high = 0, i = 0; high < groups; ++high) {
    for (Index low = 0; low <= high; ++low, ++i) {
      ASSERT_LE(pairs[low * groups + high].error_of(results.pairs[i]), allowed) << i;
    }
  }
  for (Index g = 0; g < groups; ++g) {
    ASSERT_LE(pairs[g * groups + g].error_of(results.totals.within[g]), allowed);
    ASSERT_LE(pairs[g * groups + labels.back()].error_of(results.totals.against[g]), allowed);
  }
}

TEST(Groups, AreAccurateAndTheSameUnderAnyLayout) {
  struct Case {
    Data data;
    Index count;
    Index groups;
    Options options;
  };
  const std::vector<Case> cases{
      {Data::uniform, 3, 2, {.precision = Precision::f64}},
      {Data::offset, 400, 1, {.metric = Metric::manhattan, .precision = Precision::f32}},
      {Data::clustered, 1600, 7, {.precision = Precision::f32, .kernel = gram_kernel()}},
      {Data::duplicated, 700, 300, {.precision = Precision::f64}},
      {Data::sparse, 500, 499, {.metric = Metric::cosine, .precision = Precision::f64}},
      {Data::uniform, 600, 40, {Metric::matern32, 0.5, Precision::f32}},
      {Data::far_outliers, 500, 9, {.precision = Precision::f32}},
      {Data::far_outliers, 300, 90, {.metric = Metric::sqeuclidean, .precision = Precision::f64}},
      {Data::curve, 1300, 3, {Metric::gaussian, 0.005, Precision::f64}}};
  for (Case test : cases) {
    SCOPED_TRACE(testing::Message() << test.count << " points in " << test.groups << " groups");
    const Table points = make_points(test.data, test.count, 10);
    const std::vector<std::int32_t> labels = make_groups(test.count, test.groups);
    const GroupResults results = sum_groups(world(), points, labels, test.options);
    if (world_rank() == 0) {
      expect_accurate(results, points, labels, test.options);
      expect_same_bits(results, sum_groups(alone(), points, labels, test.options));
    }
    test.options.distribution = Distribution::sharded;
    expect_same_bits(results, sum_groups(world(), points, labels, test.options));
  }
}

TEST(Groups, BatchesOfLabelsChangeNoBit) {
  const Table points = make_points(Data::uniform, 700, 6);
  const std::vector<std::int32_t> labels = make_groups(700, 60);
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    Options options{.distribution = distribution};
    const GroupResults whole = sum_groups(world(), points, labels, options);
    least_limit([&](Index limit) {
      options.memory_limit = limit;
      expect_same_bits(whole, sum_groups(world(), points, labels, options));
    });
  }
}

TEST(Groups, ManyPairsOfLabelsTakeSeveralPasses) {
  constexpr Index kLabels = 1100;
  Table points{kLabels + 1, 1, {}};
  std::vector<std::int32_t> labels;
  for (Index i = 0; i <= kLabels; ++i) {
    labels.push_back(static_cast<std::int32_t>(i % kLabels));
    points.values.push_back(static_cast<double>(labels.back()));
  }
  engine::Job job(world(), {}, "pairs", {});
  engine::Engine driver(job, {.points = points.view(), .groups = from_first_rank(world(), labels)});
  const auto sums = GroupSums(job, driver).pair_sums();
  auto sum = sums.begin();
  for (Index high = 0; high < kLabels; ++high) {
    for (Index low = 0; low <= high; ++low, ++sum) {
      ASSERT_NEAR(*sum, static_cast<double>((high - low) * (low == 0 ? 2 : 1)), 1e-9)
          << low << ' ' << high;
    }
  }
}

TEST(QuadraticForms, AreAccurateAndTheSameUnderAnyLayout) {
  constexpr Index kCount = 450;
  constexpr Index kColumns = 37;
  const Table points = make_points(Data::clustered, kCount, 12);
  const auto weight = [](Index column, Index row) {
    return static_cast<std::int8_t>(static_cast<int>(random_word(column, row) % 255) - 127);
  };
  const auto forms = [&](const Context& context, const Options& options) {
    engine::Job job(context, options, "forms", {});
    engine::Engine driver(job, {.points = points.view()});
    return driver.quadratic_forms(
        job, kColumns, [&](Range columns, Range rows, std::span<std::int8_t> out) {
          for (Index i = 0; i < std::ssize(out); ++i) {
            out[i] = weight(columns.begin + i / rows.size(), rows.begin + i % rows.size());
          }
        });
  };
  for (Options options :
       {Options{.precision = Precision::f64}, Options{.precision = Precision::f32},
        Options{.metric = Metric::sqeuclidean, .precision = Precision::f64}}) {
    const std::vector<double> values = forms(world(), options);
    if (world_rank() == 0) {
      const std::vector<Exact> matrix = reference_matrix(
          {.points = points.view(), .metric = options.metric, .precision = options.precision});
      for (Index column = 0; column < kColumns; column += 6) {
        Exact exact;
        for (Index i = 0; i < kCount * kCount; ++i) {
          const int factor = weight(column, i / kCount) * weight(column, i % kCount);
          add(exact, {factor * matrix[i].value, std::abs(factor) * matrix[i].scale});
        }
        EXPECT_LE(exact.error_of(values[column]), tolerance(options.precision));
      }
      EXPECT_TRUE(same_bits(values, forms(alone(), options)));
    }
    options.distribution = Distribution::sharded;
    EXPECT_TRUE(same_bits(values, forms(world(), options)));
  }
}

}  // namespace
}  // namespace pairsum::test
