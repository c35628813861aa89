// Statistics, clusters, radius searches and solves of points that no rank has all of. Each must
// give every rank its own rows of what one process alone finds.
#include <unistd.h>

#include <cstdio>
#include <set>

#include "core/synthetic.hpp"
#include "engine/local_rows.hpp"
#include "engine/sealed_device.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/cluster.hpp"
#include "pairsum/solve.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

/// One rank's way of giving its inputs.
struct Giver {
  const Context& context;
  bool local = false;
  Options options{};

  [[nodiscard]] MatrixView view(const Table& table) const {
    return local ? local_view(table) : table.view();
  }
  [[nodiscard]] std::vector<std::int64_t> labels(Index rows, Index groups, Index seed = 0) const {
    std::vector<std::int64_t> all(rows);
    // The last rank has a label of its own.
    for (Index row = 0; row < rows; ++row)
      all[row] = row >= rows - 9 ? -1 : static_cast<Index>(random_word(seed, row) % groups);
    return local ? own_part(all, rows) : all;
  }
  [[nodiscard]] Options with(Metric metric, std::optional<double> bandwidth = {},
                             Precision precision = Precision::automatic) const {
    Options chosen = options;
    chosen.metric = metric;
    chosen.bandwidth = bandwidth;
    chosen.precision = precision;
    return chosen;
  }

  /// Appends the values of this rank's rows, whether it has got those or all.
  template <class T>
  void keep(std::vector<double>& found, const std::vector<T>& values, Index rows) const {
    for (const T value : local ? values : own_part(values, rows))
      found.push_back(static_cast<double>(value));
  }
};

struct Work {
  const char* name;
  std::function<std::vector<double>(const Giver&)> run;
};

Work silhouette_of(const char* name, const Table& points, Index groups, Metric metric,
                   bool within = false) {
  return {name, [=](const Giver& give) {
            const auto labels = give.labels(points.rows, groups);
            const auto parts = give.labels(points.rows, 2, 1);
            const Labels one(labels);
            const SilhouetteOptions kind =
                within ? SilhouetteOptions{parts, Between::others} : SilhouetteOptions{};
            Silhouette result =
                silhouettes(give.context, give.view(points), {&one, 1}, kind, give.with(metric))[0];
            std::vector<double> found = result.group_scores;
            give.keep(found, result.samples, points.rows);
            std::ranges::replace_if(found, std::not_fn(is_finite), 9);
            return found;
          }};
}

/// Far clusters, so that bounds choose the pairs.
Work silhouette_by_bounds() {
  Table points = make_points(Data::uniform, 8000, 3);
  for (Index row = 0; row < points.rows; ++row) points(row, 0) += 50 * static_cast<double>(row % 5);
  return {"silhouette by bounds", [=](const Giver& give) {
            std::vector<std::int64_t> labels(points.rows);
            for (Index row = 0; row < points.rows; ++row) labels[row] = row % 5;
            if (give.local) labels = own_part(labels, points.rows);
            const Silhouette result =
                silhouette(give.context, give.view(points), labels, give.options);
            EXPECT_TRUE(result.report.symmetry);
            std::vector<double> found{result.score};
            give.keep(found, result.samples, points.rows);
            return found;
          }};
}

Work energy_of(const char* name, const Table& points, const EnergyOptions& test, Index groups) {
  return {name, [=](const Giver& give) {
            const Table other = make_points(Data::uniform, 200, points.columns, 3);
            const Energy result =
                groups > 0
                    ? energy(give.context, give.view(points), give.labels(points.rows, groups),
                             test, give.options)
                    : energy(give.context, give.view(points), give.view(other), test, give.options);
            std::vector<double> found;
            for (const Comparison& pair : result.comparisons)
              found.insert(found.end(), {pair.statistic, pair.p_value.value()});
            return found;
          }};
}

Work medoid_of(const char* name, const Table& points, Index groups, Metric metric) {
  return {name, [=](const Giver& give) {
            const auto labels =
                groups > 0 ? give.labels(points.rows, groups) : std::vector<std::int64_t>();
            Medoids result = medoid(give.context, give.view(points), labels,
                                    give.with(metric, {}, Precision::f32));
            result.sums.insert(result.sums.end(), result.indices.begin(), result.indices.end());
            return result.sums;
          }};
}

Work clusters_of(const char* name, const Table& points, const ClusterOptions& kind) {
  return {name, [=](const Giver& give) {
            const Clustering result = cluster(give.context, give.view(points), kind, give.options);
            std::vector<double> found{static_cast<double>(result.clusters)};
            give.keep(found, result.labels, points.rows);
            give.keep(found, result.probabilities, points.rows);
            give.keep(found, result.core_distances, points.rows);
            const Range own =
                engine::overlap(give.local ? Range{0, points.rows} : own_rows(points.rows),
                                {0, std::ssize(result.tree)});
            for (Index i = own.begin; i < own.end; ++i)
              found.insert(found.end(), result.tree[i].begin(), result.tree[i].end());
            return found;
          }};
}

Work radius_of(const Table& points, double radius) {
  return {"within a radius", [=](const Giver& give) {
            const Neighbourhoods result =
                within_radius(give.context, give.view(points), radius, give.options);
            const Range own = own_rows(points.rows);
            std::vector<double> found;
            for (Index i = 0, row = give.local ? 0 : own.begin; i < own.size(); ++i, ++row) {
              found.push_back(-1);
              for (Index at = result.starts[row]; at < result.starts[row + 1]; ++at)
                found.insert(found.end(),
                             {static_cast<double>(result.indices[at]), result.distances[at]});
            }
            return found;
          }};
}

Work solve_of(const char* name, const Table& points, SolveOptions system, Precision precision) {
  return {
      name, [=](const Giver& give) mutable {
        const Table values = make_alpha(points.rows, 2);
        const Table targets = make_points(Data::uniform, 40, points.columns, 3);
        const Options options = give.with(Metric::matern32, 0.05, precision);
        if (system.fit) system.variance_targets = give.view(targets);
        const Solution result =
            solve(give.context, give.view(points), give.view(values), system, options);
        std::vector<double> found{result.residual, result.ridge, result.log_likelihood.value_or(0)};
        give.keep(found, result.alpha, points.rows);
        give.keep(found, result.variances, targets.rows);
        std::vector<double> predicted(2 *
                                      (give.local ? own_rows(targets.rows).size() : targets.rows));
        predict(give.context, give.view(targets), give.view(points), result, output_to(predicted));
        give.keep(found, predicted, targets.rows);
        return found;
      }};
}

/// Points on a circle all tie for the medoid.
Table circle(Index count) {
  Table points{count, 2};
  for (Index i = 0; i < count; ++i) {
    const double angle = 2 * M_PI * static_cast<double>(i) / static_cast<double>(count);
    points.values.insert(points.values.end(), {std::cos(angle), std::sin(angle)});
  }
  return points;
}

std::vector<Work> all_work() {
  const Table clustered = make_points(Data::clustered, 1500, 6);
  const Table repeated = make_points(Data::duplicated, 1100, 2);
  return {
      silhouette_of("silhouette", clustered, 30, Metric::manhattan),
      silhouette_of("silhouette beside an outlier", make_points(Data::outlier, 700, 3), 3,
                    Metric::euclidean),
      silhouette_of("silhouette by moments", clustered, 3, Metric::cosine),
      silhouette_of("silhouette within parts", repeated, 4, Metric::euclidean, true),
      silhouette_by_bounds(),
      energy_of("two samples", repeated, {.permutations = 30}, 0),
      energy_of("every two groups", make_points(Data::uniform, 600, 3),
                {.unbiased = true, .permutations = 9}, 2),
      energy_of("a control", make_points(Data::uniform, 900, 3), {.permutations = 99, .control = 0},
                1),
      medoid_of("medoids", repeated, 5, Metric::euclidean),
      medoid_of("a tied medoid", circle(600), 0, Metric::manhattan),
      medoid_of("a medoid among many ties", circle(600), 0, Metric::euclidean),
      clusters_of("HDBSCAN", make_points(Data::clustered, 4000, 6), {}),
      clusters_of("HDBSCAN of equal points", repeated, {.min_cluster_size = 12}),
      clusters_of("DBSCAN", make_points(Data::uniform, 2000, 2),
                  {.min_samples = 6, .radius = 0.028}),
      radius_of(repeated, 0.04),
      solve_of("low rank", repeated, {.ridge = 1, .max_iterations = 3, .rank = 70}, Precision::f32),
      solve_of("sparse", make_points(Data::uniform, 1300, 2),
               {.max_iterations = 3, .neighbours = 6}, Precision::f64),
      solve_of("a fit", make_points(Data::binary, 150, 5), {.fit = true, .likelihood = true},
               Precision::f64),
  };
}

void expect_own_results(const Work& work, const std::vector<double>& expected,
                        Distribution distribution) {
  SCOPED_TRACE(work.name);
  EXPECT_TRUE(same_bits(work.run({world(), true, {.distribution = distribution}}), expected));
}

TEST(LocalRows, EveryFunctionGivesTheBitsOfTheJoinedArrayUnderAnyLayout) {
  for (const Work& work : all_work()) {
    const std::vector<double> expected = work.run({alone()});
    expect_own_results(work, expected, Distribution::sharded);
    if (world_size() <= 3) expect_own_results(work, expected, Distribution::replicated);
  }
}

TEST(LocalRows, EveryFunctionLeavesTheDevicesMemoryToTheDevice) {
  if (on_gpu()) GTEST_SKIP() << "a GPU needs no stand-in";
  const WrappedDevice<SealedDevice> sealed;
  for (const Work& work : all_work()) {
    if (std::set<std::string>{"low rank", "sparse", "a fit"}.contains(work.name))
      continue;  // They need cuBLAS.
    expect_own_results(work, work.run({world()}), Distribution::sharded);
  }
}

TEST(LocalRows, PredictionsStayWithinTheOutputsWhereOnlySomeRanksSayLocal) {
  const Table points = make_points(Data::uniform, 60, 2);
  const Table values = make_alpha(points.rows, 1);
  const Solution solution = solve(world(), points.view(), values.view(), {.ridge = 1, .mean = {9}});
  std::vector<double> whole(points.rows);
  predict(world(), points.view(), points.view(), solution, output_to(whole));
  std::vector<double> expected = own_part(whole, points.rows);
  expected.resize(points.rows, -1);
  for (const bool local_targets : {true, false}) {
    std::vector<double> room(points.rows, -1);
    Output own = output_to(std::span(room).first(own_rows(points.rows).size()));
    own.local = !local_targets && world_rank() == 0;
    predict(world(), local_targets ? local_view(points) : points.view(), points.view(), solution,
            own);
    EXPECT_TRUE(same_bits(room, expected));
  }
}

TEST(LocalRows, ThreadsTakeThemWithTheirLabels) {
  if (world_size() > 1) GTEST_SKIP() << "threads need a process of their own";
  const Context threads({.devices = on_gpu() ? "0,0,0" : "cpu,cpu,cpu"});
  for (const Work& work : {silhouette_of("silhouette", circle(300), 4, Metric::euclidean, true),
                           energy_of("energy", circle(300), {.permutations = 9}, 2),
                           medoid_of("medoids", circle(300), 5, Metric::euclidean)}) {
    EXPECT_TRUE(same_bits(work.run({threads, true}), work.run({alone()}))) << work.name;
  }
}

TEST(LocalRows, OptionsOfOneRankAloneAreRefused) {
  if (world_size() == 1) GTEST_SKIP() << "it takes two ranks";
  const Table points = circle(300);
  const bool first = world_rank() == 0;
  const Options saving{.metric = Metric::gaussian,
                       .checkpoint = first ? testing::TempDir() + "pairsum-unwritten" : ""};
  const MatrixView view = local_view(points);
  EXPECT_THROW(Operator(world(), view, saving), InputError);
  EXPECT_THROW(medoid(world(), view, {}, saving), InputError);
  EXPECT_THROW(within_radius(world(), view, 1, {.checkpoint = saving.checkpoint}), InputError);
  EXPECT_THROW(solve(world(), view, view, {.ridge = 1}, saving), InputError);
  EXPECT_THROW(energy(world(), view, view, {.unbiased = first}), InputError);
}

// Each run gets a little further than the last, and takes the other layout.
TEST(LocalRows, EveryFunctionResumesFromItsCheckpoint) {
  std::string path = testing::TempDir() + "pairsum-every-" + std::to_string(getpid());
  for (const Work& work : all_work()) {
    SCOPED_TRACE(work.name);
    std::optional<std::vector<double>> found;
    for (int run = 0; !found; ++run) {
      const bool spread = run % 2 == 0;
      const Options options{
          .distribution = spread ? Distribution::sharded : Distribution::replicated,
          .checkpoint = path,
          .checkpoint_every_seconds = 0,
          .should_stop = [left = 2 << run]() mutable { return --left == 0; }};
      try {
        found = work.run({world(), spread, options});
      } catch (const Stopped& stop) {
        EXPECT_TRUE(world_rank() != 0 || access(path.c_str(), F_OK) == 0)
            << run << ": " << stop.what();
      }
    }
    EXPECT_TRUE(same_bits(*found, work.run({alone()})));
    static_cast<void>(std::remove(path.c_str()));
  }
}

TEST(Shares, EveryFunctionTakesLittleMoreThanItsPartOfTheMemory) {
  if (world_size() < 3) GTEST_SKIP() << "it takes three ranks";
  const Table points = make_points(Data::uniform, 20'000, 2);
  const SolveOptions sparse{.ridge = 1, .max_iterations = 1, .neighbours = 8};
  for (const Work& work : {clusters_of("HDBSCAN", points, {.min_cluster_size = 30}),
                           solve_of("sparse", points, sparse, Precision::f32)}) {
    const auto peak = [&](Distribution distribution) {
      const WrappedDevice<MeteredDevice> meter;
      work.run({world(), true, {.distribution = distribution}});
      return static_cast<double>(meter->peak);
    };
    EXPECT_LT(peak(Distribution::sharded), 0.8 * peak(Distribution::replicated)) << work.name;
  }
}

}  // namespace
}  // namespace pairsum::test
