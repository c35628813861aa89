// Every kernel of a back end against core/epilogues.hpp: near sources, scaled sums and gradients.
// Also stretches, and the worst case of the repair limits.
#include <array>
#include <cmath>

#include "kernels/suite.hpp"

namespace pairsum::test {
namespace {

/// They reach each of the kernels that a GPU chooses by the number of features.
constexpr std::array<Index, 8> kRouteDims{2, 3, 7, 12, 50, 100, 140, 300};
constexpr std::array kDecaying{Metric::gaussian, Metric::laplacian, Metric::matern32,
                               Metric::matern52};
constexpr std::array kAllTerms{ScaledSum::Terms::all, ScaledSum::Terms::others,
                               ScaledSum::Terms::slopes};

/// Values of `Shape::largest_argument`. Under the second, most terms underflow float64.
constexpr double kWideBandwidth = 12;
constexpr double kNarrowBandwidth = 10'000;

const std::vector<Plan> kOneCall{{}};
const std::vector<Plan> kAnyTasks{{}, {.grouping = Grouping::calls}, {.grouping = Grouping::parts}};

/// Ragged, and with either size of strip as `turn` rises. The sources fill several strips, and so
/// do the targets unless the reference would be slow.
Shape shape_for(Metric metric, Data data, Index dim, Index turn, double largest_argument = 0) {
  if (turn % 2 == 0) return {metric, data, dim, 270, 137, kPanel, largest_argument};
  return {metric, data, dim, 401, dim == 3 ? 0 : 40, kStripUnit, largest_argument};
}

/// Points ±s·(1, b, b, ...) and some at 0, which is then the centre. Each product of small features
/// is about `ulps` of the last place of the huge one's, so a running sum rounds them all the same
/// way. The s make near duplicates, and pairs on both sides of any repair limit.
Table one_huge_feature(Index rows, Index dim, double ulps, Precision precision) {
  const double small = std::sqrt(ulps * (precision == Precision::f32 ? 0x1p-23 : 0x1p-52));
  Table points = make_points(Data::uniform, rows, dim);
  double size = 1;
  for (Index i = 0; i < rows; ++i) {
    size = i % 3 == 0 ? std::exp2(2 * points(i, 0)) : size * (1 + std::pow(10, -1 - i % 7));
    const double s = i % 10 == 9 ? 0 : i / 3 % 2 == 0 ? size : -size;
    for (Index k = 0; k < dim; ++k) points(i, k) = k == 0 ? s : s * small;
  }
  return points;
}

/// A search takes its targets in batches, so the arrays need not start at position 0.
std::vector<Plan> search_plans(const Problem& problem) {
  const Index strip = problem.shape().strip;
  return {
      {},
      {.grouping = Grouping::parts, .first_target = problem.targets().rows > strip ? strip : 0}};
}

constexpr std::array kListings{Listing::within, Listing::crowded, Listing::nearest};

TEST_P(Kernels, NearSources) {
  Index turn = 0;
  for (const Index dim : kRouteDims) {
    for (const auto& [metric, data] : {std::pair{Metric::euclidean, Data::duplicated},
                                       {Metric::sqeuclidean, Data::nested},
                                       {Metric::manhattan, Data::binary}}) {
      const Problem problem(GetParam(), shape_for(metric, data, dim, turn++));
      // The problems of one dimension take both interleavings between them.
      const std::int32_t interleaving = metric == Metric::sqeuclidean ? 0 : 5;
      for (const Listing listing : kListings) {
        attempt(problem, near_trial(problem, listing, interleaving), search_plans(problem));
      }
    }
  }
}

TEST_P(Kernels, NearSourcesOfHardData) {
  Index turn = 0;
  for (const Data data : kAllData) {
    for (const bool may_screen : {false, true}) {
      const Index dim = may_screen ? 40 : kRouteDims.at(turn++ % kRouteDims.size());
      const Problem problem(GetParam(),
                            {.data = data, .dim = dim, .sources = 140, .may_screen = may_screen});
      attempt(problem, near_trial(problem, Listing::all, 5), kOneCall);
      attempt(problem, near_trial(problem, Listing::nearest, 5), kOneCall);
    }
  }
}

// Hopper's screen is compiled for each of these sizes.
TEST_P(Kernels, NearSourcesThroughAScreen) {
  Index turn = 0;
  for (const Index dim : {17, 50, 90, 100, 140, 256, 300}) {
    Shape shape =
        shape_for(Metric::euclidean, dim < 100 ? Data::clustered : Data::duplicated, dim, turn++);
    shape.may_screen = true;
    const Problem problem(GetParam(), shape);
    for (const Listing listing : kListings) {
      attempt(problem, near_trial(problem, listing, dim == 50 ? 0 : 5), search_plans(problem));
    }
  }
}

TEST_P(Kernels, NearSourcesOfMirroredTiles) {
  for (const auto& [dim, may_screen] :
       {std::pair{12, false}, {100, false}, {140, false}, {50, true}, {300, true}}) {
    const Problem problem(GetParam(), {.data = dim < 100 ? Data::clustered : Data::duplicated,
                                       .dim = dim,
                                       .sources = 270 + dim,
                                       .strip = dim == 140 ? kStripUnit : kPanel,
                                       .may_screen = may_screen});
    for (const Listing listing : {Listing::within, Listing::crowded})
      attempt(problem, near_trial(problem, listing, dim == 12 ? 0 : 5), {{.symmetric = true}});
  }
}

TEST_P(Kernels, ScaledSums) {
  Index turn = 0;
  for (const Index dim : kRouteDims) {
    // The Gaussian has code of its own, and the other kernels share theirs.
    for (const Metric metric : {Metric::gaussian, kDecaying.at(1 + turn % 3)}) {
      const bool narrow = (turn / 2 + turn) % 2 == 0;
      const Problem problem(
          GetParam(), shape_for(metric, turn % 3 == 1 ? Data::clustered : Data::duplicated, dim,
                                turn / 4 + turn, narrow ? kNarrowBandwidth : kWideBandwidth));
      for (const auto terms : kAllTerms)
        attempt(problem, scaled_sum_trial(problem, terms), kAnyTasks);
      attempt(problem, gradient_trial(problem, Weighting::shifted), kAnyTasks);
      ++turn;
    }
  }
}

// Squared distances have none here: their gradient needs no pairs.
TEST_P(Kernels, Gradients) {
  Index turn = 0;
  for (const Index dim : kRouteDims) {
    for (const Metric metric : {Metric::euclidean, Metric::manhattan, kDecaying.at(turn / 3 % 4)}) {
      const Problem problem(GetParam(),
                            shape_for(metric, Data::duplicated, dim, turn++, kWideBandwidth));
      attempt(problem, gradient_trial(problem, Weighting::with_y), kAnyTasks);
      attempt(problem, gradient_trial(problem, Weighting::one_source), kOneCall);
    }
  }
}

// The tensor cores multiply only tiles without a near pair, which separate targets give them.
TEST_P(Kernels, GradientsOfHardData) {
  Index turn = 0;
  for (const Data data : kAllData) {
    for (const Metric metric : {Metric::euclidean, kDecaying.at(turn / 2 % 4)}) {
      const Index dim = kRouteDims.at((4 + turn / 2 + turn % 2 * 3) % kRouteDims.size());
      const Problem problem(GetParam(), {metric, data, dim, 260, 24});
      attempt(problem, gradient_trial(problem, Weighting::plain), kOneCall);
      attempt(problem, gradient_trial(problem, Weighting::one_source), kOneCall);
      ++turn;
    }
  }
}

TEST_P(Kernels, Stretches) {
  Index turn = 0;
  for (const Index dim : kRouteDims) {
    Shape shape{kDecaying.at(turn % 4),
                turn % 3 == 1 ? Data::uniform : Data::duplicated,
                dim,
                170,
                0,
                turn % 3 == 2 ? kPanel : kStripUnit,
                kWideBandwidth,
                true};
    const Problem problem(GetParam(), shape);
    check(problem, {mixed(170, 1), one_hot(170, 3), one_hot(170, 16), one_hot(170, 70)},
          {{}, {.symmetric = true}});
    for (const Weighting weighting : {Weighting::with_y, Weighting::shifted}) {
      attempt(problem, gradient_trial(problem, weighting), kOneCall);
    }
    attempt(problem, scaled_sum_trial(problem, kAllTerms.at(turn++ % 3)), kOneCall);
  }
}

// The sums show each entry of the kernels for many columns, and the lists each one of the others.
TEST_P(Kernels, EachDistanceBesideOneHugeFeature) {
  constexpr Index kPoints = 90;
  for (const Index dim : {12, 48, 128, 140, 300}) {
    // Rounding to nearest loses the first and doubles the second. Truncation loses the third.
    for (const double ulps : {0.45, 0.55, 0.95}) {
      const Table points = one_huge_feature(kPoints, dim, ulps, GetParam());
      for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean}) {
        const Problem problem(GetParam(), {.metric = metric, .dim = dim, .sources = kPoints},
                              points, fmt::format("one huge feature, {} ulps", ulps));
        check(problem, {one_hot(kPoints, 1), one_hot(kPoints, 16), one_hot(kPoints, kPoints)},
              {{.symmetric = true}});
        attempt(problem, near_trial(problem, Listing::all, 0), kOneCall);
      }
    }
  }
}

// Each of these epilogues once on every path, and small enough for compute-sanitizer.
TEST_P(Kernels, SanitizeEpilogues) {
  for (const Index dim : {3, 12, 100, 270}) {
    Shape shape{Metric::euclidean, Data::duplicated, dim, 390, 70, kStripUnit, kWideBandwidth};
    const Problem distances(GetParam(), shape);
    attempt(distances, near_trial(distances, Listing::crowded, 5), kOneCall);
    attempt(distances, gradient_trial(distances, Weighting::with_y), kOneCall);

    shape.data = Data::uniform;
    shape.may_screen = dim >= 100;
    const Problem screened(GetParam(), shape);
    attempt(screened, near_trial(screened, Listing::nearest, 5), kOneCall);
    const Problem mirrored(GetParam(),
                           {.dim = dim, .sources = 140, .may_screen = shape.may_screen});
    attempt(mirrored, near_trial(mirrored, Listing::within, 5), {{.symmetric = true}});

    shape.metric = dim == 12 ? Metric::gaussian : Metric::matern32;
    shape.may_screen = false;
    shape.stretched = dim != 100;
    const Problem decaying(GetParam(), shape);
    attempt(decaying, scaled_sum_trial(decaying, kAllTerms.at(dim / 12 % 3)), kOneCall);
    attempt(decaying, gradient_trial(decaying, Weighting::shifted), kOneCall);
  }
}

}  // namespace
}  // namespace pairsum::test
