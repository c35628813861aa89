// Ranks that each hold some rows verify a result together, and all notice a fault in any row.
#include "analysis/fixture.hpp"
#include "analysis/verify.hpp"
#include "engine/local_rows.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::test {
namespace {

class VerifyTogether : public AnalysisTest {
 protected:
  static constexpr Index kRows = 240;  // All are sampled.

  static analysis::Method method(const Report& report, Metric metric = Metric::euclidean) {
    return {
        .metric = metric, .report = report, .ranks = engine::Runtime::of(context())->ranks.get()};
  }

  /// Spoils the last value of each rank in turn.
  template <class T, class Check>
  static void expect_sound_until_spoilt(std::vector<T>& values, const Check& check) {
    const analysis::Verification sound = check();
    EXPECT_TRUE(sound.passed());
    EXPECT_GE(sound.rows, kRows);
    for (int rank = 0; rank < world_size(); ++rank) {
      const std::vector<T> kept = values;
      const bool spoils = rank == world_rank() && !values.empty();
      if (spoils) values.back() += 1;
      const bool any =
          engine::greatest_of(*engine::Runtime::of(context()), spoils ? 1 : 0, "testing") != 0;
      EXPECT_EQ(check().passed(), !any) << "rank " << rank;
      values = kept;
    }
  }

  Table table_ = make_points(Data::uniform, kRows, 3);
  MatrixView points_ = local_view(table_);
};

TEST_F(VerifyTogether, SumsAndTheirGradients) {
  const Table weights = make_alpha(kRows, 1);
  const MatrixView alpha = local_view(weights);
  Operator product(context(), points_, {.metric = Metric::gaussian, .bandwidth = 0.05});
  std::vector<double> y(points_.rows);
  std::vector<double> gradient(3 * points_.rows);
  product.apply_with_gradient(alpha, {y.data()}, {gradient.data()});
  const analysis::Method how = method(product.report(), Metric::gaussian);
  expect_sound_until_spoilt(y, [&] { return verify_product(points_, points_, alpha, y, how); });
  expect_sound_until_spoilt(
      gradient, [&] { return verify_gradient(points_, points_, alpha, y, gradient, how); });
  product.apply_log_with_gradient(alpha, {y.data()}, {gradient.data()});
  for (std::vector<double>* values : {&y, &gradient})
    expect_sound_until_spoilt(
        *values, [&] { return verify_log_sum(points_, points_, alpha, y, gradient, how); });
}

TEST_F(VerifyTogether, NeighboursAndClusters) {
  Neighbourhoods near = within_radius(context(), points_, 0.3);
  const auto check_lists = [&](double radius) {
    return verify_neighbours(nullptr, points_, {near.starts, near.indices, near.distances}, radius,
                             method(near.report));
  };
  expect_sound_until_spoilt(near.indices, [&] { return check_lists(0.3); });
  EXPECT_FALSE(check_lists(0.301).passed());

  ClusterOptions kind;
  Clustering found = cluster(context(), points_, kind);
  const auto check = [&] { return verify_clusters(points_, kind, found, method(found.report)); };
  expect_sound_until_spoilt(found.core_distances, check);
  kind.radius = 0.15;
  found = cluster(context(), points_, kind);
  expect_sound_until_spoilt(found.labels, check);
}

TEST_F(VerifyTogether, SilhouettesAndMedoids) {
  std::vector<std::int64_t> labels(kRows);
  for (Index row = 0; row < kRows; ++row) labels[row] = row < 200 ? row % 70 : 99;
  labels = own_part(labels, kRows);
  Silhouette scores = silhouette(context(), points_, labels);
  expect_sound_until_spoilt(scores.samples, [&] {
    return verify_silhouette(points_, labels, scores, method(scores.report));
  });

  Medoids best = medoid(context(), points_, labels);
  EXPECT_TRUE(verify_medoids(points_, labels, best, method(best.report)).passed());
  best.sums.back() *= 1.001;
  EXPECT_FALSE(verify_medoids(points_, labels, best, method(best.report)).passed());
}

}  // namespace
}  // namespace pairsum::test
