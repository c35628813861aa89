// Silhouettes and medoids of problems that are large enough for bounds, against all pairs.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "analysis/fixture.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::test {
namespace {

constexpr Index kRows = 4100;
constexpr Index kDim = 10;
constexpr Index kClusters = 16;

struct Clustered {
  Table points;
  Codes labels;
};

/// Copies of one kind of cloud, moved apart by `apart` times the uniform points' side. The first
/// cluster is large enough for symmetry, and the last is one point.
Clustered clusters_of(Data kind, double apart) {
  Clustered made{make_points(kind, kRows, kDim), random_labels(kRows, kClusters + 2)};
  const Table centres = make_alpha(kClusters, kDim);
  for (Index row = 0; row < kRows; ++row) {
    Index& label = made.labels[row];
    if (label >= kClusters - 1) label = row == kClusters - 1 ? label : 0;
    for (Index f = 0; f < kDim; ++f) made.points(row, f) += apart * centres(label, f);
  }
  return made;
}

class ByMomentsTest : public AnalysisTest {
 protected:
  static Silhouette run(const Clustered& problem, const Options& options = {}) {
    return silhouette(context(), given(problem.points), given(problem.labels), options);
  }

  /// Each point's sum over each cluster, from a plain product in float64.
  static Table all_sums(Clustered problem, const Options& options) {
    Table marks{kRows, kClusters, std::vector<double>(kRows * kClusters)};
    for (Index row = 0; row < kRows; ++row) marks(row, problem.labels[row]) = 1;
    if (options.precision == Precision::f32) {
      for (double& value : problem.points.values) value = static_cast<float>(value);
    }
    Table sums = marks;
    engine::Job job(context(), {.metric = options.metric}, "", {});
    engine::Engine(job, {.points = problem.points.view()})
        .apply(job, marks.view(), {.data = sums.values.data()});
    return sums;
  }

  /// Returns the share of the pairs that the silhouette computed.
  static double expect_exact(const Clustered& problem, const Options& options) {
    const Table sums = all_sums(problem, options);
    const Silhouette result = run(problem, options);
    const Medoids medoids =
        medoid(context(), given(problem.points), given(problem.labels), options);
    const double error = 2 * tolerance(result.report.precision);
    Index wrong_scores = 0;
    Index better_medoids = 0;
    for (Index row = 0; row < kRows; ++row) {
      const Index own = problem.labels[row];
      const auto size = [&](Index label) {
        return static_cast<double>(result.groups.sizes[label]);
      };
      double b = INFINITY;
      for (Index label = 0; label < kClusters; ++label) {
        if (label != own) b = std::min(b, sums(row, label) / size(label));
      }
      const double a = size(own) > 1 ? sums(row, own) / (size(own) - 1) : b;
      const double scale = options.metric == Metric::cosine ? 1 : std::max(a, b);
      if (!(std::abs(result.samples[row] * std::max(a, b) - (b - a)) <= error * scale)) {
        ++wrong_scores;
      }
      if (sums(row, own) < sums(medoids.indices[own], own) * (1 - error)) ++better_medoids;
    }
    EXPECT_EQ(wrong_scores, 0);
    EXPECT_EQ(better_medoids, 0);
    for (Index label = 0; label < kClusters && options.metric != Metric::cosine; ++label) {
      const double right = sums(medoids.indices[label], label);
      EXPECT_NEAR(medoids.sums[label], right, error * right);
    }
    return static_cast<double>(result.report.pairs_computed) / (kRows * kRows);
  }
};

TEST_F(ByMomentsTest, BoundsChangeNoResult) {
  const std::pair<Data, double> cases[] = {
      {Data::uniform, 0.5}, {Data::uniform, 1e4},     {Data::offset, 1}, {Data::duplicated, 1},
      {Data::binary, 1},    {Data::heavy_tailed, 50}, {Data::nested, 1}, {Data::identical, 1}};
  for (const auto& [kind, apart] : cases) {
    for (const Precision precision : {Precision::f64, Precision::f32}) {
      SCOPED_TRACE(testing::Message() << data_name(kind) << ' ' << tolerance(precision));
      EXPECT_LT(expect_exact(clusters_of(kind, apart), {.precision = precision}), 0.6);
    }
  }
}

TEST_F(ByMomentsTest, KeepsClustersThatTie) {
  // Clusters lie at equal steps on a line, and each is two points with many copies.
  Clustered problem{{kRows, 1}, Codes(kRows)};
  for (Index row = 0; row < kRows; ++row) {
    problem.labels[row] = row % kClusters;
    problem.points.values.push_back(static_cast<double>(row % kClusters + row / kClusters % 2));
  }
  EXPECT_LT(expect_exact(problem, {}), 0.6);
}

TEST_F(ByMomentsTest, AFillValueSpoilsNoOtherCluster) {
  for (const auto& [fill, precision] : {std::pair(1e20, Precision::f32), {1e150, Precision::f64}}) {
    Clustered problem = clusters_of(Data::uniform, 1);
    problem.points(kClusters - 1, 0) = fill;
    expect_exact(problem, {.precision = precision});
  }
}

TEST_F(ByMomentsTest, RandomLabelsTakeAllPairs) {
  EXPECT_GE(
      expect_exact({make_points(Data::uniform, kRows, kDim), random_labels(kRows, kClusters)}, {}),
      1);
}

TEST_F(ByMomentsTest, SquaredDistancesTakeNoPairs) {
  for (const Metric metric : {Metric::sqeuclidean, Metric::cosine}) {
    for (const Precision precision : {Precision::f64, Precision::f32}) {
      Clustered problem = clusters_of(Data::heavy_tailed, 3);
      for (double& value : problem.points.values) value += metric == Metric::cosine ? 0 : 1e6;
      EXPECT_LT(expect_exact(problem, {.metric = metric, .precision = precision}), 0.01);
    }
  }
}

TEST_F(ByMomentsTest, TheMedoidOfAllPointsTakesFewPairs) {
  const Clustered problem{make_points(Data::uniform, kRows, kDim), Codes(kRows)};
  const Table sums = all_sums(problem, {});
  const Medoids result = medoid(context(), given(problem.points));
  for (Index row = 0; row < kRows; ++row) ASSERT_GE(sums(row, 0), sums(result.indices[0], 0));
  EXPECT_LT(result.report.pairs_computed, kRows * kRows / 20);
}

// Grey patches of photographs lie near a line, about which one set of moments says little.
TEST_F(ByMomentsTest, TheMedoidOfPointsNearALineTakesFewPairs) {
  constexpr Index kPoints = 12'000;
  const Table along = make_points(Data::uniform, kPoints, 1);
  Table points = make_alpha(kPoints, 4);
  for (Index row = 0; row < kPoints; ++row) {
    const double grey = along(row, 0) + (row % 2 == 0 ? 0 : 1.1);
    for (Index f = 0; f < 4; ++f) points(row, f) = grey + points(row, f) / 100;
  }
  std::vector<double> sums(kPoints);
  Operator(context(), given(points)).apply({}, output_to(sums));
  std::vector<double> bits;
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    const Medoids result = medoid(context(), given(points), {}, {.distribution = distribution});
    EXPECT_EQ(result.indices[0], std::ranges::min_element(sums) - sums.begin());
    EXPECT_LT(result.report.pairs_computed, kPoints * kPoints / 4);
    EXPECT_EQ(result.sums, bits.empty() ? bits = result.sums : bits);
  }
}

TEST_F(ByMomentsTest, TheMedoidOfManyEqualPointsTakesFewPairs) {
  Clustered problem{make_points(Data::uniform, kRows, kDim), Codes(kRows)};
  for (Index row = 7; row < kRows; row += 2) {
    for (Index f = 0; f < kDim; ++f) problem.points(row, f) = 0.4;
  }
  const double sum = all_sums(problem, {})(7, 0);
  const Medoids alone = medoid(Context(context_options()), problem.points.view());
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    const Medoids result =
        medoid(context(), given(problem.points), {}, {.distribution = distribution});
    EXPECT_EQ(result.indices[0], 7);
    EXPECT_NEAR(result.sums[0], sum, 2 * tolerance(Precision::f64) * sum);
    EXPECT_EQ(result.sums, alone.sums);
    EXPECT_LT(result.report.pairs_computed, kRows * kRows / 20);
  }
}

TEST_F(ByMomentsTest, BitsSurviveRanksShardsAndStops) {
  std::string path = std::filesystem::temp_directory_path() / std::to_string(::getpid());
  comm::broadcast(*engine::Runtime::of(context())->ranks, path, "naming the checkpoint");
  for (const auto& [metric, apart] :
       {std::pair(Metric::euclidean, 0.5), {Metric::euclidean, 100}, {Metric::cosine, 1}}) {
    const Clustered problem = clusters_of(Data::uniform, apart);
    Options options{.metric = metric, .precision = Precision::f32};
    const std::vector<double> alone =
        silhouette(Context(context_options()), problem.points.view(), problem.labels, options)
            .samples;
    EXPECT_EQ(run(problem, options).samples, alone);
    options.distribution = Distribution::sharded;
    EXPECT_EQ(run(problem, options).samples, alone);

    int polls = 0;
    options.checkpoint = path;
    options.checkpoint_every_seconds = 0;
    options.should_stop = [&] { return ++polls == 2; };
    EXPECT_THROW(run(problem, options), Stopped);
    options.distribution = Distribution::replicated;
    const Silhouette resumed = run(problem, options);
    EXPECT_TRUE(resumed.report.resumed);
    EXPECT_EQ(resumed.samples, alone);
    if (world_rank() == 0) std::filesystem::remove(path);
  }
}

}  // namespace
}  // namespace pairsum::test
