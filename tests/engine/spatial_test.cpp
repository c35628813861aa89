// The spatial order, the strips' own centres, and skipping.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "core/synthetic.hpp"
#include "engine/group_sums.hpp"
#include "engine/harness.hpp"
#include "engine/points/prepared_points.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

Table shuffled(const Table& points) {
  std::vector<Index> rows(points.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(rows, {}, [](Index row) { return random_word(7, row); });
  Table result{points.rows, points.columns};
  for (const Index row : rows) {
    for (Index f = 0; f < points.columns; ++f) result.values.push_back(points(row, f));
  }
  return result;
}

std::vector<Row> order_of(const Context& context, const engine::Problem& problem,
                          const Options& options) {
  engine::Job job(context, options, "order", {});
  const engine::Engine driver(job, problem);
  const engine::PointSet& set = driver.prepared().sources();
  return joined(*engine::Runtime::of(context), set, set.order);
}

/// The same job on one rank and on sharded points.
void expect_same_under_any_layout(const Result& result, const Inputs& inputs, Options options) {
  if (world_size() == 1) return;
  if (world_rank() == 0) expect_same_bits(result, multiply(alone(), inputs, options));
  options.distribution = Distribution::sharded;
  const Result sharded = multiply(world(), inputs, options);
  expect_same_bits(result, sharded);
  EXPECT_EQ(sharded.report.pairs_computed, result.report.pairs_computed);
}

TEST(Order, MakesPanelsOfACurveShort) {
  constexpr Index kCount = 8000;
  const Table points = shuffled(make_points(Data::curve, kCount, 30));
  const std::vector<Row> order =
      order_of(world(), {.points = points.view()}, {.kernel = gram_kernel()});
  // The last feature falls from 1 to -1 along the curve.
  double extents = 0;
  for (Index first = 0; first < kCount; first += kPanel) {
    const auto [low, high] =
        std::ranges::minmax(std::span(order).subspan(first, std::min(kPanel, kCount - first)), {},
                            [&](Row row) { return points(row, 29); });
    extents += points(high, 29) - points(low, 29);
  }
  EXPECT_LT(extents, 2.5);
}

TEST(Order, KeepsLabelsTogetherAndIsTheSameUnderAnyLayout) {
  const Table points = shuffled(make_points(Data::surface, 3001, 13));
  std::vector<std::int32_t> labels(points.rows);
  for (Index row = 0; row < points.rows; ++row) labels[row] = row % 9 < 5 ? 0 : row % 9 - 4;
  const engine::Problem problem{.points = points.view(),
                                .groups = from_first_rank(world(), labels)};
  const std::vector<Row> order = order_of(world(), problem, {.kernel = gram_kernel()});
  EXPECT_TRUE(std::ranges::is_sorted(order, {}, [&](Row row) { return labels[row]; }));
  EXPECT_FALSE(std::is_sorted(order.begin(), order.begin() + 1000));
  EXPECT_EQ(order, order_of(alone(), {.points = points.view(), .groups = labels},
                            {.kernel = gram_kernel()}));
  EXPECT_EQ(order, order_of(world(), problem,
                            {.distribution = Distribution::sharded, .kernel = gram_kernel()}));
}

TEST(Order, IsLeftAloneWhereItCannotPay) {
  const Table points = make_points(Data::uniform, 2000, 60);
  EXPECT_TRUE(std::ranges::is_sorted(
      order_of(world(), {.points = points.view()}, {.metric = Metric::gaussian})));
}

/// With the identity as alpha, y is D.
void expect_each_entry(const Table& points, const Options& options) {
  Inputs inputs{points, {points.rows, points.rows, std::vector<double>(points.rows * points.rows)}};
  for (Index i = 0; i < points.rows; ++i) inputs.alpha(i, i) = i % 2 == 0 ? 1 : -1;
  const Result result = multiply(world(), inputs, options);
  if (world_rank() != 0) return;
  const std::vector<Exact> exact =
      reference_matrix({.points = points.view(),
                        .metric = options.metric,
                        .bandwidth = result.report.bandwidth.value_or(1),
                        .precision = options.precision});
  for (Index i = 0; i < std::ssize(exact); ++i) {
    const double entry = result.y[i] * inputs.alpha(i % points.rows, i % points.rows);
    ASSERT_LE(exact[i].error_of(entry), tolerance(options.precision))
        << "row " << i / points.rows << ", column " << i % points.rows;
  }
}

TEST(StructuredData, EachDistanceIsAccurate) {
  std::uint64_t seed = 100 * world_size();
  for (const Data data :
       {Data::curve, Data::surface, Data::nested, Data::heavy_tailed, Data::far_outliers}) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      for (const Metric metric : {Metric::euclidean, Metric::gaussian}) {
        if (world_size() > 1 && metric != Metric::euclidean) continue;
        const Index dim = std::array{14, 33, 140}.at(++seed % 3);
        SCOPED_TRACE(testing::Message()
                     << data_name(data) << ' ' << metric_name(metric) << " d=" << dim);
        expect_each_entry(shuffled(make_points(data, 530, dim, seed)),
                          {.metric = metric, .precision = precision});
      }
    }
  }
}

TEST(StructuredData, IsTheSameUnderAnyLayout) {
  for (const Data data : {Data::curve, Data::nested}) {
    const Index count = data == Data::curve ? 12'400 : 2500;
    const Inputs inputs{shuffled(make_points(data, count, 13)), make_alpha(count, 1)};
    const Options options{.precision = data == Data::curve ? Precision::f32 : Precision::f64};
    const Result result = multiply(world(), inputs, options);
    EXPECT_EQ(result.report.pairs_computed, count * (count + 1) / 2);
    expect_accurate(result, inputs, options);
    expect_same_under_any_layout(result, inputs, options);
  }
}

TEST(Skipping, KeepsEachEntry) {
  for (const Metric metric :
       {Metric::gaussian, Metric::laplacian, Metric::matern32, Metric::matern52}) {
    const double bandwidth = metric == Metric::gaussian ? 0.02 : 0.004;
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      if (world_size() > 1 && metric != Metric::matern32) continue;
      expect_each_entry(make_points(Data::uniform, 900, 1 + static_cast<Index>(metric) % 2),
                        {metric, bandwidth, precision});
    }
  }
}

TEST(Skipping, ComputesFewPairsAndIsTheSameUnderAnyLayout) {
  struct Case {
    Data data;
    Index count;
    Index dim;
    Index targets;
    Index columns;
    Options options;
  };
  for (const Case& test :
       {Case{Data::uniform, 50'000, 3, 0, 1, {Metric::gaussian, 0.005, Precision::f32}},
        Case{Data::uniform, 13'000, 2, 0, 40, {Metric::matern32, 0.001, Precision::f64}},
        Case{Data::uniform, 4000, 2, 13'000, 2, {Metric::laplacian, 0.001, Precision::f64}},
        Case{Data::curve, 50'000, 20, 0, 1, {Metric::gaussian, 0.01, Precision::f32, false}}}) {
    SCOPED_TRACE(testing::Message() << metric_name(test.options.metric) << " d=" << test.dim);
    const Inputs inputs{shuffled(make_points(test.data, test.count, test.dim)),
                        make_alpha(test.count, test.columns),
                        make_points(test.data, test.targets, test.dim, 5)};
    const Result result = multiply(world(), inputs, test.options);
    const Index all = test.count * (test.targets > 0 ? test.targets : test.count) /
                      (result.report.symmetry ? 2 : 1);
    EXPECT_LT(result.report.pairs_computed, all / 3);
    expect_accurate(result, inputs, test.options);
    expect_same_under_any_layout(result, inputs, test.options);
  }
}

TEST(Skipping, ATargetFarFromAllPointsGetsZero) {
  Inputs inputs{make_points(Data::uniform, 700, 2), {}, make_points(Data::offset, 300, 2)};
  const Result result =
      multiply(world(), inputs, {.metric = Metric::gaussian, .bandwidth = 0.1, .kernel = "direct"});
  EXPECT_LE(result.report.pairs_computed, 700 * 300);
  EXPECT_EQ(result.y, std::vector<double>(300));
}

TEST(Skipping, ShardedRanksComputeAlikeUnderAnyLayout) {
  constexpr Index kCount = 12'000;
  for (const auto& [dim, symmetry, targets] :
       {std::tuple(4, true, 0), std::tuple(20, true, 0), std::tuple(4, false, 0),
        std::tuple(4, true, 7000), std::tuple(20, true, 15'000)}) {
    // A quarter of the points lie in a tight cluster, where nothing can be skipped.
    Inputs inputs{make_points(Data::curve, kCount, dim), make_alpha(kCount, 2)};
    for (Index i = 0; i < kCount / 4 * dim; ++i) inputs.points.values[i] /= 1000;
    if (targets > 0) inputs.targets = make_points(Data::curve, targets, dim);
    for (Index i = 0; i < Index{targets} / 4 * dim; ++i) inputs.targets.values[i] /= 1000;
    Options options{Metric::gaussian, 0.002, Precision::f32, symmetry};
    const Result result = multiply(world(), inputs, options);
    expect_accurate(result, inputs, options);
    expect_same_under_any_layout(result, inputs, options);

    options.distribution = Distribution::sharded;
    engine::Job job(world(), options, "shares", {});
    engine::Problem problem{.points = inputs.points.view()};
    if (targets > 0) problem.targets = inputs.targets.view();
    engine::Engine(job, problem).apply(job, {}, {});
    const Index own = job.state().pairs_computed;
    const Index all = job.finish().pairs_computed;
    EXPECT_LT(all, kCount * kCount / 3);
    EXPECT_LT(own * world_size(), all * 115 / 100);
  }
}

TEST(Skipping, SlicesCostTheSame) {
  // Half of the points lie in a tight cluster, where nothing can be skipped.
  Table points = make_points(Data::uniform, 13'000, 2);
  for (Index i = 0; i < points.rows; ++i) points.values[i] /= 1000;
  std::vector<Index> pairs;
  for (int slice = 0; slice < 4; ++slice) {
    engine::Job job(world(), {Metric::gaussian, 0.001, Precision::f32}, "slice", {});
    engine::Engine(job, {.points = points.view(), .slice = {{slice, 4}}}).apply(job, {}, {});
    pairs.push_back(job.finish().pairs_computed);
  }
  EXPECT_LT(std::ranges::max(pairs), std::ranges::min(pairs) * 11 / 10);
}

}  // namespace
}  // namespace pairsum::test
