// Ranks that each have only some rows: of the points, of alpha and of the results.
#include <unistd.h>

#include <cstdio>
#include <numeric>
#include <random>

#include "engine/local_rows.hpp"
#include "engine/points/shared_nodes.hpp"
#include "engine/schedule/grid.hpp"
#include "engine/sealed_device.hpp"
#include "engine/shares/route.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/neighbours.hpp"
#include "pairsum/operator.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

struct SharedProduct {
  Inputs inputs;
  Options options;
  bool gradient = false;
  bool logs = false;

  [[nodiscard]] Index rows() const {
    return inputs.targets.rows > 0 ? inputs.targets.rows : inputs.points.rows;
  }

  /// y, the gradient and the total.
  [[nodiscard]] std::array<std::vector<double>, 3> run(const Context& context, bool local) const {
    const auto view = [&](const Table& table) { return local ? local_view(table) : table.view(); };
    Operator matrix = inputs.targets.rows > 0
                          ? Operator(context, view(inputs.targets), view(inputs.points), options)
                          : Operator(context, view(inputs.points), options);
    const Index count = local ? own_rows(rows()).size() : rows();
    std::vector<double> y(count * inputs.alpha.columns);
    std::vector<double> slopes(gradient ? count * inputs.points.columns : 0);
    double total = 0;
    if (logs) {
      matrix.apply_log_with_gradient(view(inputs.alpha), output_to(y), output_to(slopes));
    } else if (gradient) {
      total = matrix.apply_with_gradient(view(inputs.alpha), output_to(y), output_to(slopes));
    } else {
      total = matrix.apply(view(inputs.alpha), output_to(y));
    }
    return {y, slopes, {total}};
  }
};

/// One for each strategy, and for each way in which blocks travel.
std::vector<SharedProduct> shared_products() {
  const auto inputs = [](Data data, Index count, Index dim, Index columns, Index targets = 0) {
    return Inputs{make_points(data, count, dim), make_alpha(count, columns),
                  make_points(data, targets, dim, 5)};
  };
  const Options narrow{.metric = Metric::gaussian, .bandwidth = 0.004};
  return {
      {inputs(Data::clustered, 2500, 12, 3), {.kernel = gram_kernel()}},
      {inputs(Data::duplicated, 1300, 5, 2), {.precision = Precision::f32, .symmetry = false}},
      {inputs(Data::outlier, 900, 3, 1, 1700), {.metric = Metric::manhattan}, true},
      {inputs(Data::uniform, 1700, 3, 2, 900), narrow},
      {inputs(Data::uniform, 1100, 3, 1, 700), narrow, true, true},
      {inputs(Data::sparse, 1200, 6, 1), {.metric = Metric::cosine}, true},
      {inputs(Data::nested, 6000, 2, 2), {.precision = Precision::f32, .kernel = "far-field"}},
      {inputs(Data::uniform, 3000, 1, 1, 4000), {.kernel = "far-field"}},
  };
}

void expect_own_rows_of(const SharedProduct& product,
                        const std::array<std::vector<double>, 3>& whole) {
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    SharedProduct spread = product;
    spread.options.distribution = distribution;
    const auto own = spread.run(world(), true);
    EXPECT_TRUE(same_bits(own[0], own_part(whole[0], product.rows())));
    EXPECT_TRUE(same_bits(own[1], own_part(whole[1], product.rows())));
    EXPECT_TRUE(same_bits(own[2], whole[2]));
  }
}

void expect_own_neighbours(const Table& points, const Table& targets, Options options) {
  constexpr Index kK = 6;
  const Index rows = targets.rows > 0 ? targets.rows : points.rows;
  const auto search = [&](const Context& context, bool local) {
    const auto view = [&](const Table& table) { return local ? local_view(table) : table.view(); };
    const Index size = kK * (local ? own_rows(rows).size() : rows);
    std::pair found{std::vector<std::int64_t>(size), std::vector<double>(size)};
    const NeighbourOutput room{found.first.data(), found.second.data(), Memory::host, size};
    if (targets.rows > 0) {
      nearest(context, view(targets), view(points), kK, room, options);
    } else {
      nearest(context, view(points), kK, room, options);
    }
    return found;
  };
  const auto [indices, distances] = search(alone(), false);
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    options.distribution = distribution;
    const auto own = search(world(), true);
    EXPECT_EQ(own.first, own_part(indices, rows));
    EXPECT_TRUE(same_bits(own.second, own_part(distances, rows)));
  }
}

void expect_own_neighbours() {
  expect_own_neighbours(make_points(Data::duplicated, 3000, 2), {}, {});
  expect_own_neighbours(make_points(Data::binary, 1500, 9), {}, {.metric = kDotProduct});
  expect_own_neighbours(make_points(Data::clustered, 1500, 20),
                        make_points(Data::clustered, 700, 20, 5),
                        {.metric = Metric::cosine, .precision = Precision::f32});
}

TEST(LocalRows, ProductsHaveTheBitsOfTheJoinedArrayUnderAnyLayout) {
  for (const SharedProduct& product : shared_products()) {
    expect_own_rows_of(product, product.run(alone(), false));
  }
}

TEST(LocalRows, NeighboursAreThoseOfTheJoinedArrayUnderAnyLayout) { expect_own_neighbours(); }

TEST(LocalRows, LeaveTheDevicesMemoryToTheDevice) {
  if (on_gpu()) GTEST_SKIP() << "a GPU needs no stand-in";
  const WrappedDevice<SealedDevice> sealed;
  for (const SharedProduct& product : shared_products()) {
    const auto whole = product.run(world(), false);
    if (!product.logs) {
      expect_accurate({whole[0],
                       whole[2][0],
                       {.precision = product.options.precision == Precision::f32 ? Precision::f32
                                                                                 : Precision::f64,
                        .bandwidth = product.options.bandwidth}},
                      product.inputs, product.options);
    }
    expect_own_rows_of(product, whole);
  }
  expect_own_neighbours();
}

TEST(LocalRows, AnOutputMayBeLocalByItself) {
  const Inputs inputs{make_points(Data::uniform, 1000, 4), make_alpha(1000, 2)};
  const Result whole = multiply(alone(), inputs);
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    Operator matrix(world(), inputs.points.view(), {.distribution = distribution});
    std::vector<double> y(2 * own_rows(1000).size());
    matrix.apply(local_view(inputs.alpha), {y.data(), Memory::host, std::ssize(y), true});
    EXPECT_TRUE(same_bits(y, own_part(whole.y, 1000)));
    EXPECT_TRUE(refuses(
        [&] {
          matrix.apply({}, {y.data(), Memory::host, std::ssize(y), true});
        },
        {"y is local", "1000 x 1"}));
  }
}

TEST(LocalRows, ResumeFromACheckpointOfTheJoinedArray) {
  if (on_gpu() && world_size() == 1) GTEST_SKIP() << "one GPU finishes it in one round";
  SharedProduct product{{make_points(Data::clustered, 8000, 20), make_alpha(8000, 2)},
                        {.kernel = gram_kernel()}};
  const auto whole = product.run(alone(), false);
  product.options.checkpoint = testing::TempDir() + "pairsum-local-" + std::to_string(getpid());
  product.options.checkpoint_every_seconds = 0;
  product.options.distribution = Distribution::sharded;
  for (const bool local : {false, true}) {
    SharedProduct stopped = product;
    stopped.options.should_stop = [left = 2]() mutable { return --left == 0; };
    EXPECT_THROW(std::ignore = stopped.run(world(), local), Stopped);
  }
  expect_own_rows_of(product, whole);
  static_cast<void>(std::remove(product.options.checkpoint.c_str()));
}

TEST(LocalRows, ACheckpointKnowsEveryRanksAlpha) {
  const Table points = make_points(Data::uniform, 2000, 5);
  Table alpha = make_alpha(2000, 1);
  const Options options{
      .checkpoint = testing::TempDir() + "pairsum-own-" + std::to_string(getpid()),
      .checkpoint_every_seconds = 0};
  const auto apply = [&](const Options& given) {
    MatrixView unmarked = local_view(alpha);
    unmarked.local = false;
    Operator(world(), local_view(points), given).apply(unmarked, {});
  };
  Options stopping = options;
  stopping.should_stop = [] { return true; };
  EXPECT_THROW(apply(stopping), Stopped);
  alpha.values.back() = 7;
  EXPECT_TRUE(refuses([&] { apply(options); }, {"other inputs"}));
  static_cast<void>(std::remove(options.checkpoint.c_str()));
}

TEST(LocalRows, AreRefusedWithTheirPlace) {
  const std::string last = "on rank " + std::to_string(world_size() - 1);
  Table points = make_points(Data::uniform, 640, 3);
  Operator matrix(world(), local_view(points), {.distribution = Distribution::sharded});
  Table alpha = make_alpha(640, 2);
  alpha(639, 1) = NAN;
  const std::string row =
      "row " + std::to_string(639 - 640 * (world_size() - 1) * (world_size() - 1) / world_size() /
                                        world_size());
  EXPECT_TRUE(refuses([&] { matrix.apply(local_view(alpha), {}); }, {last, row, "row 639", "NaN"}));
  EXPECT_TRUE(
      refuses([&] { matrix.apply(make_alpha(641, 1).view(), {}); }, {"641 rows on rank 0"}));
  const std::vector<std::int64_t> labels(641);
  EXPECT_TRUE(refuses([&] { medoid(world(), local_view(points), labels); },
                      {"rows on rank 0", "641 labels"}));
  points(639, 2) = INFINITY;
  EXPECT_TRUE(refuses([&] { Operator(world(), local_view(points)); }, {last, row, "infinite"}));
  if (world_size() == 1) return;
  MatrixView odd = local_view(points);
  if (world_rank() == 0) odd.columns = 2;
  EXPECT_TRUE(refuses([&] { Operator(world(), odd); }, {"on rank 0", "columns"}));
}

TEST(Shares, SortAcrossRanksUnderAnyLayout) {
  const engine::Runtime& runtime = *engine::Runtime::of(world());
  std::mt19937_64 random(7);
  for (int trial = 0; trial < 10; ++trial) {
    const Index count = 100 + static_cast<Index>(random() % 900);
    std::vector<std::uint64_t> keys(count);
    for (Index i = 0; i < count; ++i) keys[i] = random() >> trial * 6 << 10 | i;
    const engine::Shares shares = engine::shares_of(runtime, own_rows(count));
    std::vector<Range> nodes;
    std::vector<Row> expected(count);
    std::iota(expected.begin(), expected.end(), 0);
    for (Range node; node.end < count;) {
      node = {node.end, std::min(count, node.end + 1 + static_cast<Index>(random() % count))};
      if (node.end <= shares[engine::holder_of(shares, node.begin)].end) continue;
      nodes.push_back(node);
      std::ranges::sort(std::span(expected).subspan(node.begin, node.size()), {},
                        [&](Row position) { return keys[position]; });
    }
    EXPECT_EQ(engine::sort_across_ranks(runtime, shares, nodes, own_part(keys, count)),
              own_part(expected, count));
  }
}

// From peers that all travel together to some that travel alone.
TEST(Shares, RouteItemsOfAnyLayout) {
  const engine::Runtime& runtime = *engine::Runtime::of(world());
  for (const Index wishes : {0, 7, 200'000}) {
    const engine::Shares shares = engine::in_rank_order(runtime, world_rank() == 1 ? 0 : 1000);
    const Range own = shares[world_rank()];
    std::vector<std::int64_t> expected(own.size());
    std::vector<Row> wanted;
    for (int rank = 0; rank < world_size(); ++rank) {
      std::mt19937_64 random(rank);
      for (Index i = 0; i < wishes * (rank % 3 + 1); ++i) {
        const auto item = static_cast<Row>(random() % shares.back().end);
        if (rank == world_rank()) wanted.push_back(item);
        if (item >= own.begin && item < own.end) expected[item - own.begin] += item;
      }
    }
    const engine::Route route(runtime, shares, wanted);
    const std::vector<Row> numbers = engine::numbers_in(own);
    const auto pulled = route.pulled(std::vector<std::int64_t>(numbers.begin(), numbers.end()));
    EXPECT_TRUE(std::ranges::equal(pulled, wanted));
    const Buffer values = engine::upload(*runtime.device, pulled);
    const Buffer sums = engine::zeroed<std::int64_t>(*runtime.device, own.size());
    route.push(Lines::of(data_of<std::int64_t>(values)), Lines::of(data_of<std::int64_t>(sums)), 1,
               MoveItems::Way::add);
    EXPECT_EQ(engine::download<std::int64_t>(*runtime.device, sums.get(), own.size()), expected);
  }
}

TEST(Shares, TakeLittleMoreThanTheirPartOfTheMemory) {
  if (world_size() < 3) GTEST_SKIP() << "it takes three ranks";
  constexpr Index kCount = 150'000;
  constexpr Index kK = 24;
  const Table points = make_points(Data::uniform, kCount, 2);
  const auto peak = [](Distribution distribution, const std::function<void(Options)>& work) {
    const WrappedDevice<MeteredDevice> meter;
    work({.precision = Precision::f32, .distribution = distribution});
    return static_cast<double>(meter->peak);
  };
  const std::function<void(Options)> product = [&](const Options& options) {
    Operator(world(), local_view(points), options).apply(local_view(make_alpha(kCount, 8)), {});
  };
  const std::function<void(Options)> search = [&](const Options& options) {
    nearest(world(), local_view(points), kK, {}, options);
  };
  for (const auto& work : {product, search}) {
    EXPECT_LT(peak(Distribution::sharded, work), 0.7 * peak(Distribution::replicated, work));
  }
}

TEST(Shares, TheNeighboursOfAClumpCountOnTheRankThatHoldsIt) {
  if (world_size() < 3) GTEST_SKIP() << "it takes three ranks";
  if (on_gpu()) GTEST_SKIP() << "a GPU does not sort so few points";
  Table points = make_points(Data::uniform, 9000, 2);
  for (Index row = 0; row < points.rows; row += 6) points(row, 0) = points(row, 1) = -1;
  // The 36 MB of the clump's lists would fit if they were spread as its rows are.
  const Range own = engine::block_share(points.rows, 1, world_rank(), world_size());
  const MatrixView view{
      .data = &points(own.begin, 0), .rows = own.size(), .columns = 2, .local = true};
  const Options options{.distribution = Distribution::sharded, .memory_limit = Index{40} << 20};
  EXPECT_TRUE(refuses([&] { within_radius(world(), view, 1e-9, options); }, {"2248500"}));
}

TEST(Shares, ASearchSendsOnlyTheBlocksThatItNeeds) {
  if (world_size() < 2) GTEST_SKIP() << "one rank sends nothing";
  const Table points = make_points(Data::uniform, 30'000, 2);
  const Report report =
      nearest(world(), points.view(), 3, {}, {.distribution = Distribution::sharded});
  EXPECT_GT(report.bytes_sent, 0);
  EXPECT_LT(report.bytes_sent, 30'000 * 120);
}

}  // namespace
}  // namespace pairsum::test
