// The reference against known answers, and the generators against their definitions.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

#include "core/accumulator.hpp"
#include "core/metric.hpp"
#include "core/reference.hpp"
#include "core/synthetic.hpp"
#include "support/hard_data.hpp"

namespace pairsum::test {
namespace {

Exact between(const Table& two, Metric metric, Precision precision = Precision::f64) {
  return reference_matrix(
      {.points = two.view(), .metric = metric, .bandwidth = 2.5, .precision = precision})[1];
}

TEST(Reference, KnowsEveryMetric) {
  const Table points{2, 2, {1, 0, 4, 4}};
  for (const auto& [metric, expected] : {std::pair{Metric::euclidean, 5.0},
                                         {Metric::sqeuclidean, 25.0},
                                         {Metric::manhattan, 7.0},
                                         {Metric::cosine, 0.2928932188134525},
                                         {Metric::gaussian, 0.1353352832366127},
                                         {Metric::laplacian, 0.1353352832366127},
                                         {Metric::matern32, 0.13973135019231467},
                                         {Metric::matern52, 0.13866021913850426}}) {
    const Exact entry = between(points, metric);
    const double scale = is_kernel(metric) ? expected * (1 - std::log(expected)) : expected;
    EXPECT_NEAR(entry.value, expected, 1e-15) << metric_name(metric);
    EXPECT_NEAR(entry.scale, metric == Metric::cosine ? 1 : scale, 1e-15) << metric_name(metric);
  }
}

TEST(Reference, PutsZeroVectorsAtCosineDistanceOneFromOthers) {
  EXPECT_EQ(between({2, 2, {0, 0, 3, 4}}, Metric::cosine).value, 1);
  EXPECT_EQ(between({2, 2, {0, 0, 0, 0}}, Metric::cosine).value, 0);
  EXPECT_EQ(between({2, 2, {0.1, 0.7, 0.1, 0.7}}, Metric::cosine).value, 0);
}

TEST(Reference, RoundsPointsAsFloatHoldsThem) {
  for (const double unit : {1.0, 0x1p100, 0x1p-100}) {
    const Table points{2, 1, {unit, unit * (1 + 0x1p-23 + 0x1p-30)}};
    EXPECT_EQ(between(points, Metric::euclidean, Precision::f32).value, unit * 0x1p-23);
    EXPECT_EQ(between(points, Metric::euclidean).value, unit * (0x1p-23 + 0x1p-30));
  }
  EXPECT_EQ(between({2, 1, {0, 0x1.2p-149}}, Metric::euclidean, Precision::f32).value, 0x1p-149);
}

TEST(Reference, SumsChosenRowsOverChosenSources) {
  const Table points{3, 1, {0, 1, 10}};
  const Table alpha{3, 2, {1, 2, -1, 0, 1, 3}};
  const std::array<Index, 2> rows{2, 0};
  const auto sums = reference_sums({.points = points.view(), .threads = 2}, alpha.view(), rows);
  ASSERT_EQ(sums.size(), 4U);
  EXPECT_EQ(sums[0].value, 1);
  EXPECT_EQ(sums[0].scale, 19);
  EXPECT_EQ(sums[3].value, 30);

  const Table targets{3, 1, {4, 5, 6}};
  const auto some = reference_sums(
      {.points = points.view(), .targets = targets.view(), .sources = rows}, {}, rows);
  EXPECT_EQ(some[0].value, 6 + 4);
  EXPECT_EQ(some[1].value, 4 + 6);
}

TEST(Reference, MeasuresErrorsAgainstTheScale) {
  EXPECT_EQ((Exact{1, 8}.error_of(3)), 0.25);
  EXPECT_EQ((Exact{1, 8}.error_of(3, 1)), 0.125);
  EXPECT_EQ(Exact{}.error_of(0), 0);
  EXPECT_TRUE(std::isinf(Exact{}.error_of(1e-300)));
  EXPECT_TRUE(std::isinf(Exact{1, 1}.error_of(NAN)));
}

TEST(Accumulator, AddsExactlyInAnyOrder) {
  std::array<double, 4> partials{-0x1p61, 0x1p-40, 0.75, 0x1p61};
  do {
    std::array<std::int64_t, 2> limbs{};
    const Sums sums{limbs.data(), 1};
    for (const double partial : partials) sums.add(0, 0, partial);
    EXPECT_EQ(sums.value<double>(0, 0), 0.75 + 0x1p-40);
  } while (std::next_permutation(partials.begin(), partials.end()));
}

std::vector<double> generated(Synthetic kind, Index rows, Index dim, int threads = 1) {
  std::vector<double> points(rows * dim);
  generate<double>(kind, 7, dim, points, threads);
  return points;
}

TEST(Synthetic, DependsOnNeitherThreadsNorTheNumberOfPoints) {
  for (const Synthetic kind : {Synthetic::uniform, Synthetic::clusters}) {
    std::vector<double> longer = generated(kind, 500, 3, 4);
    longer.resize(300 * 3);
    EXPECT_EQ(longer, generated(kind, 300, 3));
  }
}

// The seed that the mixing maps to 0 gives SplitMix64's published first word.
TEST(Synthetic, IsSplitMix) {
  EXPECT_EQ(random_word(-std::uint64_t{0x9e3779b97f4a7c15}, 0), 0xe220a8397b1dcdafU);
}

TEST(Synthetic, UniformFillsTheUnitInterval) {
  std::array<int, 10> tenths{};
  for (const double value : generated(Synthetic::uniform, 10'000, 10)) {
    ++tenths.at(static_cast<std::size_t>(std::floor(value * 10)));
  }
  for (const int count : tenths) EXPECT_NEAR(count, 10'000, 400);
}

TEST(Synthetic, ClustersAreTwentyTightOnesWithSomeCopies) {
  constexpr Index kPoints = 10'000;
  constexpr Index kDim = 50;
  const std::vector<double> points = generated(Synthetic::clusters, kPoints, kDim);
  const auto spread = [&](Index i, Index j) {
    double square = 0;
    for (Index k = 0; k < kDim; ++k)
      square += std::pow(points[i * kDim + k] - points[j * kDim + k], 2);
    return std::sqrt(square / kDim) / std::numbers::sqrt2;
  };
  std::vector<Index> founders;
  std::set<std::pair<double, double>> distinct;
  double within = 0;
  for (Index i = 0; i < kPoints; ++i) {
    const auto own = std::ranges::find_if(founders, [&](Index j) { return spread(i, j) < 0.1; });
    if (own == founders.end()) {
      founders.push_back(i);
    } else {
      within += spread(i, *own) / kPoints;
    }
    distinct.emplace(points[i * kDim], points[i * kDim + 1]);
  }
  ASSERT_EQ(founders.size(), 20U);
  EXPECT_LT(founders.back(), 300);
  EXPECT_NEAR(within, 0.01, 0.001);
  EXPECT_NEAR(spread(founders[0], founders[1]), 1, 0.4);
  EXPECT_NEAR(kPoints - distinct.size(), 100, 35);
}

}  // namespace
}  // namespace pairsum::test
