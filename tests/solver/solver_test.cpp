#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <numeric>

#include "core/metric.hpp"
#include "core/reference.hpp"
#include "pairsum/operator.hpp"
#include "pairsum/solve.hpp"
#include "support/backend.hpp"
#include "support/hard_data.hpp"
#include "support/mpi_main.hpp"
#include "support/throws.hpp"

namespace pairsum::test {
namespace {

Table column(std::vector<double> values) { return {std::ssize(values), 1, std::move(values)}; }

Options kernel(Metric metric, std::optional<double> bandwidth = {}) {
  return {.metric = metric, .bandwidth = bandwidth};
}

std::vector<Exact> exact_product(const Table& targets, const Table& points, const MatrixView& alpha,
                                 Metric metric, const Report& report) {
  std::vector<Index> rows(targets.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return reference_sums({.points = points.view(),
                         .targets = targets.view(),
                         .metric = metric,
                         .bandwidth = report.bandwidth.value_or(1),
                         .precision = report.precision,
                         .bandwidths = report.bandwidths},
                        alpha, rows);
}

/// Each reported residual must be the one that the reference finds.
void expect_honest(const Table& points, const Table& values, double ridge, const Solution& found) {
  if (world_rank() != 0) return;
  const std::vector<Exact> sums =
      exact_product(points, points, matrix_view(found.alpha.data(), values.rows, values.columns),
                    found.metric, found.report);
  for (Index c = 0; c < values.columns; ++c) {
    long double residual = 0;
    long double norm = 0;
    long double scale = 0;
    for (Index at = c; at < std::ssize(sums); at += values.columns) {
      residual += std::pow(values.values[at] - sums[at].value - ridge * found.alpha[at], 2);
      norm += std::pow(values.values[at], 2);
      scale += std::pow(sums[at].scale + std::abs(ridge * found.alpha[at]), 2);
    }
    EXPECT_NEAR(found.residuals[c], std::sqrt(residual / norm), 1e-13 * std::sqrt(scale / norm));
  }
}

class SolverTest : public testing::Test {
 protected:
  // A start on a GPU is slow, so the tests share one.
  static void SetUpTestSuite() {
    shared = std::make_unique<Context>(MPI_COMM_WORLD, context_options());
  }
  static void TearDownTestSuite() { shared.reset(); }

  /// Only rank 0 has to pass data, so only it does.
  static MatrixView given(const Table& table) {
    return world_rank() == 0 ? table.view() : MatrixView{};
  }

  static Solution solved(const Table& points, const Table& values, const SolveOptions& system,
                         const Options& options = kernel(Metric::gaussian, 1)) {
    return solve(*shared, given(points), given(values), system, options);
  }

  static testing::AssertionResult refuses(const Table& points, const Table& values,
                                          const SolveOptions& system, const Options& options,
                                          std::initializer_list<std::string> words) {
    return throws<InputError>([&] { solved(points, values, system, options); }, words);
  }

  static inline std::unique_ptr<Context> shared;
};

TEST_F(SolverTest, EqualPointsNeedARidge) {
  const Table points = column({0, 0, 1});
  const Table values = column({1, 3, 0});
  EXPECT_TRUE(refuses(points, values, {}, kernel(Metric::gaussian), {"rows 0 and 1", "ridge"}));
  const Solution found = solved(points, values, {.ridge = 0.5, .tolerance = 1e-12});
  const double expected[] = {-1.004724611, 2.995275389, -0.804886717};
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(found.alpha[i], expected[i], 1e-9);
}

TEST_F(SolverTest, ColumnsOfAnyScaleConvergeEachOnItsOwn) {
  const std::vector<double> scales{1, 0, 1e-20, 1e-300, -1e300};
  Table values{2, 5, scales};
  values.values.resize(10);
  for (const auto kind : {Preconditioner::none, Preconditioner::low_rank, Preconditioner::sparse}) {
    const Solution found = solved(column({0, 1}), values, {.ridge = 0.5, .preconditioner = kind});
    EXPECT_TRUE(found.converged);
    for (int c = 0; c < 5; ++c) {
      EXPECT_NEAR(found.alpha[c], 0.796973389 * scales[c], 1e-9 * std::abs(scales[c]));
      EXPECT_NEAR(found.alpha[5 + c], -0.322259197 * scales[c], 1e-9 * std::abs(scales[c]));
    }
  }
}

TEST_F(SolverTest, Float32PointsGetAFloat64Residual) {
  std::vector<float> points(20);
  std::vector<double> values(20);
  for (int i = 0; i < 20; ++i) {
    points[i] = static_cast<float>(i) / 4;
    values[i] = i % 2 == 0 ? 1 : -1;
  }
  for (const Precision precision : {Precision::automatic, Precision::f32}) {
    const Solution found =
        solve(*shared, matrix_view(points.data(), 20), matrix_view(values.data(), 20),
              {.ridge = 1e-5, .tolerance = 1e-9},
              {.metric = Metric::gaussian, .bandwidth = 1, .precision = precision});
    EXPECT_TRUE(found.converged);
    EXPECT_NEAR(found.alpha[0], 14652.308, 1e-3);
  }
}

TEST_F(SolverTest, EveryKernelAndPreconditionerReportsTheTrueResidual) {
  const Table points = make_points(Data::duplicated, 530, 3);
  const Table values = make_alpha(530, 2);
  for (const Metric metric :
       {Metric::gaussian, Metric::laplacian, Metric::matern32, Metric::matern52}) {
    const Options options = kernel(metric, 0.2);
    const Solution plain =
        solved(points, values, {.ridge = 0.01, .preconditioner = Preconditioner::none}, options);
    EXPECT_TRUE(plain.converged);
    for (const SolveOptions& system : {SolveOptions{.ridge = 0.01, .rank = 400},
                                       SolveOptions{.ridge = 0.01, .neighbours = 30}}) {
      SCOPED_TRACE(std::string(metric_name(metric)) + ", rank " + std::to_string(system.rank));
      const Solution found = solved(points, values, system, options);
      EXPECT_TRUE(found.converged);
      EXPECT_LT(4 * found.iterations, plain.iterations);
      EXPECT_EQ(found.rank, system.rank);
      EXPECT_EQ(found.neighbours, system.neighbours);
      expect_honest(points, values, system.ridge, found);
    }
  }
}

TEST_F(SolverTest, HardPointsConverge) {
  const Table values = make_alpha(300, 1);
  for (const Data kind : kAllData) {
    SCOPED_TRACE(data_name(kind));
    const Table points = make_points(kind, 300, 5);
    for (const auto way : {Preconditioner::automatic, Preconditioner::sparse}) {
      const Solution found =
          solved(points, values, {.ridge = 1e-3, .preconditioner = way}, kernel(Metric::matern32));
      EXPECT_TRUE(found.converged) << found.advice;
      if (way == Preconditioner::automatic) expect_honest(points, values, 1e-3, found);
    }
  }
}

// On a GPU these are the sizes of docs/solving.md.
TEST_F(SolverTest, DefaultsChooseWellAndNeedFewIterations) {
  const Index size = on_gpu() ? 65536 : 2100;
  struct Case {
    Index dim;
    Options options;
    double ridge;
    Preconditioner kind;
    Index iterations;
  };
  for (const Case& c :
       {Case{2, kernel(Metric::matern32, 0.02), 1e-4, Preconditioner::sparse, 10},
        Case{8, kernel(Metric::gaussian), 1e-4, Preconditioner::low_rank, on_gpu() ? 25 : 60},
        Case{50, kernel(Metric::laplacian), 1e-3, Preconditioner::low_rank, 60}}) {
    const Table points = make_points(Data::uniform, size, c.dim);
    Table values = make_alpha(size, 1);
    for (Index i = 0; i < size; ++i) {
      values(i, 0) = std::sin(10 * points(i, 0)) * points(i, 1) + 0.17 * values(i, 0) - 0.092;
    }
    const Solution found = solved(points, values, {.ridge = c.ridge}, c.options);
    EXPECT_TRUE(found.converged) << found.advice;
    EXPECT_EQ(found.preconditioner, c.kind);
    EXPECT_LE(found.iterations, c.iterations);
    if (world_rank() != 0) continue;
    std::cout << size << " x " << c.dim << ": " << found.iterations << " iterations, "
              << found.float32_iterations << " in float32, rank " << found.rank << ", set-up "
              << found.report.timings.preparing << " s, products " << found.report.timings.computing
              << " s\n";
  }
}

TEST_F(SolverTest, EqualPointsAndOutliersDoNotMisleadTheChoice) {
  Table points = make_points(Data::uniform, 2100, 2);
  for (Index i = 0; i < points.rows; i += 2) points(i, 0) = points(i, 1) = 0.5;
  points(7, 0) = 1e30;
  for (const double bandwidth : {0.002, 0.02}) {
    const Solution found =
        solved(points, make_alpha(2100, 1), {.ridge = 0.01}, kernel(Metric::matern32, bandwidth));
    EXPECT_EQ(found.preconditioner, Preconditioner::sparse);
    EXPECT_LE(found.iterations, 20);
  }
}

TEST_F(SolverTest, Float32ServesWhereItCanAndGivesWayWhereItCannot) {
  const Table values = make_alpha(600, 2);
  Options options = kernel(Metric::matern32, 0.3);
  options.precision = Precision::f32;
  const SolveOptions system{.ridge = 0.01, .tolerance = 1e-10, .rank = 100};
  Table points = make_points(Data::uniform, 600, 3);
  const Solution narrow = solved(points, values, system, options);
  EXPECT_TRUE(narrow.converged);
  EXPECT_EQ(narrow.float32_iterations, narrow.iterations - 1);
  expect_honest(points, values, system.ridge, narrow);

  // Float32 rounds these points coarsely, then all to one, and then cannot hold them.
  for (const double offset : {1e5, 1e9, 1e40}) {
    Table far = points;
    if (offset > 1e30) options.bandwidth = 0.3 * offset;
    for (double& value : far.values) value = offset > 1e30 ? value * offset : value + offset;
    const Solution wide = solved(far, values, system, options);
    EXPECT_TRUE(wide.converged) << offset << ": " << wide.advice;
    expect_honest(far, values, system.ridge, wide);
  }
}

TEST_F(SolverTest, AMissedToleranceGivesTheBestAlphaAndAdvice) {
  const Table points = make_points(Data::uniform, 400, 2);
  const Table values = make_alpha(400, 1);
  const Options options = kernel(Metric::matern32, 0.1);
  const Solution cut =
      solved(points, values, {.ridge = 0.01, .max_iterations = 12, .neighbours = 2}, options);
  EXPECT_FALSE(cut.converged);
  EXPECT_EQ(cut.iterations, 12);
  EXPECT_LT(cut.residual, 1);
  EXPECT_NE(cut.advice.find("--max-iterations"), std::string::npos) << cut.advice;
  expect_honest(points, values, 0.01, cut);

  const Solution deep = solved(points, values, {.ridge = 0.01, .tolerance = 1e-20}, options);
  EXPECT_FALSE(deep.converged);
  EXPECT_LT(deep.iterations, 200);
  EXPECT_LT(deep.residual, 1e-11);
  EXPECT_NE(deep.advice.find("Rounding"), std::string::npos) << deep.advice;

  // This matrix is singular to float64.
  const Solution singular = solved(points, values, {.max_iterations = 60});
  EXPECT_FALSE(singular.converged);
  EXPECT_LE(singular.residual, 1);
  expect_honest(points, values, 0, singular);
}

TEST_F(SolverTest, AFactorThatDoesNotFitIsComputedAgainWithTheSameBits) {
  constexpr Index kCount = 10'000;
  constexpr Index kRank = 260;
  const Table points = make_points(Data::uniform, kCount, 1);
  const Table values = make_alpha(kCount, 1);
  const SolveOptions system{.ridge = 1, .max_iterations = 1, .rank = kRank};
  Options options = kernel(Metric::gaussian, 0.01);
  options.precision = Precision::f64;
  const Solution expected = solved(points, values, system, options);
  options.memory_limit = 8 * kCount * kRank * 9 / 10;
  const Solution found = solved(points, values, system, options);
  EXPECT_EQ(found.rank, kRank);
  EXPECT_LT(found.residual, 1e-2);
  EXPECT_TRUE(found.alpha == expected.alpha);

  // This one does not fit at the greatest rank, but does at that at which it ends.
  const SolveOptions open{.ridge = 1, .preconditioner = Preconditioner::low_rank};
  options.memory_limit = Index{220} << 20;
  const Solution tight = solved(points, values, open, options);
  options.memory_limit = 0;
  EXPECT_TRUE(tight.converged && tight.alpha == solved(points, values, open, options).alpha);
}

TEST_F(SolverTest, SameBitsOnAnyRanksShardedOrNot) {
  const Table points = make_points(Data::surface, 1500, 3);
  const Table values = make_alpha(1500, 3);
  const Context alone(context_options());
  for (const SolveOptions& system :
       {SolveOptions{.ridge = 0.1, .rank = 300}, SolveOptions{.ridge = 0.1, .neighbours = 20}}) {
    Options options = kernel(Metric::matern52, 0.1);
    options.precision = system.rank > 0 ? Precision::f32 : Precision::f64;
    const Solution expected = solve(alone, points.view(), values.view(), system, options);
    EXPECT_TRUE(expected.converged);
    for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
      options.distribution = distribution;
      EXPECT_TRUE(solved(points, values, system, options).alpha == expected.alpha);
    }
  }
}

TEST_F(SolverTest, AStoppedSolveResumesToTheSameBits) {
  const Table points = make_points(Data::uniform, 500, 2);
  const Table values = make_alpha(500, 2);
  const SolveOptions system{.ridge = 0.05, .tolerance = 1e-9, .rank = 60};
  Options options = kernel(Metric::matern32, 0.3);
  options.precision = Precision::f32;
  const Solution expected = solved(points, values, system, options);

  options.checkpoint = testing::TempDir() + "solver_test_" + std::to_string(getpid());
  std::vector<std::uintmax_t> sizes;
  Solution found;
  // Each run gets a little further, so stops fall in the set-up, in iterations and in checks.
  for (int allowed = 0; found.alpha.empty(); ++allowed) {
    options.should_stop = [left = allowed]() mutable { return left-- <= 0; };
    try {
      found = solved(points, values, system, options);
    } catch (const Stopped&) {
      if (world_rank() == 0) sizes.push_back(std::filesystem::file_size(options.checkpoint));
    }
  }
  EXPECT_TRUE(found.report.resumed);
  EXPECT_EQ(found.iterations, expected.iterations);
  EXPECT_TRUE(found.alpha == expected.alpha);
  options.should_stop = nullptr;
  EXPECT_TRUE(refuses(points, values, {.ridge = 0.06}, options, {"other inputs or options"}));
  if (world_rank() != 0) return;
  EXPECT_GT(sizes.size(), 5U);
  EXPECT_EQ(sizes.front(), sizes.back());
  std::filesystem::remove(options.checkpoint);
}

TEST_F(SolverTest, ProgressShowsTheResidual) {
  Options options = kernel(Metric::gaussian);
  Progress last;
  options.on_progress = [&](const Progress& progress) { last = progress; };
  const Solution found =
      solved(make_points(Data::uniform, 200, 4), make_alpha(200, 1), {.ridge = 0.1}, options);
  if (world_rank() != 0) return;
  EXPECT_EQ(last.iterations, found.iterations);
  EXPECT_EQ(last.residual, found.residual);
  EXPECT_EQ(last.pairs_done, last.pairs_total);
}

TEST_F(SolverTest, BadInputIsRefused) {
  const Table points = make_points(Data::uniform, 3000, 2);
  Table values = make_alpha(3000, 2);
  Options options = kernel(Metric::gaussian);
  EXPECT_TRUE(refuses(points, values, {.ridge = -1}, options, {"ridge is -1"}));
  EXPECT_TRUE(refuses(points, values, {.ridge = NAN}, options, {"ridge is nan"}));
  EXPECT_TRUE(refuses(points, values, {.ridge = 1}, {}, {"euclidean is a distance", "gaussian"}));
  EXPECT_TRUE(refuses(points, values, {.ridge = 1, .tolerance = 0}, options, {"tolerance"}));
  EXPECT_TRUE(refuses(points, values, {.rank = 5, .neighbours = 5}, options, {"only the size"}));
  EXPECT_TRUE(refuses(points, make_alpha(7, 1), {.ridge = 1}, options, {"7 rows", "3000 points"}));
  options.memory_limit = Index{300} << 20;
  EXPECT_TRUE(refuses(points, make_alpha(3000, 1200 * world_size()), {.ridge = 1}, options,
                      {"fewer columns"}));
  options.memory_limit = Index{200} << 20;
  EXPECT_TRUE(refuses(points, values, {.ridge = 1, .rank = 3000}, options, {"use --rank"}));
  options.bandwidths = {1, 2, 3};
  EXPECT_TRUE(refuses(points, values, {.ridge = 1}, options, {"3 bandwidths for 2 features"}));
  options.bandwidths = {1, 0};
  EXPECT_TRUE(refuses(points, values, {.ridge = 1}, options, {"a feature's bandwidth is 0"}));
  values(1234, 1) = INFINITY;
  EXPECT_TRUE(refuses(points, values, {.ridge = 1}, kernel(Metric::gaussian),
                      {"values: row 1234, column 1", "infinite"}));
}

TEST_F(SolverTest, EachFeatureMayHaveItsOwnBandwidth) {
  const Table alpha = make_alpha(300, 1);
  for (const Data kind : {Data::uniform, Data::offset, Data::duplicated, Data::outlier}) {
    const Table points = make_points(kind, 300, 3);
    for (const Precision precision : {Precision::f64, Precision::f32}) {
      SCOPED_TRACE(data_name(kind));
      Operator matrix(
          *shared, given(points),
          {.metric = Metric::laplacian, .precision = precision, .bandwidths = {0.7, 0.1, 3}});
      std::vector<double> y(300);
      matrix.apply(given(alpha), {.data = y.data()});
      const Report report = matrix.report();
      EXPECT_FALSE(report.bandwidth);
      // An offset costs nothing, and an outlier nothing but the bound.
      if (kind != Data::outlier) {
        EXPECT_LT(report.added_tolerance, tolerance(precision));
      }
      const auto exact = exact_product(points, points, alpha.view(), Metric::laplacian, report);
      for (Index i = 0; i < 300; ++i) {
        ASSERT_LE(exact[i].error_of(y[i]), tolerance(precision));
      }
    }
  }
}

TEST_F(SolverTest, PredictionsUseTheSolutionsKernel) {
  const Table points = make_points(Data::offset, 400, 2);
  const Table targets = make_points(Data::offset, 50, 2, 9);
  const Table values = make_alpha(400, 2);
  const Solution found =
      solved(points, values, {}, {.metric = Metric::laplacian, .bandwidths = {0.3, 0.05}});
  EXPECT_TRUE(found.converged);
  expect_honest(points, values, 0, found);
  std::vector<double> predictions(100);
  predict(*shared, given(targets), given(points), found, {.data = predictions.data()});
  const auto exact = exact_product(targets, points, matrix_view(found.alpha.data(), 400, 2),
                                   Metric::laplacian, found.report);
  for (Index i = 0; i < 100; ++i) EXPECT_LE(exact[i].error_of(predictions[i]), 1e-12);
}

}  // namespace
}  // namespace pairsum::test
