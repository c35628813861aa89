#include <cmath>
#include <numeric>

#include "analysis/fixture.hpp"
#include "analysis/verify.hpp"

namespace pairsum::test {
namespace {

class MedoidTest : public AnalysisTest {
 protected:
  static Medoids run(const Table& points, const Codes& labels = {}, const Options& options = {}) {
    return medoid(context(), given(points), given(labels), options);
  }
};

TEST_F(MedoidTest, OfALineIsItsMedian) {
  const Medoids result = run(column({9, 0, 100, 4, 3}));
  EXPECT_EQ(result.indices, Codes{3});
  EXPECT_NEAR(result.sums.at(0), 106, 1e-10);
  EXPECT_EQ(result.groups.sizes, Codes{5});
  EXPECT_EQ(run(column({7})).indices, Codes{0});
}

TEST_F(MedoidTest, TiesGoToTheLowestRow) {
  EXPECT_EQ(run(column({0, 0.7, 0.1, 3})).indices, Codes{1});
  EXPECT_EQ(run(column({0, 0.1, 0.7, 3})).indices, Codes{1});
  EXPECT_EQ(run(column({8, 5, 1, 5, 5})).indices, Codes{1});
  EXPECT_EQ(run(column({3, 1, 2, 9, 4}), {7, -2, 7, 0, -2}).indices, (Codes{1, 3, 0}));

  // The corners of a cube all have the same distances, each in another order.
  Table cube{256, 8};
  for (int corner = 0; corner < 256; ++corner) {
    for (int bit = 0; bit < 8; ++bit) cube.values.push_back(0.1 * ((corner * 37 + 5) >> bit & 1));
  }
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    EXPECT_EQ(run(cube, {}, {.precision = precision}).indices, Codes{0});
  }
}

TEST_F(MedoidTest, TellsApartSumsThatFloat32CannotAndNeverGoesQuadratic) {
  // Near the median of a line, sums grow with the square of the offset. Two far points raise all
  // sums alike, until every other row is within float32's bound of the best.
  Table line{12'001, 1, std::vector<double>(12'001)};
  std::iota(line.values.rbegin(), line.values.rend(), 0);
  line.values.front() = 0x1p42;
  line.values.back() = -0x1p42;
  EXPECT_EQ(run(line, {}, {.precision = Precision::f32}).indices, Codes{6000});

  Table copies{20'000, 1, std::vector<double>(20'000, 2.5)};
  copies.values.front() = 1;
  EXPECT_EQ(run(copies).indices, Codes{1});
}

TEST_F(MedoidTest, MatchesTheReference) {
  const Table points = make_points(Data::duplicated, 333, 6);
  for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean, Metric::cosine,
                              Metric::manhattan, Metric::gaussian, Metric::matern32}) {
    for (const Index groups : {1, 7}) {
      SCOPED_TRACE(testing::Message() << metric_name(metric) << ' ' << groups);
      const Codes labels = random_labels(points.rows, groups);
      const Medoids result = run(points, labels, {.metric = metric});
      const Table d = distances(points, metric, result.report);
      Codes best(groups, -1);
      std::vector<long double> least(groups, INFINITY);
      for (Index i = 0; i < points.rows; ++i) {
        long double cost = 0;
        for (Index j = 0; j < points.rows; ++j) cost += labels[j] == labels[i] ? d(i, j) : 0;
        if (is_kernel(metric)) cost = -cost;
        if (cost >= least[labels[i]]) continue;
        least[labels[i]] = cost;
        best[labels[i]] = i;
      }
      EXPECT_EQ(result.indices, best);
    }
  }
}

TEST_F(MedoidTest, TakesPointsInDeviceMemory) {
  const Table points = column({0, 0.7, 0.1, 3});
  analysis::OwnedMatrix reversed = on_device(points);
  reversed.view.data = data_of<double>(reversed.memory) + 3;
  reversed.view.row_stride = -8;
  EXPECT_EQ(medoid(context(), reversed.view).indices, Codes{1});
}

TEST_F(MedoidTest, VerificationNoticesAWrongRow) {
  const Table points = column({9, 0, 100, 4, 3});
  Medoids result = run(points);
  const analysis::Method method{.report = result.report};
  EXPECT_TRUE(analysis::verify_medoids(points.view(), {}, result, method).passed());
  result.indices = {4};
  result.sums = {107};
  EXPECT_FALSE(analysis::verify_medoids(points.view(), {}, result, method).passed());
}

}  // namespace
}  // namespace pairsum::test
