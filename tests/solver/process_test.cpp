// Gaussian processes, against a plain Cholesky factor on the host.
#include "solver/process/process.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <numbers>
#include <numeric>

#include "solver/process/bounds.hpp"
#include "support/backend.hpp"
#include "support/hard_data.hpp"
#include "support/mpi_main.hpp"
#include "support/throws.hpp"

namespace pairsum::test {
namespace {

Table line_of(std::vector<double> values) { return {std::ssize(values), 1, std::move(values)}; }

Options matern(double bandwidth) { return {.metric = Metric::matern32, .bandwidth = bandwidth}; }

Table noisy_wave(const Table& points, Index columns = 1) {
  Table values = make_alpha(points.rows, columns);
  for (Index i = 0; i < points.rows; ++i) {
    for (Index c = 0; c < columns; ++c)
      values(i, c) = 3 + std::sin(7 * points(i, c)) + values(i, c) / 4;
  }
  return values;
}

/// Under the kernel matern32.
class PlainProcess {
 public:
  PlainProcess(const Table& points, double bandwidth, double ridge)
      : points_(points), bandwidth_(bandwidth) {
    for (Index i = 0; i < points.rows; ++i) {
      std::vector<double> row = whiten(entries(points, i));
      row.push_back(std::sqrt(1 + ridge - square(row)));
      lower_.push_back(std::move(row));
    }
  }

  [[nodiscard]] std::vector<double> variances(const Table& targets) const {
    std::vector<double> found(targets.rows);
    for (Index t = 0; t < targets.rows; ++t) found[t] = 1 - square(whiten(entries(targets, t)));
    return found;
  }

  [[nodiscard]] double log_likelihood(const Table& values, double mean, double signal) const {
    double sum = 0;
    for (Index c = 0; c < values.columns; ++c) {
      std::vector<double> centred(values.rows);
      for (Index i = 0; i < values.rows; ++i) centred[i] = values(i, c) - mean;
      sum += square(whiten(centred)) / signal;
      for (const auto& row : lower_)
        sum += std::log(2 * std::numbers::pi * signal * row.back() * row.back());
    }
    return -sum / 2;
  }

 private:
  static double square(const std::vector<double>& x) {
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  }

  /// With the points that have a row of the factor so far.
  [[nodiscard]] std::vector<double> entries(const Table& targets, Index t) const {
    std::vector<double> row(lower_.size());
    for (Index i = 0; i < std::ssize(row); ++i) {
      double sum = 0;
      for (Index f = 0; f < targets.columns; ++f) sum += std::pow(targets(t, f) - points_(i, f), 2);
      const double a = std::sqrt(3 * sum) / bandwidth_;
      row[i] = (1 + a) * std::exp(-a);
    }
    return row;
  }

  [[nodiscard]] std::vector<double> whiten(std::vector<double> x) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::vector<double>& row = lower_[i];
      x[i] = (x[i] - std::inner_product(row.begin(), row.end() - 1, x.begin(), 0.0)) / row.back();
    }
    return x;
  }

  const Table& points_;
  double bandwidth_;
  std::vector<std::vector<double>> lower_;
};

/// Returns the worst relative excess.
double expect_upper_bounds(const std::vector<double>& bounds, const std::vector<double>& exact,
                           double signal = 1) {
  EXPECT_EQ(bounds.size(), exact.size());
  double worst = 0;
  for (std::size_t t = 0; t < std::min(bounds.size(), exact.size()); ++t) {
    EXPECT_GE(bounds[t] / signal, std::max(exact[t] - 1e-11, 0.0)) << "target " << t;
    worst = std::max(worst, bounds[t] / signal / exact[t] - 1);
  }
  return worst;
}

class ProcessTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    shared = std::make_unique<Context>(MPI_COMM_WORLD, context_options());
  }
  static void TearDownTestSuite() { shared.reset(); }

  static MatrixView given(const Table& table) {
    return world_rank() == 0 ? table.view() : MatrixView{};
  }

  static Solution solved(const Table& points, const Table& values, const Table& targets,
                         SolveOptions system, const Options& options) {
    system.likelihood = true;
    system.variance_targets = given(targets);
    return solve(*shared, given(points), given(values), system, options);
  }

  static void expect_same_bits(const Solution& found, const Solution& expected) {
    EXPECT_TRUE(found.converged) << found.advice;
    EXPECT_EQ(found.ridge, expected.ridge);
    EXPECT_EQ(found.signal_variance, expected.signal_variance);
    EXPECT_EQ(found.log_likelihood, expected.log_likelihood);
    EXPECT_TRUE(found.alpha == expected.alpha);
    EXPECT_TRUE(found.variances == expected.variances);
  }

  static inline std::unique_ptr<Context> shared;
};

TEST_F(ProcessTest, KnownValues) {
  const Options unit{.metric = Metric::gaussian, .bandwidth = 1};
  const Table points = line_of({0, 1, 3});
  const Table target = line_of({2});
  for (const double mean : {0.0, -7.0}) {
    const Solution found = solved(points, line_of({1 + mean, -1 + mean, 2 + mean}), target,
                                  {.ridge = 0.1, .mean = {mean}}, unit);
    double predicted = 0;
    predict(*shared, given(target), given(points), found, {.data = &predicted});
    EXPECT_NEAR(predicted, mean + 0.12161070094, 1e-9);
    EXPECT_NEAR(found.variances.at(0), 0.36739529339, 1e-11);
    EXPECT_NEAR(found.log_likelihood.value(), -7.0865168347, 1e-10);
  }
  const Table close = line_of({0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1});
  EXPECT_NEAR(solved(close, close, line_of({0.0625}), {.ridge = 1e-10}, unit).variances.at(0),
              1.4e-10, 1e-14);
}

TEST_F(ProcessTest, HardPointsAgreeWithAPlainFactor) {
  const Table values = make_alpha(200, 1);
  const SolveOptions chosen[] = {
      {.rank = 100}, {.neighbours = 10}, {.preconditioner = Preconditioner::none}};
  for (const Data kind : kAllData) {
    const Table points = make_points(kind, 200, 3);
    const Table targets = make_points(kind, 100, 3, 9);
    for (SolveOptions system : {SolveOptions{}, chosen[static_cast<int>(kind) % 3]}) {
      SCOPED_TRACE(testing::Message()
                   << data_name(kind) << " " << system.rank << " " << system.neighbours);
      system.ridge = 0.05;
      system.mean = {-0.25};
      system.signal_variance = {3};
      const Solution found = solved(points, values, targets, system, {.metric = Metric::matern32});
      ASSERT_TRUE(found.converged) << found.advice;
      const PlainProcess plain(points, found.report.bandwidth.value(), system.ridge);
      const bool exact = solver::is_exact(200, system);
      EXPECT_LT(expect_upper_bounds(found.variances, plain.variances(targets), 3),
                exact ? 1e-9 : 0.01);
      EXPECT_NEAR(found.log_likelihood.value(), plain.log_likelihood(values, -0.25, 3),
                  1e-6 + 4 * found.log_likelihood_error);
      EXPECT_LE(found.log_likelihood_error, exact ? 0 : 4);
    }
  }
}

// A noisy map, on which 64 neighbours alone are far from enough.
TEST_F(ProcessTest, EveryBoundHoldsAndHasTheSameBitsOnAnyRanks) {
  const Table points = make_points(Data::uniform, 1200, 2);
  const Table targets = make_points(Data::uniform, 60, 2, 9);
  const SolveOptions request{.ridge = 0.5, .preconditioner = Preconditioner::none};
  const Options options = matern(0.5);
  const auto all_bounds = [&](const Context& context) {
    solver::Ledger ledger(context, options, "", {});
    solver::System system(context, points.view(), request.ridge, 64, options);
    solver::ApproximateInverse identity(system);
    const solver::Process process{system,  identity,      request,       ledger,
                                  options, points.view(), Index{1} << 30};
    std::vector<double> at = targets.values;
    const double unit = process.sites_of(points.view(), "points").unit;
    for (double& coordinate : at) coordinate /= unit;
    solver::VarianceBounds bounds(process);
    return std::vector{bounds.by_cells(at, 64, 1, false),
                       bounds.by_cells(at, 64, 1, true),
                       bounds.by_cells(at, 128, 8, false),
                       bounds.by_cells(at, 128, 8, true),
                       bounds.by_low_rank(at, 200),
                       bounds.by_solves(at, 1e-5),
                       bounds.by_all(at)};
  };
  const auto found = all_bounds(*shared);
  if (world_rank() != 0) return;
  const std::vector<double> exact = PlainProcess(points, 0.5, request.ridge).variances(targets);
  const double most_excess[] = {2, 0.5, 0.02, 0.01, 0.03, 1e-5, 1e-10};
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_LT(expect_upper_bounds(found[i], exact), most_excess[i]) << "bound " << i;
  }
  EXPECT_GT(expect_upper_bounds(found[0], exact), 0.1);
  if (shared->ranks() > 1) {
    EXPECT_TRUE(found == all_bounds(Context(context_options())));
  }
}

TEST_F(ProcessTest, AFitHasTheSameBitsOnAnyRanksShardedOrNot) {
  const Table points = make_points(Data::uniform, 270, 2);
  const Table targets = make_points(Data::uniform, 80, 2, 9);
  const Table values = noisy_wave(points, 2);
  const Context alone(context_options());
  for (const SolveOptions& system :
       {SolveOptions{.rank = 100, .fit = true}, SolveOptions{.ridge = 0.1, .neighbours = 20}}) {
    SolveOptions whole = system;
    whole.likelihood = true;
    whole.variance_targets = targets.view();
    Options options{.metric = Metric::matern32};
    const Solution expected = solve(alone, points.view(), values.view(), whole, options);
    options.distribution = Distribution::sharded;
    expect_same_bits(solved(points, values, targets, system, options), expected);
  }
}

TEST_F(ProcessTest, AStoppedFitResumesToTheSameBits) {
  const Table points = make_points(Data::uniform, 200, 2);
  const Table targets = make_points(Data::uniform, 100, 2, 9);
  const Table values = noisy_wave(points);
  const SolveOptions system{.neighbours = 20, .fit = true};
  Options options{.metric = Metric::matern32};
  const Solution expected = solved(points, values, targets, system, options);

  options.checkpoint = testing::TempDir() + "process_test_" + std::to_string(getpid());
  Solution found;
  int runs = 0;
  // A run is allowed far less than the fit needs, so only one that resumes gets further.
  for (; found.alpha.empty(); ++runs) {
    ASSERT_LT(runs, 100);
    options.should_stop = [left = 20 + runs]() mutable { return left-- <= 0; };
    try {
      found = solved(points, values, targets, system, options);
    } catch (const Stopped&) {
      continue;
    }
  }
  EXPECT_GT(runs, 8);
  EXPECT_TRUE(found.report.resumed);
  expect_same_bits(found, expected);
  EXPECT_TRUE(throws<InputError>([&] { solved(points, values, points, system, options); },
                                 {"other inputs or options"}));
  if (world_rank() == 0) std::filesystem::remove(options.checkpoint);
}

TEST_F(ProcessTest, WhatIsUnsureIsNotConverged) {
  const Table points = make_points(Data::uniform, 300, 2);
  const Table zeros = line_of(std::vector<double>(300));
  const Table targets = make_points(Data::uniform, 20, 2, 9);
  const Solution cut =
      solved(points, zeros, targets, {.ridge = 1e-3, .max_iterations = 3, .rank = 5}, matern(0.2));
  EXPECT_FALSE(cut.converged);
  EXPECT_NE(cut.advice.find("--max-iterations 12"), std::string::npos) << cut.advice;
  expect_upper_bounds(cut.variances, PlainProcess(points, 0.2, 1e-3).variances(targets));

  const Solution singular = solved(points, zeros, targets, {}, {.metric = Metric::gaussian});
  EXPECT_FALSE(singular.converged || singular.log_likelihood);
  EXPECT_NE(singular.advice.find("singular"), std::string::npos) << singular.advice;
  EXPECT_GE(std::ranges::min(singular.variances), 0);
}

TEST_F(ProcessTest, BadInputIsRefused) {
  const Table points = make_points(Data::uniform, 50, 2);
  const Table values = noisy_wave(points, 2);
  const auto refuses = [&](const Table& x, const Table& y, const Table& targets,
                           const SolveOptions& system, std::initializer_list<std::string> words) {
    return throws<InputError>([&] { solved(x, y, targets, system, {.metric = Metric::gaussian}); },
                              words);
  };
  const Table three = line_of({0, 1, 2});
  const SolveOptions fit{.fit = true};
  EXPECT_TRUE(
      refuses(three, line_of({0.1, 0.1, 0.1}), three, fit, {"column 0", "constant", "--ridge"}));
  EXPECT_TRUE(refuses(line_of({1}), line_of({2}), three, fit, {"1 sample", "--ridge"}));
  EXPECT_TRUE(
      refuses(line_of({1, 1, 1}), three, three, fit, {"all points are equal", "--bandwidth"}));
  EXPECT_TRUE(refuses(three, line_of({0, 1e200, 1}), three, fit, {"rescale"}));
  EXPECT_TRUE(refuses(three, line_of({0, NAN, 1}), three, fit, {"values: row 1"}));
  EXPECT_TRUE(refuses(line_of({0, 1, INFINITY}), three, three, fit, {"points: row 2"}));
  EXPECT_TRUE(refuses(three, three, line_of({NAN}), fit, {"targets: row 0"}));
  EXPECT_TRUE(refuses(points, values, three, fit, {"targets has 1 features"}));
  EXPECT_TRUE(refuses(points, values, points, {.mean = {1, 2, 3}}, {"mean is 1,2,3"}));
  EXPECT_TRUE(refuses(points, values, points, {.signal_variance = {0}}, {"signal variance is 0"}));
  EXPECT_TRUE(refuses(points, values, points, {.variance_tolerance = 0}, {"tolerance is 0"}));
}

}  // namespace
}  // namespace pairsum::test
