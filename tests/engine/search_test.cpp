// Nearest neighbours and neighbours within a radius, against plain float64 code.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "core/great_circle.hpp"
#include "core/metric.hpp"
#include "engine/harness.hpp"
#include "pairsum/neighbours.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

struct Query {
  Table points{};
  Table targets{};  ///< The points, if empty.
  Index k = 0;      ///< With 0, all within the radius.
  double radius = INFINITY;

  [[nodiscard]] Index count() const { return targets.rows > 0 ? targets.rows : points.rows; }
};

Neighbourhoods search(const Context& context, const Query& query, const Options& options) {
  const MatrixView points = query.points.view();
  const bool own = query.targets.rows == 0;
  if (query.k == 0) {
    return own ? within_radius(context, points, query.radius, options)
               : within_radius(context, query.targets.view(), points, query.radius, options);
  }
  Neighbourhoods found;
  for (Index i = 0; i <= query.count(); ++i) found.starts.push_back(i * query.k);
  found.indices.resize(query.count() * query.k);
  found.distances.resize(found.indices.size());
  const NeighbourOutput output{found.indices.data(), found.distances.data()};
  found.report = own ? nearest(context, points, query.k, output, options)
                     : nearest(context, query.targets.view(), points, query.k, output, options);
  return found;
}

/// As the precision holds them. Under cosine they are unit vectors, with a feature for zero
/// vectors.
Table as_compared(const Table& given, const Options& options) {
  Table points{given.rows, given.columns + 1,
               std::vector<double>(given.rows * (given.columns + 1))};
  for (Index i = 0; i < given.rows; ++i) {
    double square = 0;
    for (Index f = 0; f < given.columns; ++f) {
      points(i, f) =
          options.precision == Precision::f32 ? static_cast<float>(given(i, f)) : given(i, f);
      square += points(i, f) * points(i, f);
    }
    if (options.metric != Metric::cosine) continue;
    for (Index f = 0; f < given.columns && square > 0; ++f) points(i, f) *= 1 / std::sqrt(square);
    points(i, given.columns) = square > 0 ? 0 : 1;
  }
  return points;
}

double plain_distance(const Table& targets, Index i, const Table& points, Index j, Metric metric) {
  if (targets(i, points.columns - 1) != points(j, points.columns - 1)) return 1;
  double sum = 0;
  if (metric == kDotProduct) {
    for (Index f = 0; f < points.columns; ++f) sum -= targets(i, f) * points(j, f);
    return sum;
  }
  for (Index f = 0; f < points.columns; ++f) {
    const double difference = targets(i, f) - points(j, f);
    sum += metric == Metric::manhattan ? std::abs(difference) : difference * difference;
  }
  if (metric == Metric::cosine) return std::min(sum / 2, 2.0);
  return metric == Metric::euclidean ? std::sqrt(sum) : sum;
}

/// Holds about `checked` targets to the same rows and the same bits, on rank 0.
void expect_exact(const Neighbourhoods& found, const Query& query, const Options& options,
                  Index checked = 60) {
  if (world_rank() != 0) return;
  const bool own = query.targets.rows == 0;
  const Table points = as_compared(query.points, options);
  const Table targets = own ? points : as_compared(query.targets, options);
  ASSERT_EQ(std::ssize(found.starts), query.count() + 1);
  for (Index i = query.count() - 1; i >= 0; i -= query.count() / checked + 1) {
    std::vector<std::pair<double, Index>> wanted;
    for (Index j = 0; j < points.rows; ++j) {
      const double distance = plain_distance(targets, i, points, j, options.metric);
      if ((!own || i != j) && distance <= query.radius) wanted.emplace_back(distance, j);
    }
    const Index count = query.k > 0 ? query.k : std::ssize(wanted);
    std::partial_sort(wanted.begin(), wanted.begin() + count, wanted.end());
    ASSERT_EQ(found.starts[i + 1] - found.starts[i], count) << "target " << i;
    for (Index n = 0; n < count; ++n) {
      const Index at = found.starts[i] + n;
      ASSERT_EQ(std::pair(found.distances[at], found.indices[at]), wanted[n])
          << "target " << i << ", neighbour " << n;
    }
  }
}

void expect_same(const Neighbourhoods& a, const Neighbourhoods& b) {
  EXPECT_TRUE(a.starts == b.starts);
  EXPECT_TRUE(a.indices == b.indices);
  EXPECT_TRUE(same_bits(a.distances, b.distances));
}

Neighbourhoods checked(const Query& query, const Options& options, Index targets = 60) {
  Neighbourhoods found = search(world(), query, options);
  expect_exact(found, query, options, targets);
  return found;
}

constexpr std::array kDistances{Metric::euclidean, Metric::sqeuclidean, Metric::cosine,
                                Metric::manhattan};

TEST(Search, IsExactOnHardData) {
  constexpr std::array<Index, 5> kDims{2, 7, 16, 50, 140};
  constexpr std::array<Index, 4> kCounts{1, 5, 15, 140};
  std::size_t turn = 0;
  for (const Data kind : kAllData) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      for (const bool separate : {false, true}) {
        const std::uint64_t draw = scramble(++turn);
        const Index dim = kDims.at(draw % 5);
        Query query{.points = make_points(kind, 900, dim, turn), .k = kCounts.at(draw / 5 % 4)};
        if (separate) query.targets = make_points(kind, 300, dim, turn + 1000);
        Options options{.metric = kDistances.at(draw / 20 % 4), .precision = precision};
        if (options.metric != Metric::manhattan && draw / 80 % 2 == 0)
          options.kernel = gram_kernel();
        if (draw / 160 % 2 == 0) options.distribution = Distribution::sharded;
        SCOPED_TRACE(testing::Message() << data_name(kind) << ", turn " << turn << ", " << dim
                                        << " features, " << metric_name(options.metric));
        const Neighbourhoods found = checked(query, options);
        // This radius is one pair's own distance, which must count as within it.
        query.radius = found.distances[found.distances.size() / 2];
        query.k = 0;
        if (turn % 3 == 0) checked(query, options);
      }
    }
  }
}

TEST(Search, RanksByDotProducts) {
  const Query three{{3, 2, {1, 0, 3, 3, 2, 0}}, {1, 2, {-1, 0}}, 3};
  EXPECT_EQ(search(world(), three, {kDotProduct}).indices, (std::vector<std::int64_t>{0, 2, 1}));
  constexpr std::array<Index, 3> kDims{2, 9, 40};
  std::size_t turn = 0;
  for (const Data kind : kAllData) {
    SCOPED_TRACE(data_name(kind));
    const Index dim = kDims.at(++turn % 3);
    Query query{.points = make_points(kind, 700, dim, turn), .k = turn % 5 == 0 ? 1 : 6};
    if (turn % 2 == 0) query.targets = make_alpha(300, dim);
    checked(query,
            {.metric = kDotProduct,
             .precision = turn / 2 % 2 == 0 ? Precision::f32 : Precision::f64,
             .distribution = turn / 4 % 2 == 0 ? Distribution::sharded : Distribution::automatic});
  }
  const Query huge{{2, 2, {1e200, 1e200, 1e200, -1e200}}, {}, 1};
  EXPECT_THROW(search(world(), huge, {kDotProduct}), InputError);
}

TEST(Search, MeasuresGreatCircles) {
  const Options options{.coordinates = Coordinates::latlon};
  const auto between = [&](std::vector<double> degrees) {
    return search(world(), {{2, 2, std::move(degrees)}, {}, 1}, options).distances[0];
  };
  EXPECT_NEAR(between({8, 0, -8, 180}), 20015.086796, 1e-6);
  EXPECT_NEAR(between({0, 179.5, 0, -179.5}), 111.19492664, 1e-8);
  EXPECT_NEAR(between({60, 10, 60, 20}), 555.44513297, 1e-8);
  EXPECT_NEAR(between({60, 10, 60, 10.0000001}), 5.559746e-6, 1e-12);
  EXPECT_TRUE(refuses([&] { between({0, 0, 100, 0}); }, {"latitude 100", "latitude first"}));
}

// Places all over the Earth, and crowds at a pole and on the date line, down to millimetres apart.
TEST(Search, IsExactOnTheSphere) {
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    Query query{.points = make_alpha(1500, 2), .k = 5};
    Table& places = query.points;
    for (Index i = 0; i < places.rows; ++i) {
      const double spread = i % 3 == 0 ? 1 : std::pow(10, -static_cast<double>(i % 10));
      places(i, 0) = i % 3 == 1 ? 90 - std::abs(places(i, 0)) * spread : 90 * places(i, 0) * spread;
      places(i, 1) = i % 3 == 1 ? 180 * places(i, 1)
                                : std::copysign(180, places(i, 1)) - 180 * places(i, 1) * spread;
      for (Index f = 0; f < 2 && precision == Precision::f32; ++f)
        places(i, f) = static_cast<float>(places(i, f));
    }
    const Options options{.precision = precision,
                          .distribution = precision == Precision::f32 ? Distribution::sharded
                                                                      : Distribution::automatic,
                          .coordinates = Coordinates::latlon};
    const Neighbourhoods found = search(world(), query, options);
    const double radius = found.distances[4];
    const Neighbourhoods within = search(world(), {.points = places, .radius = radius}, options);
    for (Index i = 0; i < places.rows; i += 11) {
      std::vector<std::pair<double, Index>> all;
      for (Index j = 0; j < places.rows; ++j) {
        if (j != i)
          all.emplace_back(great_circle(places(i, 0), places(j, 0), places(i, 1) - places(j, 1)),
                           j);
      }
      std::partial_sort(all.begin(), all.begin() + 5, all.end());
      for (Index n = 0; n < 5; ++n) {
        ASSERT_EQ(std::pair(found.distances[5 * i + n], found.indices[5 * i + n]), all[n]) << i;
      }
      ASSERT_EQ(within.starts[i + 1] - within.starts[i],
                std::ranges::count_if(all, [&](const auto& pair) { return pair.first <= radius; }));
    }
  }
}

TEST(Search, IsExactWhereStripsAreLong) {
  for (const auto& [kind, dim] :
       {std::pair{Data::uniform, 24}, {Data::surface, 13}, {Data::nested, 33}}) {
    SCOPED_TRACE(data_name(kind));
    checked({.points = make_points(kind, 12500, dim), .k = 10}, {.precision = Precision::f32});
    checked({.points = make_points(kind, 700, dim),
             .targets = make_points(kind, 12500, dim, 5),
             .k = 1},
            {.precision = Precision::f32}, 2000);
  }
}

/// On Hopper one float16 product screens such points, whatever their precision.
TEST(Search, IsExactWhereFewPairsAreNear) {
  for (const Index dim : {17, 64, 90, 128, 192, 250, 384}) {
    SCOPED_TRACE(dim);
    Query query{.points = make_points(Data::offset, 1100, dim, dim), .k = dim % 3 == 0 ? 1 : 12};
    // Near pairs that no float16 tells apart, and a point far from the others.
    for (Index f = 0; f < dim; ++f) {
      for (Index i = 1; i < 6; ++i)
        query.points(i * 200, f) = query.points(0, f) + 1e-4 * static_cast<double>((i + f) % 7);
      query.points(1099, f) *= 3;
    }
    if (dim % 64 == 0) {
      query.targets = query.points;
      query.targets.rows = 401;
    }
    const Options options{.precision =
                              dim % 5 == 0 || dim == 128 ? Precision::f64 : Precision::f32};
    query.radius = checked(query, options, dim < 100 ? 1100 : 100).distances[30];
    query.k = 0;
    checked(query, options);
  }
}

TEST(Search, SkipsNearlyAllPairsAtFewFeatures) {
  const Query query{.points = make_points(Data::uniform, 60000, 2), .k = 8};
  const Neighbourhoods found = checked(query, {.precision = Precision::f32}, 200);
  EXPECT_LT(found.report.pairs_computed, Index{60000} * 60000 / 20);
}

TEST(Search, SkipsNearlyAllPairsOnASheetThatIsTiltedInManyFeatures) {
  constexpr Index kPoints = 40000;
  constexpr Index kDim = 60;
  const Table sheet = make_points(Data::uniform, kPoints, 2);
  const Table tilt = make_alpha(kDim, 2);
  Query query{.points = make_alpha(kPoints, kDim, 5), .k = 8};
  for (Index i = 0; i < kPoints; ++i) {
    for (Index f = 0; f < kDim; ++f) {
      query.points(i, f) =
          query.points(i, f) / 1000 + sheet(i, 0) * tilt(f, 0) + sheet(i, 1) * tilt(f, 1);
    }
  }
  const Neighbourhoods found = checked(query, {.precision = Precision::f32}, 100);
  EXPECT_LT(found.report.pairs_computed, kPoints * kPoints / 5);
  expect_same(found, search(world(), query,
                            {.precision = Precision::f32, .distribution = Distribution::sharded}));
}

// The clusters overlap in every feature, and in all directions but those between them.
TEST(Search, SkipsMostPairsBetweenClustersThatOnlyPlanesPart) {
  constexpr Index kDim = 64;
  const Index count = on_gpu() ? 300'000 : 34'000;
  const Table centres = make_alpha(on_gpu() ? 40 : 12, kDim, 3);
  Query query{.points = make_alpha(count, kDim, 5), .k = 8};
  for (Index i = 0; i < count; ++i) {
    const auto own = static_cast<Index>(scramble(i) % centres.rows);
    for (Index f = 0; f < kDim; ++f)
      query.points(i, f) = 100 + query.points(i, f) + 2 * centres(own, f);
  }
  for (Index f = 0; f < kDim; ++f) query.points(7, f) = query.points(count - 1, f);
  EXPECT_LT(checked(query, {.precision = Precision::f32}, 150).report.pairs_computed,
            count * count / 3);
  query.targets = query.points;
  for (double& value : query.targets.values) value += 0.3;
  query.k = 1;
  checked(query, {.metric = Metric::cosine});
}

TEST(Search, ComputesATileOnceForBothItsSides) {
  if (!on_gpu() || world().ranks() > 1)
    GTEST_SKIP() << "only a GPU alone takes all targets at once";
  constexpr Index kPoints = 60'000;
  for (const Index dim : {100, 400}) {
    const Query query{.points = make_points(Data::uniform, kPoints, dim), .k = 15};
    EXPECT_LT(checked(query, {.precision = Precision::f32}, 40).report.pairs_computed,
              kPoints * kPoints * 7 / 8);
  }
}

TEST(Search, GivesTheSameBytesUnderAnyLayout) {
  for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
    for (const Index targets : {0, 500, 2600}) {
      for (const Index k : {0, 7}) {
        const Query query{make_points(Data::duplicated, 2000, 5),
                          make_points(Data::duplicated, targets, 5), k, k == 0 ? 0.01 : INFINITY};
        const Neighbourhoods found = checked(query, {.metric = metric});
        expect_same(found, search(world(), query,
                                  {.metric = metric,
                                   .distribution = Distribution::sharded,
                                   .kernel = gram_kernel()}));
      }
    }
  }
}

TEST(Search, TakesManyEqualPointsInLittleMemory) {
  Query query{.points = make_points(Data::uniform, 3000, 3), .k = 3};
  for (Index i = 0; i < 3000; ++i) {
    for (Index f = 0; f < 3 && i % 6 != 0; ++f) query.points(i, f) = 0.5;
  }
  checked(query, {.memory_limit = on_gpu() ? 64 << 20 : 4 << 20}, 3000);
}

TEST(Search, SkipsMostOfManyEqualPoints) {
  constexpr Index kPoints = 12'000;
  const Table uniform = make_points(Data::uniform, kPoints, 3);
  // All points are equal, or there are a few values, or half of them are zeros.
  for (const Index values : {1, 2, 20, 0}) {
    SCOPED_TRACE(values);
    Query query{.points = uniform, .k = values == 2 ? 130 : 10};
    const Options options{.distribution =
                              values == 1 ? Distribution::sharded : Distribution::automatic};
    const Index clean = search(world(), query, options).report.pairs_computed;
    for (Index i = 0; i < kPoints; ++i) {
      for (Index f = 0; f < 3; ++f) {
        query.points(i, f) = values > 0 ? uniform(static_cast<Index>(scramble(i) % values), f)
                                        : uniform(i, f) * static_cast<double>(i % 2);
      }
    }
    EXPECT_LT(checked(query, options).report.pairs_computed,
              on_gpu() ? kPoints * kPoints / 4 : clean);
  }
}

// Runs of equal points start and end anywhere in a panel, and are shorter or longer than k.
TEST(Search, KeepsTheLowestRowsOfEqualPoints) {
  for (const Index dim : {2, 20}) {
    const Table uniform = make_points(Data::uniform, 2500, dim);
    Query query{.points = uniform};
    for (Index i = 0, first = 0; i < uniform.rows; ++i) {
      if (scramble(i) % (i < 500 ? 8 : 200) == 0) first = i;
      for (Index f = 0; f < dim; ++f) query.points(i, f) = uniform(first, f);
    }
    for (const Index k : {1, 9, 140}) {
      query.k = k;
      query.targets = k == 1 ? uniform : Table{};
      expect_same(checked(query, {}, 200),
                  search(world(), query, {.distribution = Distribution::sharded}));
    }
  }
}

TEST(Search, SkipsPairsBesideAFillValue) {
  const Index count = on_gpu() ? 40'000 : 20'000;  // A GPU would not order fewer.
  const Table uniform = make_points(Data::uniform, count, 3);
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    for (Query query : {Query{.points = uniform, .k = 10}, {.points = uniform, .radius = 0.01}}) {
      const Options options{.precision = precision};
      const Index clean = search(world(), query, options).report.pairs_computed;
      for (const double fill : {1e30, 1e36, -3.4e38}) {
        SCOPED_TRACE(testing::Message() << fill << ", k = " << query.k);
        for (Index f = 0; f < 3; ++f) query.points(count - 1, f) = fill;
        EXPECT_LT(checked(query, options, 20).report.pairs_computed,
                  on_gpu() ? count * count / 2 : 3 * clean / 2);
      }
    }
  }
}

// Rows that share a fill value are near each other, and their squares to all others overflow.
TEST(Search, IsExactAmongFillValues) {
  std::size_t turn = 0;
  for (const Data kind : {Data::uniform, Data::clustered, Data::duplicated}) {
    for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean, Metric::manhattan}) {
      SCOPED_TRACE(testing::Message() << data_name(kind) << ", " << metric_name(metric));
      const std::uint64_t draw = scramble(++turn);
      Query query{.points = make_points(kind, 900, turn % 2 == 0 ? 3 : 24), .k = 5};
      for (Index i = 0; i < 900; i += 15) query.points(i, i % 2) = i % 7 == 0 ? -3e38 : 1e36;
      const Options options{
          .metric = metric,
          .precision = draw % 3 == 0 ? Precision::f64 : Precision::f32,
          .distribution = draw / 3 % 2 == 0 ? Distribution::sharded : Distribution::automatic};
      query.radius = checked(query, options, 900).distances[9];
      query.k = 0;
      checked(query, options, 900);
    }
  }
}

TEST(Search, RanksAllPointsWhenAskedTo) {
  Query query{.points = {3000, 1, std::vector<double>(3000)}, .targets = {1, 1, {0}}, .k = 3000};
  std::iota(query.points.values.rbegin(), query.points.values.rend(), 0);
  const Neighbourhoods found = checked(query, {});
  EXPECT_EQ(found.indices[2499], 500);
  EXPECT_EQ(found.distances[2499], 2499);
}

TEST(Search, KeepsSmallDistancesBesideHugeOnes) {
  for (const double huge : {1e37, 1e300}) {
    const double tiny = huge > 1e38 ? 1e-300 : 1e-30;
    const Query query{.points = {5, 1, {3 * tiny, huge, tiny, 0, 7 * tiny}}, .k = 2};
    const Precision precision = huge > 1e38 ? Precision::f64 : Precision::f32;
    const Neighbourhoods found = search(world(), query, {.precision = precision});
    EXPECT_EQ(found.indices, (std::vector<std::int64_t>{2, 3, 0, 2, 3, 0, 2, 0, 0, 2}));
    EXPECT_NEAR(found.distances[0] / tiny, 2, 1e-6);
  }
}

TEST(Search, ResumesToTheSameBytes) {
  const std::string path = testing::TempDir() + "pairsum-search-" + std::to_string(getpid());
  for (const Index k : {0, 6}) {
    const Query query{.points = make_points(Data::clustered, 1500, 9),
                      .k = k,
                      .radius = k == 0 ? 1e-3 : INFINITY};
    const Neighbourhoods whole = checked(query, {});
    int stops = 0;
    for (Options options{.checkpoint = path, .checkpoint_every_seconds = 0};; ++stops) {
      int polls = 0;
      options.should_stop = [&] { return ++polls > 1; };
      options.distribution = stops % 2 == 0 ? Distribution::sharded : Distribution::replicated;
      try {
        expect_same(whole, search(world(), query, options));
        options.should_stop = {};
        expect_same(whole, search(world(), query, options));
        break;
      } catch (const Stopped&) {
        ASSERT_LT(stops, 100);
      }
    }
    EXPECT_GT(stops, 0);
    if (world_rank() == 0) std::filesystem::remove(path);
  }
}

TEST(Search, RefusesWhatHasNoAnswerOrWouldNotFit) {
  const Table points = make_points(Data::uniform, 9000, 2);
  const auto ask = [&](Index k, const Options& options = {}) {
    return [=, &points] { nearest(world(), points.view(), k, {}, options); };
  };
  const auto within = [&](const Table& table, double radius) {
    return [=] { within_radius(world(), table.view(), radius, {.memory_limit = 48 << 20}); };
  };
  EXPECT_TRUE(refuses(ask(0), {"k is 0", "at least 1"}));
  EXPECT_TRUE(refuses(ask(9000), {"k is 9000", "only 8999"}));
  EXPECT_TRUE(refuses(ask(1, {.metric = Metric::gaussian}), {"kernel", "euclidean"}));
  EXPECT_TRUE(refuses(ask(8000, {.memory_limit = 48 << 20}), {"8000 neighbours", "fewer"}));
  EXPECT_TRUE(refuses(within(points, -1), {"radius is -1"}));
  EXPECT_TRUE(refuses(within(points, NAN), {"radius is nan"}));
  EXPECT_TRUE(refuses(within(points, 2), {"about 8.1e+07 pairs", "smaller radius"}));
  EXPECT_TRUE(refuses(within(make_points(Data::uniform, 2000, 2), 2), {"3998000 pairs"}));
}

// The launches for a few targets are queued together, and those after an overflow are repeated.
TEST(Search, IsExactWhereLaterPointsComeEverNearer) {
  Query query{make_points(Data::uniform, 20'000, 40), make_points(Data::uniform, 3, 40, 2), 7};
  for (Index i = 0; i < query.points.rows; ++i)
    query.points(i, 0) = 2 - 1e-4 * static_cast<double>(i);
  for (Index i = 9000; i < 9700; ++i) {
    for (Index f = 1; f < 40; ++f)
      query.points(i, f) = query.targets(1, f) + 0.3 * query.points(i, f);
  }
  const Options options{.precision = Precision::f32};
  expect_exact(search(world(), query, options), query, options);
}

TEST(Search, OppositeVectorsLieWithinACosineRadiusOfTwo) {
  const Query query{{2, 3, {1, 1, 1, -1, -1, -1}}, {}, 0, 2};
  EXPECT_EQ(search(world(), query, {Metric::cosine}).distances, std::vector<double>(2, 2));
}

}  // namespace
}  // namespace pairsum::test
