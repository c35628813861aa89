// No sum has a floor.
#include <cmath>
#include <numeric>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "engine/group_sums.hpp"
#include "engine/harness.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::test {
namespace {

TEST(SecondPass, GivesTheTailsOfAKernel) {
  Options options{Metric::gaussian, 1, Precision::f32};
  EXPECT_NEAR(multiply(world(), {{2, 1, {0, 1}}, {2, 1, {0, 1}}, {1, 1, {12}}}, options).y[0],
              5.311092e-27, 1e-33);
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    options.precision = precision;
    EXPECT_NEAR(multiply(world(), {{1, 1, {0}}, {}, {1, 1, {30}}}, options).y[0], 3.693883e-196,
                1e-202);
  }
  const Table pair{2, 1, {0, 20}};
  std::array<double, 2> gradient{};
  Operator(world(), pair.view(), options).apply_with_gradient({}, {}, {gradient.data()});
  EXPECT_NEAR(gradient[0], 2.767793e-86, 1e-92);
  EXPECT_EQ(gradient[1], -gradient[0]);
  const Table far{2, 1, {0, 9}};
  const Table origin{1, 1, {0}};
  double log = 0;
  Operator(world(), origin.view(), far.view(), options).apply_log({}, {&log});
  EXPECT_NEAR(log, 2.576757e-18, 1e-24);
}

/// Columns that are signed, one-hot, spread over 30 and over 500 orders of magnitude, and the mark
/// of one side of the points.
Table hard_weights(const Table& points, std::uint64_t seed) {
  Table alpha = make_alpha(points.rows, 5, seed);
  for (Index j = 0; j < points.rows; ++j) {
    alpha(j, 1) = j == points.rows / 3 ? 1 : 0;
    alpha(j, 2) = alpha(j, 0) * std::pow(10, 15 * alpha(j, 2));
    alpha(j, 3) = std::pow(10, 250 * alpha(j, 3));
    alpha(j, 4) = points(j, 0) < points(0, 0) ? 1 : 0;
  }
  return alpha;
}

/// Holds every element of y to its bound, and returns the least size of an exact one but 0.
long double expect_every_row(const Result& result, const Inputs& inputs, const Options& options) {
  std::vector<Index> rows(result.y.size() / inputs.alpha.columns);
  std::iota(rows.begin(), rows.end(), 0);
  ReferenceProblem problem{.points = inputs.points.view(),
                           .metric = options.metric,
                           .bandwidth = options.bandwidth.value_or(1),
                           .precision = options.precision,
                           .bandwidths = options.bandwidths};
  if (inputs.targets.rows > 0) problem.targets = inputs.targets.view();
  const std::vector<Exact> exact = reference_sums(problem, inputs.alpha.view(), rows);
  long double least = INFINITY;
  for (std::size_t i = 0; i < exact.size() && !testing::Test::HasFailure(); ++i) {
    EXPECT_LE(exact[i].error_of(result.y[i]), tolerance(options.precision))
        << "element " << i << ": " << result.y[i] << " for " << exact[i].value;
    if (result.y[i] != 0) least = std::min(least, std::abs(exact[i].value));
  }
  return least;
}

TEST(SecondPass, KeepsTheBoundInTailsForAnyWeightsAndAnyLayout) {
  std::uint64_t seed = 0;
  long double least = INFINITY;
  for (const Metric metric :
       {Metric::gaussian, Metric::laplacian, Metric::matern32, Metric::matern52}) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      for (const Index dim : {2, 24}) {
        const std::uint64_t draw = scramble(++seed);
        const Data data = std::array{Data::uniform, Data::duplicated, Data::clustered}.at(draw % 3);
        Inputs inputs{make_points(data, 1100, dim, seed)};
        if (draw / 3 % 3 != 0) inputs.targets = make_points(Data::uniform, 300, dim, seed + 99);
        inputs.alpha = hard_weights(inputs.points, seed);
        const double extent = std::sqrt(static_cast<double>(dim) / 6);
        Options options{metric, extent / (metric == Metric::gaussian ? 35 : 500), precision};
        if (draw / 9 % 2 == 0) options.kernel = dim == 2 ? "direct" : gram_kernel();
        SCOPED_TRACE(testing::Message() << metric_name(metric) << " seed " << seed);
        const Result result = multiply(world(), inputs, options);
        if (world_size() == 1) {
          least = std::min(least, expect_every_row(result, inputs, options));
          continue;
        }
        if (world_rank() == 0) expect_same_bits(result, multiply(alone(), inputs, options));
        options.distribution = Distribution::sharded;
        expect_same_bits(result, multiply(world(), inputs, options));
      }
    }
  }
  EXPECT_TRUE(world_size() > 1 || least < 1e-300);
}

TEST(SecondPass, SkipsWhatCannotMatterInALargeProblem) {
  constexpr Index kCount = 40'000;
  Inputs inputs{
      make_points(Data::uniform, kCount, 2), {}, make_points(Data::uniform, kCount, 2, 7)};
  for (double& value : inputs.targets.values) value = 1.4 * value - 0.2;
  const Options options{Metric::gaussian, 0.004, Precision::f32};
  const Result result = multiply(world(), inputs, options);
  expect_accurate(result, inputs, options);
  EXPECT_LT(result.report.pairs_computed, kCount * kCount / 2);
}

TEST(Bandwidths, ForEachFeatureAddNothingToTheTolerance) {
  std::uint64_t seed = 0;
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    for (const Index dim : {2, 6, 20, 150}) {
      for (const std::string& kernel :
           {std::string("auto"), std::string("direct"), gram_kernel()}) {
        // Pairs of near points, on a map that is thousands of bandwidths across.
        Inputs inputs{make_points(Data::uniform, 400, dim, ++seed), make_alpha(400, 1)};
        Options options{.metric = seed % 2 == 0 ? Metric::gaussian : Metric::matern32,
                        .precision = precision,
                        .kernel = kernel};
        const Table noise = make_alpha(400, dim, seed);
        for (Index f = 0; f < dim; ++f) {
          options.bandwidths.push_back(1e-4 * (1 + 0.37 * static_cast<double>(f % 11)));
          for (Index j = 0; j < 400; ++j) {
            inputs.points(j, f) =
                inputs.points(j % 7, f) + 4e-4 * noise(j, f) / std::sqrt(static_cast<double>(dim));
          }
        }
        SCOPED_TRACE(testing::Message() << dim << " features, " << kernel);
        const Result result = multiply(world(), inputs, options);
        if (world_rank() == 0) expect_every_row(result, inputs, options);
      }
    }
  }
}

TEST(SecondPass, AFarPointWithoutWeightSpoilsNothing) {
  for (const auto& [precision, far] :
       {std::pair{Precision::f32, 1e20}, {Precision::f64, 1e30}, {Precision::f64, 1e300}}) {
    for (const double sign : {1, -1}) {
      const Inputs inputs{{4, 1, {0, 1.1, 2.3, far}}, {4, 1, {1, sign, 1, 0}}};
      const Result result = multiply(world(), inputs, {.precision = precision});
      const std::vector<double> expected{2.3 + 1.1 * sign, 2.3, 2.3 + 1.2 * sign};
      for (int i = 0; i < 3; ++i) EXPECT_NEAR(result.y[i], expected[i], 3.5 * tolerance(precision));
      EXPECT_EQ(result.report.accumulator_floor, 0);
    }
  }
}

TEST(SecondPass, KeepThePromiseUnderAnyLayout) {
  int seed = 0;
  for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean, Metric::manhattan}) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      // The last loses digits when it is scaled.
      for (const double size : {1.0, precision == Precision::f32 ? 1e-25 : 1e-140}) {
        const Index dim = std::array{2, 20, 150}.at(++seed % 3);
        Inputs inputs{make_points(Data::duplicated, 700, dim, seed), make_alpha(700, 3, seed)};
        if (seed % 4 == 0) inputs.targets = make_points(Data::duplicated, 300, dim, seed);
        for (Table* table : {&inputs.points, &inputs.targets}) {
          for (double& value : table->values) value *= size;
        }
        const double far = precision == Precision::f32     ? 9.96921e36
                           : metric == Metric::sqeuclidean ? 1e150
                                                           : 1e300;
        inputs.points(350, 0) = far;
        inputs.alpha(350, 0) = 0;
        inputs.alpha(350, 1) = size / far;
        SCOPED_TRACE(testing::Message() << metric_name(metric) << " seed " << seed);
        Options options{.metric = metric, .precision = precision};
        const Result result = multiply(world(), inputs, options);
        expect_accurate(result, inputs, options);
        if (world_size() == 1) continue;
        if (world_rank() == 0) expect_same_bits(result, multiply(alone(), inputs, options));
        options.distribution = Distribution::sharded;
        expect_same_bits(result, multiply(world(), inputs, options));
      }
    }
  }
}

TEST(SecondPass, ATinyWeightCountsWhereTheLargeOnesMeetZeros) {
  const Result result = multiply(world(), {{3, 1, {5, 5, 7}}, {3, 1, {1e200, -1e200, 1e-100}}},
                                 {.precision = Precision::f32});
  EXPECT_NEAR(result.y[0], 2e-100, 1e-105);
}

TEST(SecondPass, YMayTakeThePlaceOfAlpha) {
  const Table points{4, 1, {0, 1, 3, 1e30}};
  std::vector<double> both{1, 10, 100, 0};
  Operator(world(), points.view()).apply(matrix_view(both.data(), 4), {both.data()});
  EXPECT_EQ(std::vector(both.begin(), both.end() - 1), (std::vector<double>{310, 201, 23}));
}

TEST(SecondPass, SumsThatCancelByChanceAreNotComputedAgain) {
  // By symmetry, the sum of the middle point is 0.
  Inputs inputs{{1001, 1, {}}, {1001, 1, {}}};
  for (int i = -500; i <= 500; ++i) {
    inputs.points.values.push_back(i);
    inputs.alpha.values.push_back(i);
  }
  EXPECT_LT(multiply(world(), inputs, {.precision = Precision::f32}).report.pairs_computed,
            1001 * 1002 / 2 + 1001);
}

TEST(SecondPass, TheSameColumnsAreDoubtfulOnAnyRanks) {
  // Two opposite weights, and targets that are as far from one as from the other.
  Inputs inputs{make_points(Data::uniform, 3072, 32),
                {3072, 1, std::vector<double>(3072)},
                make_points(Data::uniform, 25, 32, 9)};
  inputs.alpha(1152, 0) = 1;
  inputs.alpha(1344, 0) = -1;
  for (Index f = 0; f < 32; ++f) {
    inputs.points(1344, f) = inputs.points(1152, f ^ 1);
    for (Index row = 0; row < 25; ++row) inputs.targets(row, f) = inputs.targets(row, f & ~1);
  }
  const Result result = multiply(world(), inputs, {.precision = Precision::f32});
  expect_same_bits(result, multiply(alone(), inputs, {.precision = Precision::f32}));
}

TEST(SecondPass, ALabelOfEqualPointsIsNotSummedAgain) {
  Table points = make_points(Data::uniform, 1000, 3);
  std::vector<std::int32_t> labels(1000, 1);
  std::fill_n(points.values.begin(), 3 * 600, 0);
  std::fill_n(labels.begin(), 600, 0);
  engine::Job job(world(), {}, "equal", {});
  engine::Engine driver(job, {.points = points.view(), .groups = from_first_rank(world(), labels)});
  const auto sums = GroupSums(job, driver).distances().own_sum;
  EXPECT_EQ(std::count(sums.begin(), sums.end(), 0), 600);
  EXPECT_EQ(job.finish().pairs_computed, 1000 * 1000 + 600);
}

TEST(SecondPass, QuadraticFormsHaveNoFloor) {
  const Table points{4, 1, {0, 1, 3, 1e30}};
  engine::Job job(world(), {}, "forms", {});
  const auto weights = [](Range /*columns*/, Range /*rows*/, std::span<std::int8_t> out) {
    std::ranges::copy(std::array<std::int8_t, 4>{1, -2, 3, 0}, out.begin());
  };
  EXPECT_EQ(engine::Engine(job, {.points = points.view()}).quadratic_forms(job, 1, weights),
            std::vector<double>{-10});
}

}  // namespace
}  // namespace pairsum::test
