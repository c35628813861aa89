// The reference's digits and range, and the arithmetic that gives them.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "core/double_double.hpp"
#include "core/metric.hpp"
#include "core/reference.hpp"
#include "support/hard_data.hpp"

namespace pairsum::test {
namespace {

TEST(DoubleDouble, KeepsWhatDoubleLoses) {
  EXPECT_EQ(double(DoubleDouble(1) + 0x1p-70 - 1), 0x1p-70);
  const DoubleDouble near_one = 1 + 0x1p-35;
  EXPECT_EQ(double(near_one * near_one - (1 + 0x1p-34)), 0x1p-70);
  EXPECT_EQ(double(square(near_one) - (1 + 0x1p-34)), 0x1p-70);
  EXPECT_EQ(double(abs(0x1p-70 - DoubleDouble(1)) - 1), -0x1p-70);
  EXPECT_NEAR(double(DoubleDouble(1) / 3 * 3 - 1), 0, 0x1p-74);
  EXPECT_NEAR(double(square(sqrt(DoubleDouble(2))) - 2), 0, 0x1p-73);
}

TEST(DoubleDouble, ExponentialEqualsLongDoubles) {
  for (int step = 0; step < 5000; ++step) {
    const double a = step * step * 2.3e-5;
    const long double exact = std::exp(-static_cast<long double>(a));
    ASSERT_LE(std::abs(static_cast<long double>(exp_negative(a)) / exact - 1),
              0x1p-62 + a * 0x1p-70)
        << a;
  }
  EXPECT_EQ(double(exp_negative(1e300)), 0);
  EXPECT_TRUE(std::isnan(double(exp_negative(NAN))));
}

// Powers of two scale every sum exactly. Far from 1 they compare double-double with long double.
TEST(ReferenceRange, SumsScaleWithThePointsAndTheWeights) {
  const std::array<Index, 3> rows{0, 7, 19};
  const auto sums = [&](Metric metric, int exponent, int weight_exponent) {
    Table points = make_points(Data::uniform, 20, 7);
    Table alpha = make_points(Data::uniform, 20, 2, 5);
    for (double& value : points.values) value = std::ldexp(value, exponent);
    for (double& value : alpha.values) value = std::ldexp(value - 0.5, weight_exponent);
    return reference_sums(
        {.points = points.view(), .metric = metric, .bandwidth = std::ldexp(0.7, exponent)},
        alpha.view(), rows);
  };
  for (const auto& [metric, degree] : {std::pair{Metric::euclidean, 1},
                                       {Metric::sqeuclidean, 2},
                                       {Metric::manhattan, 1},
                                       {Metric::cosine, 0},
                                       {Metric::gaussian, 0},
                                       {Metric::laplacian, 0},
                                       {Metric::matern32, 0},
                                       {Metric::matern52, 0}}) {
    const std::vector<Exact> plain = sums(metric, 0, 0);
    for (const int exponent : {-1000, -530, -390, -150, 0, 300, 512, 1000}) {
      for (const int weight_exponent : {-1000, 0, 1000}) {
        SCOPED_TRACE(testing::Message()
                     << metric_name(metric) << ' ' << exponent << ' ' << weight_exponent);
        const std::vector<Exact> scaled = sums(metric, exponent, weight_exponent);
        const long double back = std::ldexp(1.0L, -degree * exponent - weight_exponent);
        for (std::size_t i = 0; i < plain.size(); ++i) {
          ASSERT_LE(std::abs(scaled[i].value * back - plain[i].value), 1e-18 * plain[i].scale);
          ASSERT_LE(std::abs(scaled[i].scale * back / plain[i].scale - 1), 1e-14);
        }
      }
    }
  }
}

TEST(ReferenceRange, KeepsKernelsThatDoubleCannotHold) {
  const Table points{1, 1, {0}};
  const Table targets{2, 1, {100, 1}};
  const ReferenceProblem problem{
      .points = points.view(), .targets = targets.view(), .metric = Metric::gaussian};
  for (const auto& found :
       {reference_matrix(problem), reference_sums(problem, {}, std::array<Index, 2>{0, 1})}) {
    EXPECT_NEAR(std::log(found[0].value), -5000, 1e-12);
    EXPECT_NEAR(std::log(found[1].value), -0.5, 1e-15);
  }
}

TEST(ReferenceRange, KeepsTermsBelowTheLastBitOfASum) {
  Table points{4098, 1, std::vector<double>(4098, 0x1p-72)};
  points.values[0] = 0;
  points.values[1] = 1;
  EXPECT_EQ(reference_sums({.points = points.view()}, {}, std::array<Index, 1>{0})[0].value,
            1 + 0x1p-60L);
}

}  // namespace
}  // namespace pairsum::test
