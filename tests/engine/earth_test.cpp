// Sums over latitudes and longitudes.
#include <cmath>

#include "core/great_circle.hpp"
#include "engine/harness.hpp"

namespace pairsum::test {
namespace {

/// Places all over the Earth, each followed by one near it or near its antipode.
Table hard_places(Index count) {
  Table places = make_alpha(count, 2);
  for (Index i = 0; i + 1 < count; i += 2) {
    const double offset = i % 26 == 0 ? 0 : places(i + 1, 0) * std::pow(10, -(i / 2 % 13));
    places(i, 0) = i % 50 == 0 ? 89 : 89 * places(i, 0);
    places(i, 1) *= 179;
    places(i + 1, 0) = (i % 4 == 0 ? places(i, 0) : -places(i, 0)) + offset;
    places(i + 1, 1) = places(i, 1) + (i % 4 == 0 ? offset : 180);
  }
  return places;
}

Table identity(Index count) {
  Table alpha{count, count, std::vector<double>(count * count)};
  for (Index i = 0; i < count; ++i) alpha(i, i) = 1;
  return alpha;
}

TEST(Earth, EachGreatCircleIsThatOfASearch) {
  const Inputs inputs{hard_places(260), identity(260)};
  const Table& at = inputs.points;
  const Result result = multiply(world(), inputs, {.coordinates = Coordinates::latlon});
  for (Index i = 0; i < at.rows && world_rank() == 0; ++i) {
    for (Index j = 0; j < at.rows; ++j) {
      const double wanted = great_circle(at(i, 0), at(j, 0), at(i, 1) - at(j, 1));
      ASSERT_NEAR(result.y[i * at.rows + j], wanted, 1e-14 * wanted + 1e-11) << i << ", " << j;
    }
  }
}

TEST(Earth, SumsAreAccurateAndTheSameUnderAnyLayout) {
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    for (const Metric metric : {Metric::euclidean, Metric::matern32}) {
      Options options{.metric = metric, .precision = precision, .coordinates = Coordinates::latlon};
      if (metric != Metric::euclidean) options.bandwidth = 300;
      for (const Inputs& inputs : {Inputs{hard_places(150), identity(150)},
                                   {hard_places(700), make_alpha(700, 1)},
                                   {hard_places(400), make_alpha(400, 3), hard_places(130)}}) {
        const Result result = multiply(world(), inputs, options);
        expect_accurate(result, inputs, options);
        Options sharded = options;
        sharded.distribution = Distribution::sharded;
        expect_same_bits(result, multiply(world(), inputs, sharded));
      }
    }
  }
}

// The last weight is far too small for the first pass, and is all that the first row has.
TEST(Earth, ASmallSumKeepsItsAntipode) {
  const Inputs inputs{{3, 2, {8, 0, 8, 0, -8, 179.9999999}}, {3, 1, {1, 1, 1e-200}}};
  const Result result = multiply(world(), inputs, {.coordinates = Coordinates::latlon});
  if (world_rank() != 0) return;
  EXPECT_NEAR(result.y[0] * 1e200, great_circle(8, -8, 179.9999999), 1e-9);
}

TEST(Earth, RefusesWhatHasNoMeaningThere) {
  const Inputs inputs{hard_places(10)};
  const auto sum = [&](Options options) {
    options.coordinates = Coordinates::latlon;
    multiply(world(), inputs, options);
  };
  EXPECT_TRUE(refuses([&] { sum({.metric = Metric::manhattan}); }, {"manhattan", "project"}));
  EXPECT_TRUE(refuses([&] { sum({.metric = Metric::gaussian, .bandwidths = {1, 2}}); }, {"in km"}));
  EXPECT_TRUE(refuses([&] { sum({.kernel = gram_kernel()}); }, {"great circles"}));
}

}  // namespace
}  // namespace pairsum::test
