#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/comparisons.hpp"
#include "analysis/fixture.hpp"
#include "analysis/permutation.hpp"
#include "analysis/q_values.hpp"
#include "analysis/verify.hpp"

namespace pairsum::test {
namespace {

using analysis::Splits;
using Weights = std::vector<std::int8_t>;

class EnergyTest : public AnalysisTest {
 protected:
  static Comparison two(const Table& a, const Table& b, const EnergyOptions& test = {},
                        const Options& options = {}) {
    return energy(context(), given(a), given(b), test, options).comparisons.at(0);
  }
  static Energy grouped(const Table& points, const Codes& labels, const EnergyOptions& test = {},
                        const Options& options = {}) {
    return energy(context(), given(points), given(labels), test, options);
  }
};

// The statistic of the points labelled `a` and those labelled `b`, from its definition.
template <class Label>
double plain_statistic(const Table& d, const std::vector<Label>& labels, Index a, Index b,
                       Metric metric, bool unbiased) {
  const auto mean = [&](Index row_label, Index column_label) {
    long double sum = 0;
    Index count = 0;
    for (Index i = 0; i < d.rows; ++i) {
      for (Index j = 0; j < d.rows && labels[i] == row_label; ++j) {
        if (labels[j] != column_label || (unbiased && i == j)) continue;
        sum += d(i, j);
        ++count;
      }
    }
    return sum / count;
  };
  const auto value = static_cast<double>(2 * mean(a, b) - mean(a, a) - mean(b, b));
  return is_kernel(metric) ? -value : value;
}

Table rows_labelled(const Table& points, const Codes& labels, Index label) {
  Table part{0, points.columns};
  for (Index row = 0; row < points.rows; ++row) {
    if (labels[row] != label) continue;
    ++part.rows;
    for (Index k = 0; k < points.columns; ++k) part.values.push_back(points(row, k));
  }
  return part;
}

TEST_F(EnergyTest, FollowsTheConventions) {
  // The mean between is 5.5; the sums within are 4 and 16.
  const Table a = column({0, 2});
  const Table b = column({4.5, 6.5, 8.5});
  const double biased = 11 - 4.0 / 4 - 16.0 / 9;
  EXPECT_NEAR(two(a, b).statistic, biased, 1e-11);
  EXPECT_FALSE(two(a, b).p_value);
  const Comparison unbiased = two(a, b, {.unbiased = true});
  EXPECT_NEAR(unbiased.statistic, 11 - 4.0 / 2 - 16.0 / 6, 1e-11);
  EXPECT_NEAR(unbiased.edist, biased * 6 / 5, 1e-11);
  EXPECT_NEAR(
      two(column({0}), column({1}), {}, {.metric = Metric::gaussian, .bandwidth = 1}).statistic,
      2 - 2 * std::exp(-0.5), 1e-11);
}

TEST_F(EnergyTest, GroupsMatchTheReference) {
  const Table points = make_points(Data::offset, 300, 12);
  const Codes labels = random_labels(points.rows, 4);
  for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean, Metric::cosine,
                              Metric::manhattan, Metric::gaussian, Metric::laplacian}) {
    for (const EnergyOptions& test : {EnergyOptions{}, {.unbiased = true, .control = 2}}) {
      SCOPED_TRACE(testing::Message() << metric_name(metric) << ' ' << test.unbiased);
      const Energy result = grouped(points, labels, test, {.metric = metric});
      const Table d = distances(points, metric, result.report);
      ASSERT_EQ(result.comparisons.size(), test.control ? 3 : 6);
      for (const Comparison& pair : result.comparisons) {
        EXPECT_TRUE(test.control ? pair.first == 2 && pair.second != 2 : pair.first < pair.second);
        EXPECT_NEAR(pair.statistic,
                    plain_statistic(d, labels, pair.first, pair.second, metric, test.unbiased),
                    2e-11);
      }
    }
  }
}

// Small and discrete samples have many splits that tie with the observed one.
TEST_F(EnergyTest, CountsThePermutationsThatAPlainTestCounts) {
  struct Case {
    Data kind;
    Index first, second, dim;
    Metric metric;
    bool unbiased;
  };
  const Case cases[] = {{Data::uniform, 3, 3, 5, Metric::euclidean, false},
                        {Data::binary, 20, 31, 1, Metric::euclidean, false},
                        {Data::binary, 40, 9, 2, Metric::euclidean, true},
                        {Data::offset, 2, 260, 30, Metric::euclidean, true},
                        {Data::uniform, 131, 130, 30, Metric::gaussian, false},
                        {Data::uniform, 17, 60, 3, Metric::matern52, true}};
  constexpr Index kPermutations = 99;
  for (const Case& c : cases) {
    const Table points = make_points(c.kind, c.first + c.second, c.dim);
    Codes labels(points.rows, 1);
    std::fill_n(labels.begin(), c.first, 0);
    for (const Precision precision : {Precision::f64, Precision::f32}) {
      SCOPED_TRACE(testing::Message() << c.first << '+' << c.second << ' ' << tolerance(precision));
      const Energy result = grouped(
          points, labels, {.unbiased = c.unbiased, .permutations = kPermutations, .seed = 5},
          {.metric = c.metric, .precision = precision});
      const Table d = distances(points, c.metric, result.report);
      const Splits splits(c.first, c.second, 5);
      std::vector<double> statistics;
      for (Index split = 0; split <= kPermutations; ++split) {
        Weights weights(points.rows);
        splits.fill(split, weights);
        statistics.push_back(plain_statistic(d, weights, splits.first_weight(),
                                             splits.second_weight(), c.metric, c.unbiased));
      }
      const auto reached = std::count_if(statistics.begin(), statistics.end(), [&](double value) {
        return value >= statistics.front() - 1e-13;
      });
      EXPECT_EQ(result.comparisons.at(0).p_value, static_cast<double>(reached) / 100);
    }
  }
}

// The null distribution narrows as 1/N, and the margin for rounding has to narrow with it.
TEST_F(EnergyTest, Float32KeepsThePValueOfLargeSamples) {
  const Table a = make_points(Data::uniform, 2000, 50, 1);
  const Table b = make_points(Data::uniform, 2007, 50, 2);
  const auto p_value = [&](Precision precision) {
    return two(a, b, {.permutations = 199}, {.precision = precision}).p_value.value_or(NAN);
  };
  EXPECT_NEAR(p_value(Precision::f32), p_value(Precision::f64), 0.006);
}

TEST_F(EnergyTest, PValuesSpanTheirRange) {
  const Table near = make_points(Data::uniform, 40, 3);
  const Table same = make_points(Data::identical, 40, 3);
  EXPECT_EQ(two(near, make_points(Data::offset, 30, 3), {.permutations = 49}).p_value, 1.0 / 50);
  EXPECT_EQ(two(near, near, {.permutations = 49}).p_value, 1);
  EXPECT_EQ(two(same, same, {.permutations = 49}).p_value, 1);
}

TEST_F(EnergyTest, EachPairIsTestedAsTwoSamplesUnderOneBandwidth) {
  const Table points = make_points(Data::uniform, 150, 4);
  const Codes labels = random_labels(points.rows, 3);
  const EnergyOptions test{.permutations = 199, .seed = 3};
  const Energy result =
      energy(context(), on_device(points).view, labels, test, {.metric = Metric::gaussian});
  std::vector<double> p_values;
  for (const Comparison& pair : result.comparisons) {
    const Comparison alone =
        energy(context(), on_device(rows_labelled(points, labels, pair.first)).view,
               on_device(rows_labelled(points, labels, pair.second)).view, test,
               {.metric = Metric::gaussian, .bandwidth = result.report.bandwidth})
            .comparisons.at(0);
    EXPECT_NEAR(pair.statistic, alone.statistic, 1e-11);
    EXPECT_EQ(pair.p_value, alone.p_value);
    p_values.push_back(alone.p_value.value_or(NAN));
  }
  EXPECT_EQ(result.comparisons.at(1).q_value, analysis::q_values(p_values).at(1));
}

// Two groups share a size, one is too large to gain, and binary points have many ties.
TEST_F(EnergyTest, SmallGroupsAgainstAControlKeepThePValuesOfTwoSamples) {
  const Index sizes[] = {7, 2, 300, 7, 12, 150};
  Codes labels;
  for (Index label = 0; label < 6; ++label) labels.insert(labels.end(), sizes[label], label);
  for (Index row = 1; row < std::ssize(labels); ++row) {
    std::swap(labels[row], labels[random_word(1, row) % row]);
  }
  const std::pair<Metric, Data> cases[] = {{Metric::euclidean, Data::offset},
                                           {Metric::manhattan, Data::binary},
                                           {Metric::cosine, Data::uniform},
                                           {Metric::matern32, Data::uniform},
                                           {Metric::euclidean, Data::identical}};
  bool unbiased = false;
  for (const auto& [metric, kind] : cases) {
    SCOPED_TRACE(testing::Message() << metric_name(metric) << ' ' << data_name(kind));
    unbiased = !unbiased;
    const Table points = make_points(kind, std::ssize(labels), 3);
    EnergyOptions test{.unbiased = unbiased, .permutations = 1100, .seed = 3, .control = 2};
    const Energy result = grouped(points, labels, test, {.metric = metric});
    ASSERT_EQ(analysis::small_groups(result.groups, 2, 3, test.permutations),
              (std::vector<std::int32_t>{0, 1, 3, 4}));
    const Energy sharded =
        grouped(points, labels, test, {.metric = metric, .distribution = Distribution::sharded});
    test.control.reset();
    for (std::size_t i = 0; i < 4; ++i) {
      const Comparison& pair = result.comparisons.at(i);
      const Comparison alone =
          two(rows_labelled(points, labels, 2), rows_labelled(points, labels, pair.second), test,
              {.metric = metric, .bandwidth = result.report.bandwidth});
      EXPECT_EQ(pair.p_value, alone.p_value);
      EXPECT_EQ(pair.q_value, sharded.comparisons.at(i).q_value);
    }
  }
}

TEST_F(EnergyTest, RefusesWhatMakesNoSense) {
  const Table points = column({0, 1, 2});
  expect_refusal("at least 2 groups", [&] { grouped(points, {1, 1, 1}); });
  expect_refusal("control's label, 5", [&] { grouped(points, {0, 0, 1}, {.control = 5}); });
  expect_refusal("at least 2 points", [&] { grouped(points, {0, 0, 1}, {.unbiased = true}); });
  expect_refusal("permutations is -1", [&] { two(points, points, {.permutations = -1}); });
  expect_refusal("same features", [&] { two(points, make_points(Data::uniform, 3, 2)); });
  expect_refusal("sample B: row 1", [&] { two(points, column({0, NAN})); });
  expect_refusal("sample A is empty", [&] { two(Table{}, points); });
}

TEST_F(EnergyTest, VerificationNoticesAWrongStatistic) {
  const Table points = make_points(Data::uniform, 200, 5);
  const Codes labels = random_labels(points.rows, 3);
  Energy result = grouped(points, labels);
  const auto passes = [&] {
    return analysis::verify_energy(context(), given(points), given(labels), result, {}).passed();
  };
  EXPECT_TRUE(passes());
  result.comparisons.back().edist += 1e-8;
  EXPECT_FALSE(passes());
}

TEST(ComparisonsTest, AreInOrderUpToTheMostGroups) {
  for (const Index count : {2, 3, 10'000}) {
    const analysis::Comparisons all{.groups = {.sizes = std::vector<Index>(count)}};
    Index place = 0;
    for (Index first = 0; first + 1 < count; ++first) {
      ASSERT_EQ(all.pair_at(place), std::pair(first, first + 1));
      place += count - 1 - first;
      ASSERT_EQ(all.pair_at(place - 1), std::pair(first, count - 1));
    }
    EXPECT_EQ(all.size(), place);
  }
}

TEST(SplitsTest, EverySubsetIsEquallyLikely) {
  const Splits splits(2, 4, 11);
  std::map<Weights, int> counts;
  for (Index split = 1; split <= 15'000; ++split) {
    Weights weights(6);
    splits.fill(split, weights);
    ++counts[weights];
  }
  ASSERT_EQ(counts.size(), 15);
  for (const auto& [weights, count] : counts) {
    EXPECT_EQ(std::count(weights.begin(), weights.end(), splits.first_weight()), 2);
    EXPECT_NEAR(count, 1000, 125);  // 4 standard deviations
  }
}

TEST(SplitsTest, WeightsCancelAsFarAsBytesAllow) {
  const auto weights = [](Index first, Index second) {
    const Splits splits(first, second, 0);
    return std::pair<int, int>{splits.first_weight(), splits.second_weight()};
  };
  EXPECT_EQ(weights(50'000, 50'000), std::pair(1, -1));
  EXPECT_EQ(weights(300, 700), std::pair(7, -3));
  EXPECT_EQ(weights(1, 127), std::pair(127, -1));
  EXPECT_EQ(weights(5, 1'000'000), std::pair(1, 0));
  EXPECT_EQ(weights(1'000'000, 5), std::pair(0, -1));
}

// Users publish p-values with their seeds, so the splits must never change.
TEST(SplitsTest, AreTheSameOnEveryPlatform) {
  Weights weights(12);
  Splits(6, 6, 42).fill(1, weights);
  EXPECT_EQ(weights, (Weights{1, 1, 1, -1, -1, -1, -1, -1, -1, 1, 1, 1}));
}

TEST(QValuesTest, AreHolmAndSidaksOnRequest) {
  const std::vector<double> q =
      analysis::q_values(std::vector{0.5, 0.1, 1.0, 0.11}, Correction::holm_sidak);
  const std::vector<double> right{0.75, 0.3439, 1, 0.3439};
  for (std::size_t i = 0; i < right.size(); ++i) EXPECT_NEAR(q.at(i), right[i], 1e-15);
}

TEST(QValuesTest, AreBenjaminiAndHochbergs) {
  const std::vector<double> q = analysis::q_values(std::vector{0.04, 0.01, 0.9, 0.03, 0.03});
  const std::vector<double> right{0.05, 0.05, 0.9, 0.05, 0.05};
  for (std::size_t i = 0; i < right.size(); ++i) EXPECT_DOUBLE_EQ(q.at(i), right[i]);
}

}  // namespace
}  // namespace pairsum::test
