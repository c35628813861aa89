// HDBSCAN's tree and DBSCAN's labels, against Prim's algorithm and a flood fill over all pairs.
#include "pairsum/cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "analysis/fixture.hpp"
#include "analysis/verify.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

/// In plain float64, as a search defines it.
struct PlainGraph {
  PlainGraph(const Table& table, Metric kind, Index samples) : points(table), metric(kind) {
    std::vector<double> all(points.rows);
    for (Index i = 0; i < points.rows; ++i) {
      for (Index j = 0; j < points.rows; ++j) all[j] = distance(i, j);
      std::ranges::nth_element(all, all.begin() + samples - 1);
      cores.push_back(all[samples - 1]);
    }
  }

  [[nodiscard]] double distance(Index i, Index j) const {
    double sum = 0;
    for (Index f = 0; f < points.columns; ++f) {
      const double difference = points(i, f) - points(j, f);
      sum += metric == Metric::manhattan ? std::abs(difference) : difference * difference;
    }
    return metric == Metric::euclidean ? std::sqrt(sum) : sum;
  }

  [[nodiscard]] std::vector<double> heights() const {
    std::vector<double> reach(points.rows, INFINITY);
    std::vector<Index> left(points.rows - 1);
    std::iota(left.begin(), left.end(), 1);
    std::vector<double> found;
    for (Index last = 0; !left.empty(); std::erase(left, last)) {
      for (const Index j : left) {
        reach[j] = std::min(reach[j], std::max({distance(last, j), cores[last], cores[j]}));
      }
      last = std::ranges::min(left, {}, [&](Index j) { return reach[j]; });
      found.push_back(reach[last]);
    }
    std::ranges::sort(found);
    return found;
  }

  [[nodiscard]] Codes flood(double radius) const {
    Codes labels(points.rows, -1);
    for (Index seed = 0, label = 0; seed < points.rows; ++seed) {
      if (labels[seed] >= 0 || cores[seed] > radius) continue;
      for (std::vector<Index> stack{seed}; !stack.empty();) {
        const Index i = stack.back();
        stack.pop_back();
        for (Index j = 0; j < points.rows && cores[i] <= radius; ++j) {
          if (labels[j] >= 0 || distance(i, j) > radius) continue;
          labels[j] = label;
          stack.push_back(j);
        }
      }
      ++label;
    }
    return labels;
  }

  const Table& points;
  Metric metric;
  std::vector<double> cores{};
};

std::vector<double> heights_of(const Clustering& result) {
  std::vector<double> heights(result.tree.size());
  std::ranges::transform(result.tree, heights.begin(), [](const auto& merge) { return merge[2]; });
  return heights;
}

/// Blobs that lie far apart, of sizes that end in the middle of bands, in shuffled order.
Table blobs(Index rows, Index dim, double apart) {
  Table points = make_points(Data::uniform, rows, dim);
  const Table centres = make_alpha(4, dim);
  for (Index i = 0; i < rows; ++i) {
    const auto blob = static_cast<Index>(random_word(3, i) % 13 / 4);
    for (Index f = 0; f < dim; ++f) {
      points(i, f) = static_cast<float>(points(i, f) + apart * centres(blob, f));
    }
  }
  return points;
}

class ClusterTest : public AnalysisTest {
 protected:
  static void expect_exact(const Table& points, Index samples, const Options& options) {
    const Clustering tree = cluster(context(), given(points), {.min_samples = samples}, options);
    const double radius = tree.tree[points.rows * 9 / 10][2];
    const ClusterOptions dbscan{.min_samples = samples, .radius = radius};
    const Clustering flat = cluster(context(), given(points), dbscan, options);
    if (world_rank() != 0) return;
    const PlainGraph plain(points, options.metric, samples);
    EXPECT_TRUE(tree.core_distances == plain.cores);
    EXPECT_TRUE(heights_of(tree) == plain.heights());
    EXPECT_TRUE(flat.labels == plain.flood(radius));
    for (const double share : tree.probabilities) ASSERT_TRUE(share >= 0 && share <= 1);
  }

  static void expect_same(const Clustering& a, const Clustering& b) {
    EXPECT_TRUE(a.tree == b.tree && a.labels == b.labels && a.probabilities == b.probabilities);
  }
};

TEST_F(ClusterTest, IsExactOnHardData) {
  constexpr std::array kMetrics{Metric::euclidean, Metric::sqeuclidean, Metric::manhattan};
  constexpr std::array<Index, 4> kDims{2, 5, 12, 40};
  constexpr std::array<Index, 5> kSamples{1, 2, 5, 9, 30};
  std::size_t turn = 0;
  for (const Data kind : kAllData) {
    SCOPED_TRACE(data_name(kind));
    ++turn;
    expect_exact(
        make_points(kind, 700, kDims.at(turn % 4), turn), kSamples.at(turn % 5),
        {.metric = kMetrics.at(turn % 3),
         .distribution = turn / 4 % 2 == 0 ? Distribution::sharded : Distribution::automatic});
  }
}

// On Hopper the second is screened, in the input's order.
TEST_F(ClusterTest, IsExactWhereLargeComponentsLieApart) {
  expect_exact(blobs(4300, 2, 30), 4, {.precision = Precision::f32});
  expect_exact(blobs(3600, 20, 1.5), 6,
               {.precision = Precision::f32, .distribution = Distribution::sharded});
}

TEST_F(ClusterTest, AllSearchesTogetherCostLessThanOneProductAtFewFeatures) {
  const Table points = blobs(on_gpu() ? 40'000 : 20'000, 2, 30);
  for (const ClusterOptions& kind : {ClusterOptions{}, {.radius = 0.01}, {.radius = 1000}}) {
    const Clustering found = cluster(context(), given(points), kind, {.precision = Precision::f32});
    EXPECT_LT(found.report.pairs_computed, points.rows * points.rows);
    if (world_rank() != 0) continue;
    EXPECT_TRUE(
        analysis::verify_clusters(points.view(), kind, found, {.report = found.report}).passed());
  }
}

TEST_F(ClusterTest, EqualPointsGiveNoNaN) {
  const Table points = column({0, 0, 0, 1, 10, 10, 10, 12});
  const Clustering found = cluster(context(), given(points), {.min_cluster_size = 3});
  EXPECT_EQ(heights_of(found), (std::vector<double>{0, 0, 0, 0, 1, 2, 9}));
  EXPECT_EQ(found.labels, (Codes{0, 0, 0, 0, 1, 1, 1, 1}));
  EXPECT_EQ(found.probabilities, (std::vector<double>{1, 1, 1, 0, 1, 1, 1, 0}));
}

TEST_F(ClusterTest, TiesGiveTheSameBytesUnderAnyLayoutAndAfterStops) {
  Table points = blobs(3600, 3, 20);
  for (double& value : points.values) value = std::round(12 * value);
  const Clustering whole = cluster(context(), given(points));
  const analysis::OwnedMatrix copy = on_device(points);
  const Points kept(context(), copy.view);
  expect_same(whole,
              cluster(context(), kept, {}, {.precision = Precision::f32, .kernel = "direct"}));

  const std::string path = testing::TempDir() + "pairsum-cluster-" + std::to_string(getpid());
  Options options{.checkpoint = path, .checkpoint_every_seconds = 0};
  double done = 0;
  options.on_progress = [&](const Progress& progress) {
    done = progress.pairs_done / progress.pairs_total;
  };
  int stops = 0;
  for (;; ++stops) {
    int polls = 0;
    options.should_stop = [&] { return ++polls > 1 + 8 * stops; };
    options.distribution = stops % 2 == 0 ? Distribution::sharded : Distribution::replicated;
    try {
      expect_same(whole, cluster(context(), given(points), {}, options));
      break;
    } catch (const Stopped&) {
      ASSERT_LT(stops, 100);
    }
  }
  EXPECT_GT(stops, 1);
  if (world_rank() != 0) return;
  EXPECT_EQ(done, 1);
  std::filesystem::remove(path);
}

TEST_F(ClusterTest, VerificationNoticesWrongResults) {
  const Table points = blobs(200, 2, 5);
  const ClusterOptions dbscan{.radius = 0.2};
  Clustering tree = cluster(context(), given(points));
  Clustering flat = cluster(context(), given(points), dbscan);
  const auto passes = [&](const ClusterOptions& kind, const Clustering& found) {
    return analysis::verify_clusters(points.view(), kind, found, {}).passed();
  };
  EXPECT_TRUE(passes({}, tree) && passes(dbscan, flat));
  tree.tree[0][2] *= 0.999;
  ++flat.labels[7];
  EXPECT_FALSE(passes({}, tree) || passes(dbscan, flat));
}

TEST_F(ClusterTest, RefusesBadSettings) {
  const Table points = blobs(3000, 2, 1);
  const auto refused = [&](const std::string& words, const ClusterOptions& kind,
                           const Options& options = {}) {
    expect_refusal(words, [&] { cluster(context(), given(points), kind, options); });
  };
  refused("--min-cluster-size is 1", {.min_cluster_size = 1});
  refused("at most the 3000", {.min_samples = 3001});
  refused("--min-samples is 0", {.min_samples = 0});
  refused("--radius is nan", {.radius = NAN});
  refused("give only --min-samples", {.min_cluster_size = 9, .radius = 1});
  refused("is a kernel", {}, {.metric = Metric::gaussian});
  refused("lower --min-samples", {.min_samples = 2900}, {.memory_limit = 64 << 20});
  expect_refusal("only one point", [] { cluster(context(), given(column({1}))); });
}

}  // namespace
}  // namespace pairsum::test
