// The far field, forced on problems that are too small to choose it, against the reference.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "core/scalar_math.hpp"
#include "engine/far_field/interpolation.hpp"
#include "engine/harness.hpp"
#include "pairsum/neighbours.hpp"
#include "pairsum/operator.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

constexpr std::array kSmoothMetrics{Metric::euclidean, Metric::gaussian, Metric::laplacian,
                                    Metric::matern32, Metric::matern52};

Options forced(Metric metric, double bandwidth, Precision precision) {
  Options options{.metric = metric, .precision = precision, .kernel = "far-field"};
  if (is_kernel(metric)) options.bandwidth = bandwidth;
  return options;
}

/// Checks every entry of some columns of D, among them those of the outermost points, which lie in
/// the corners of their boxes. Returns the share of the pairs that was computed.
double expect_accurate_entries(Inputs inputs, const Options& options) {
  const Table& points = inputs.points;
  std::vector<Index> rows(points.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const auto [first, last] =
      std::ranges::minmax(rows, {}, [&](Index row) { return points(row, 0); });
  const std::array chosen{first, last, points.rows / 3};
  const Index columns = chosen.size();
  inputs.alpha = {points.rows, columns, std::vector<double>(points.rows * columns)};
  for (Index c = 0; c < columns; ++c) inputs.alpha(chosen.at(c), c) = 1;
  const Result result = multiply(world(), inputs, options);
  EXPECT_EQ(result.report.kernel, "far-field");

  ReferenceProblem problem{.points = points.view(),
                           .metric = options.metric,
                           .bandwidth = result.report.bandwidth.value_or(1),
                           .precision = options.precision,
                           .bandwidths = options.bandwidths};
  if (inputs.targets.rows > 0) problem.targets = inputs.targets.view();
  rows.resize(result.y.size() / columns);
  std::iota(rows.begin(), rows.end(), 0);
  for (Index c = 0; c < columns && world_rank() == 0; ++c) {
    problem.sources = std::span(chosen).subspan(c, 1);
    const std::vector<Exact> exact = reference_sums(problem, {}, rows);
    double worst = 0;
    for (const Index row : rows)
      worst = std::max(worst, exact[row].error_of(result.y[row * columns + c]));
    EXPECT_LE(worst, tolerance(options.precision)) << "column " << c;
  }
  return static_cast<double>(result.report.pairs_computed) /
         static_cast<double>(std::ssize(rows) * points.rows);
}

Table shifted(Table table, double by) {
  for (double& value : table.values) value += by;
  return table;
}

/// The true error of interpolating along [-half, half], for a point at this offset from its middle.
double error_along_segment(const Formula<double>& formula, int degree, double half, double along,
                           double across) {
  const auto entry = [&](double t) {
    double values[] = {(t - along) * (t - along) + across * across};
    apply_formula<ScalarMath>(formula, values);
    return values[0];
  };
  const auto point = [&](int k) { return half * std::cos(std::numbers::pi * (k + 0.5) / degree); };
  double worst = 0;
  for (int extreme = 0; extreme <= degree; ++extreme) {
    const double t = half * std::cos(std::numbers::pi * extreme / degree);
    double interpolated = 0;
    for (int k = 0; k < degree; ++k) {
      double term = entry(point(k));
      for (int j = 0; j < degree; ++j) term *= j == k ? 1 : (t - point(j)) / (point(k) - point(j));
      interpolated += term;
    }
    worst = std::max(worst, std::abs(interpolated - entry(t)));
  }
  return worst;
}

// The second check shows that the first would notice a bound that is too hopeful. The bound gives
// away more where a Matérn kernel's terms cancel.
TEST(FarFieldBound, CoversTheTrueErrorAndIsNearlyReached) {
  std::mt19937_64 random(7);
  std::uniform_real_distribution<double> uniform;
  for (const Metric metric : kSmoothMetrics) {
    const Formula<double> formula = formula_of(metric, 1);
    double nearest = 0;
    for (const int degree : {6, 7, 8, 12, 13, 16, 19}) {
      const engine::Interpolation interpolation(formula, degree);
      for (int trial = 0; trial < 300; ++trial) {
        const double gap = std::exp2(9 * uniform(random) - 5);
        const double half = std::min(gap, 2.0) * std::exp2(3 - 6 * uniform(random));
        // The points at this gap lie beside the segment, or round its end.
        const double place = 2 * uniform(random);
        const double angle = std::max(place - 1, 0.0) * std::numbers::pi / 2;
        const double error = error_along_segment(
            formula, degree, half, half * std::min(place, 1.0) + gap * std::sin(angle),
            gap * std::cos(angle));
        const double bound = interpolation.error(std::array{half}, gap);
        const double rounding = 1e-14 * (formula.decays() ? 1 : gap + 2 * half);
        ASSERT_LE(error, bound + rounding)
            << metric_name(metric) << ' ' << degree << ' ' << gap << ' ' << half;
        if (error > 100 * rounding) nearest = std::max(nearest, error / bound);
      }
    }
    EXPECT_GT(nearest, formula.linear == 0 ? 0.4 : 0.05) << metric_name(metric);
  }
}

// Both ends of a pair are interpolated along both axes, and the errors meet.
TEST(FarFieldBound, CoversTheTrueErrorBetweenTwoBoxes) {
  constexpr int kDegree = 6;
  const auto point = [](int k) { return std::cos(std::numbers::pi * (k + 0.5) / kDegree); };
  std::mt19937_64 random(8);
  std::uniform_real_distribution<double> uniform;
  for (int trial = 0; trial < 1000; ++trial) {
    const Formula<double> formula = formula_of(kSmoothMetrics.at(trial % 5), 1);
    const double scale = std::exp2(3 - 6 * uniform(random));
    std::array<double, 4> halves{};
    std::array<std::array<double, kDegree>, 4> bases{};
    std::array<double, 4> places{};
    for (int axis = 0; axis < 4; ++axis) {
      halves.at(axis) = scale * (0.5 + uniform(random) / 2);
      places.at(axis) = std::cos(std::numbers::pi * static_cast<double>(random() % 7) / kDegree);
      for (int k = 0; k < kDegree; ++k) {
        double& value = bases.at(axis).at(k) = 1;
        for (int j = 0; j < kDegree; ++j)
          value *= j == k ? 1 : (places.at(axis) - point(j)) / (point(k) - point(j));
      }
    }
    const double gap = scale * std::exp2(3 * uniform(random));
    const double aside = scale * uniform(random);
    const auto entry = [&](const std::array<double, 4>& t) {
      const double x = gap + halves[0] * (1 + t[0]) + halves[1] * (1 + t[1]);
      const double y = aside + halves[2] * t[2] + halves[3] * t[3];
      double values[] = {x * x + y * y};
      apply_formula<ScalarMath>(formula, values);
      return values[0];
    };
    double interpolated = 0;
    for (int proxies = 0; proxies < kDegree * kDegree * kDegree * kDegree; ++proxies) {
      std::array<double, 4> t{};
      double weight = 1;
      for (int axis = 0, rest = proxies; axis < 4; ++axis, rest /= kDegree) {
        t.at(axis) = point(rest % kDegree);
        weight *= bases.at(axis).at(rest % kDegree);
      }
      interpolated += weight * entry(t);
    }
    ASSERT_LE(std::abs(interpolated - entry(places)),
              engine::Interpolation(formula, kDegree).error(halves, gap) + 1e-13 * (1 + gap))
        << trial;
  }
}

TEST(FarField, KeepsEachEntryAndEachSumOnHardData) {
  int turn = 0;
  for (const Data kind : kAllData) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      const Metric metric = kSmoothMetrics.at(turn % kSmoothMetrics.size());
      // So few points have no proxies at three features in float64.
      const Index dim = 1 + turn++ / 2 % (precision == Precision::f32 ? 3 : 2);
      SCOPED_TRACE(testing::Message()
                   << data_name(kind) << ' ' << metric_name(metric) << ' ' << dim);
      const Inputs inputs{make_points(kind, 3000 + 7 * turn, dim, turn),
                          make_alpha(3000 + 7 * turn, 2)};
      Options options = forced(metric, 1, precision);
      options.bandwidth.reset();
      expect_accurate_entries(inputs, options);
      expect_accurate(multiply(world(), inputs, options), inputs, options);
    }
  }
}

TEST(FarField, KeepsEachEntryAtAnyBandwidth) {
  const Index count = on_gpu() ? 120'000 : 13'000;
  int turn = 0;
  for (const Metric metric : kSmoothMetrics) {
    for (const double bandwidth : {1e-4, 0.1, 1e3}) {
      const Precision precision = turn % 2 == 0 ? Precision::f32 : Precision::f64;
      const Index dim = bandwidth < 0.01 ? 1 : 1 + turn / 2 % 2;
      ++turn;
      SCOPED_TRACE(testing::Message() << metric_name(metric) << ' ' << bandwidth << ' ' << dim);
      const double share = expect_accurate_entries({make_points(Data::offset, count, dim, turn)},
                                                   forced(metric, bandwidth, precision));
      if (bandwidth > 1) {
        EXPECT_LT(share, 0.8);
      }
    }
  }
}

// The targets have proxies only where a strip is longer than a grid of them.
TEST(FarField, InterpolatesBothSidesInThreeFeatures) {
  for (const auto& [precision, targets] :
       {std::pair(Precision::f32, 100'000), std::pair(Precision::f64, 330'000)}) {
    const Inputs inputs{.points = make_points(Data::uniform, 9000, 3),
                        .targets = shifted(make_points(Data::uniform, targets, 3, 5), 2)};
    EXPECT_LT(expect_accurate_entries(inputs, forced(Metric::euclidean, 1, precision)), 0.5);
  }
}

TEST(FarField, TakesABandwidthForEachFeatureAndLargeOffsets) {
  Table points = make_points(Data::uniform, 13'000, 2);
  for (Index row = 0; row < points.rows; ++row) points(row, 0) = 1.7e9 + 3000 * points(row, 0);
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    const Options options{.metric = Metric::matern52,
                          .precision = precision,
                          .kernel = "far-field",
                          .bandwidths = {4100, 0.7}};
    expect_accurate_entries({points}, options);
  }
}

TEST(FarField, GivesTheSameBitsInAnyLayout) {
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    const Index targets = precision == Precision::f32 ? 0 : 3000;
    const Inputs inputs{make_points(Data::heavy_tailed, 14'001, 2), make_alpha(14'001, 3),
                        make_points(Data::uniform, targets, 2)};
    Options options = forced(Metric::euclidean, 1, precision);
    const Result plain = multiply(alone(), inputs, options);
    expect_accurate(plain, inputs, options);
    expect_same_bits(plain, multiply(world(), inputs, options));
    options.distribution = Distribution::sharded;
    expect_same_bits(plain, multiply(world(), inputs, options));
  }
}

TEST(FarField, IsChosenOnlyWhereItPays) {
  const Index count = on_gpu() ? 400'000 : 50'000;
  const Inputs map{make_points(Data::uniform, count, 2), make_alpha(count, 1)};
  const Options options{.precision = Precision::f32};
  const Result result = multiply(world(), map, options);
  EXPECT_EQ(result.report.kernel, "far-field");
  EXPECT_LT(result.report.pairs_computed, count * count / 8);
  expect_accurate(result, map, options);

  const Inputs few_targets{map.points, map.alpha, make_points(Data::uniform, 500, 2)};
  EXPECT_EQ(multiply(world(), few_targets, options).report.kernel, "direct");
  const Options narrow{.metric = Metric::gaussian, .bandwidth = 1e-3};
  EXPECT_EQ(multiply(world(), map, narrow).report.kernel, "direct");
}

TEST(FarField, AnIterationGetsProductsThatAreRightInNorm) {
  const Table points = make_points(Data::uniform, on_gpu() ? 120'000 : 20'000, 2);
  const Table alpha = make_alpha(points.rows, 1);
  const auto product = [&](const std::string& kernel) {
    engine::Job job(world(), {.metric = Metric::matern32, .bandwidth = 0.1, .kernel = kernel}, "",
                    {});
    engine::Engine engine(job, {.points = points.view()});
    engine::Rows weights = engine.source_vectors(1);
    engine::Rows y = engine.source_vectors(1);
    weights.assign(alpha.view());
    engine.apply(job, weights, y);
    return y.fetch();
  };
  const std::vector<double> far = product("far-field");
  const std::vector<double> direct = product("direct");
  // Every row of D sums to more than this, and so its norm is larger too.
  const double least = 0.01 * static_cast<double>(points.rows);
  for (Index row = 0; row < points.rows; ++row) {
    ASSERT_NEAR(far[row], direct[row], tolerance(Precision::f64) * least) << row;
  }
}

TEST(FarField, RefusesWhatItCannotServe) {
  const Inputs inputs{make_points(Data::uniform, 5000, 2)};
  const Options options{.kernel = "far-field"};
  EXPECT_TRUE(refuses([&] { multiply(world(), {make_points(Data::uniform, 300, 4)}, options); },
                      {"up to 3 features"}));
  EXPECT_TRUE(
      refuses([&] { multiply(world(), inputs, forced(Metric::manhattan, 1, Precision::f64)); },
              {"but for great circles, euclidean"}));
  EXPECT_TRUE(refuses([&] { nearest(world(), inputs.points.view(), 1, {}, options); },
                      {"only products and solves"}));
  const Index least = least_limit([&](Index limit) {
    const Operator matrix(world(), inputs.points.view(),
                          {.memory_limit = limit, .kernel = "far-field"});
  });
  EXPECT_TRUE(
      refuses([&] { multiply(world(), inputs, {.memory_limit = least, .kernel = "far-field"}); },
              {"too little memory for the far field", "--kernel direct"}));
}

}  // namespace
}  // namespace pairsum::test
