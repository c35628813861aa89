// Every kernel of a back end against the contract of core/kernel.hpp, element by element.
#include <array>
#include <cmath>

#include "core/synthetic.hpp"
#include "kernels/suite.hpp"

namespace pairsum::test {
namespace {

// Cosine is the squared distance to a kernel.
constexpr std::array kMetrics{Metric::euclidean, Metric::sqeuclidean, Metric::manhattan,
                              Metric::gaussian,  Metric::laplacian,   Metric::matern32,
                              Metric::matern52};

const std::vector<Plan> kRows{{}};
const std::vector<Plan> kSymmetric{{.symmetric = true}};
const std::vector<Plan> kEitherCredit{{}, {.symmetric = true}};

/// Runs of labels with random lengths from 1 to `longest`.
Input labelled(Index sources, Index longest) {
  Input input = mixed(sources, 1);
  for (std::int32_t label = 0; std::ssize(input.labels) < sources; ++label) {
    input.labels.insert(input.labels.end(), 1 + random_word(longest, label) % longest, label);
  }
  input.labels.resize(sources);
  return input;
}

TEST_P(Kernels, EveryDimension) {
  for (const Index dim :
       {1, 2, 3, 4, 5, 8, 16, 17, 33, 50, 64, 65, 100, 128, 129, 150, 256, 300, 1025}) {
    const Index n = 257 + dim % 100;
    check({.dim = dim, .sources = n}, {mixed(n, 1), one_hot(n, 3)}, kEitherCredit);
    check({kMetrics.at(dim % kMetrics.size()), Data::duplicated, dim, n, 0, 384},
          {one_hot(n, 1, n - 1), one_hot(n, 16)}, kSymmetric);
  }
}

TEST_P(Kernels, EveryFormula) {
  for (const Metric metric : kMetrics) {
    for (const Index dim : {3, 50, 140}) {
      check({metric, Data::duplicated, dim, 200}, {ones(200), one_hot(200, 16), one_hot(200, 70)},
            kEitherCredit);
    }
  }
}

TEST_P(Kernels, AnyNumberOfPoints) {
  for (const Index n : {1, 2, 3, 31, 127, 128, 129, 383, 384, 385, 769}) {
    for (const Index dim : {2, 40}) {
      check({.dim = dim, .sources = n, .strip = n < 200 ? 128 : 384}, {ones(n), mixed(n, 3)},
            kEitherCredit);
    }
  }
}

TEST_P(Kernels, SeparateTargets) {
  for (const auto& [targets, sources] :
       {std::pair<Index, Index>{1, 1}, {1, 3000}, {9, 800}, {3000, 1}, {800, 9}, {450, 530}}) {
    for (const Index dim : {3, 100}) {
      check({Metric::euclidean, Data::clustered, dim, sources, targets, 384},
            {mixed(sources, 1), mixed(sources, 70), labelled(sources, 200)},
            {{}, {.grouping = Grouping::calls}});
    }
  }
}

TEST_P(Kernels, ManyColumnsInAnyBatches) {
  constexpr Index kPoints = 410;
  for (const Index dim : {3, 33, 200}) {
    const Shape shape{Metric::euclidean, Data::grouped, dim, kPoints, 0, dim == 33 ? 128 : 384};
    check(shape, {mixed(kPoints, 3), mixed(kPoints, 16), mixed(kPoints, 21)},
          {{}, {.batch = 1}, {true}, {true, Grouping::tall, 2}, {true, Grouping::tall, 7}});
    check(shape, {mixed(kPoints, 70), mixed(kPoints, 130)},
          {{}, {.batch = 64}, {true}, {true, Grouping::tall, 23}});
  }
}

// Hopper multiplies these by the weights in the kernel that computes them.
TEST_P(Kernels, SomeDozenColumnsInAnyBatches) {
  for (const Index dim : {9, 50, 100, 128}) {
    const Index n = dim == 100 && on_gpu() ? 1300 : 410;
    for (const Data data : {Data::grouped, Data::duplicated}) {
      check({Metric::euclidean, data, dim, n, 0, dim == 50 ? 128 : 384},
            {mixed(n, 35 + dim % 29), one_hot(n, 64, dim)},
            {{}, {false, Grouping::cells, 23}, {true}, {true, Grouping::calls}});
    }
  }
  check({Metric::euclidean, Data::uniform, 70, 530, 150, 384}, {mixed(530, 50)}, kRows);
}

// Hopper takes one product for strips that lie far apart. These lie on both sides of that limit.
TEST_P(Kernels, EachDistanceBetweenTightStrips) {
  constexpr Index kPoints = 640;
  for (const Index dim : {50, 66, 128}) {
    for (const double apart : {8.0, 18.0, 24.0, 1000.0}) {
      // Equal features round alike, so their errors do not average out.
      Table points = make_points(dim == 66 ? Data::uniform : Data::constant, kPoints, dim);
      const double radius = std::sqrt(static_cast<double>(dim)) / 2;
      for (Index i = 0; i < kPoints; ++i) points(i, i / kPanel) += apart * radius;
      check(Problem(GetParam(), {.dim = dim, .sources = kPoints}, points,
                    fmt::format("{} apart", apart)),
            {one_hot(kPoints, 1, 77), one_hot(kPoints, 64, 5), one_hot(kPoints, 70)}, kSymmetric);
    }
  }
}

// A sum must keep its small weights where its large one meets a small distance, or none.
TEST_P(Kernels, WeightsOfAnyRange) {
  constexpr Index kPoints = 530;
  const auto uneven = [](Index columns) {
    Input input{{kPoints, columns, std::vector<double>(kPoints * columns)}};
    for (Index c = 0; c < columns; ++c) {
      for (Index j = 0; j < kPoints; ++j) {
        input.alpha(j, c) = j == 7 * c ? 1 : std::ldexp(1.37, -5 - static_cast<int>(c % 45));
      }
    }
    return input;
  };
  for (const Data data : {Data::uniform, Data::duplicated, Data::outlier, Data::heavy_tailed}) {
    for (const auto& [metric, dim] : {std::pair<Metric, Index>{Metric::euclidean, 1},
                                      {Metric::euclidean, 30},
                                      {Metric::gaussian, 9}}) {
      check({metric, data, dim, kPoints}, {uneven(27), uneven(47), uneven(75)}, kSymmetric);
    }
  }
}

TEST_P(Kernels, SameBitsForAnyGrouping) {
  std::vector<Plan> plans;
  for (const auto grouping : {Grouping::tall, Grouping::wide, Grouping::cells, Grouping::calls}) {
    plans.push_back({false, grouping});
    plans.push_back({true, grouping});
  }
  for (const auto& [strip, n] : {std::pair<Index, Index>{128, 600}, {384, 1400}, {768, 1700}}) {
    for (const Index dim : {3, 50}) {
      check({Metric::euclidean, Data::grouped, dim, n, 0, strip}, {mixed(n, 1), mixed(n, 3)},
            plans);
    }
  }
  check({Metric::gaussian, Data::clustered, 150, 800, 0, 384}, {mixed(800, 1), mixed(800, 70)},
        plans);
}

TEST_P(Kernels, SumsByLabel) {
  for (const auto& [strip, dim] : {std::pair<Index, Index>{128, 50}, {384, 3}, {768, 140}}) {
    const Index n = strip + 301;
    const Shape shape{Metric::euclidean, Data::grouped, dim, n, 0, strip};
    check(shape, {labelled(n, 1'000'000), labelled(n, 300), labelled(n, 60)},
          {{}, {.batch = 3}, {false, Grouping::calls, 20}});
    check(shape, {labelled(n, 5), labelled(n, 1)}, {{}, {false, Grouping::cells, 101}});
  }
  check({Metric::manhattan, Data::uniform, 9, 300}, {labelled(300, 40)}, {{}, {.batch = 1}});
  check({Metric::matern52, Data::uniform, 20, 300}, {labelled(300, 40)}, {{}, {.batch = 1}});
}

TEST_P(Kernels, EachDistanceOfHardData) {
  constexpr Index kPoints = 170;
  const std::vector inputs{ones(kPoints), one_hot(kPoints, 16, kPoints / 3),
                           one_hot(kPoints, kPoints)};
  for (const Data data : kAllData) {
    for (const Index dim : {3, 16, 100, 300}) {
      check({Metric::euclidean, data, dim, kPoints}, inputs, kSymmetric);
    }
    check({Metric::sqeuclidean, data, 128, kPoints}, inputs, kRows);
    check({Metric::gaussian, data, 64, kPoints}, inputs, kSymmetric);
  }
}

// Near pairs then lie in different strips, whose centres differ.
TEST_P(Kernels, EachDistanceAcrossStrips) {
  constexpr Index kPoints = 420;
  for (const Data data : {Data::curve, Data::surface, Data::nested, Data::heavy_tailed}) {
    for (const auto& [metric, dim] : {std::pair<Metric, Index>{Metric::euclidean, 12},
                                      {Metric::sqeuclidean, 40},
                                      {Metric::matern52, 150}}) {
      check({metric, data, dim, kPoints}, {one_hot(kPoints, 30, 117), one_hot(kPoints, 105, 1)},
            kSymmetric);
    }
  }
}

TEST_P(Kernels, SixteenThousandFeatures) {
  constexpr Index kPoints = 24;
  for (const auto& [metric, data] : {std::pair{Metric::euclidean, Data::uniform},
                                     {Metric::euclidean, Data::correlated},
                                     {Metric::euclidean, Data::constant},
                                     {Metric::sqeuclidean, Data::constant},
                                     {Metric::euclidean, Data::drifting},
                                     {Metric::sqeuclidean, Data::drifting},
                                     {Metric::gaussian, Data::drifting},
                                     {Metric::manhattan, Data::constant}}) {
    check({metric, data, 16'384, kPoints}, {one_hot(kPoints, kPoints)}, kSymmetric);
  }
}

// On a GPU each block of threads then takes several tiles, and tile buffers are reused.
TEST_P(Kernels, MoreTilesThanProcessors) {
  const Index n = on_gpu() ? 9000 : 2000;
  for (const auto& [strip, dim] : {std::pair<Index, Index>{128, 100}, {384, 3}, {1536, 260}}) {
    const Shape shape{Metric::euclidean, Data::grouped, dim, n, 0, strip};
    check(shape, {mixed(n, 1), mixed(n, 70)}, {{true}, {true, Grouping::cells}});
    check(shape, {labelled(n, 700)}, {{}, {false, Grouping::cells}});
  }
}

// A pipeline stage that is refilled too early spoils a few tiles among millions, which neither the
// sampled reference nor compute-sanitizer sees. But it spoils different ones each time.
TEST_P(Kernels, SameBitsUnderFullLoad) {
  if (device_->info().compute_capability < 80)
    GTEST_SKIP() << "only kernels with a pipeline have this race";
  const Index n = 100'000;
  const std::vector<Plan> repeats(3, {.symmetric = true});
  for (const auto& [dim, columns] : {std::pair<Index, Index>{16, 1},
                                     {80, 1},
                                     {80, 2},
                                     {112, 2},
                                     {140, 1},
                                     {12, 50},
                                     {100, 64},
                                     {40, 12}}) {
    check({Metric::euclidean, Data::uniform, dim, n, 0, 12'288}, {mixed(n, columns)}, repeats);
  }
}

// Every path once, and small enough for compute-sanitizer.
TEST_P(Kernels, Sanitize) {
  constexpr Index kPoints = 400;
  for (const Index dim : {3, 12, 100, 270}) {
    const Shape shape{Metric::euclidean, Data::grouped, dim, kPoints, 0, 384};
    check(shape, {mixed(kPoints, 1)}, {{}, {true, Grouping::calls}});
    check(shape, {mixed(kPoints, 5), mixed(kPoints, 9), mixed(kPoints, 43), mixed(kPoints, 75)},
          kSymmetric);
    check(shape, {labelled(kPoints, 90)}, {{.batch = 6}});
  }
  check({Metric::matern32, Data::duplicated, 100, 130, 5}, {mixed(130, 1)}, kRows);
  check({Metric::manhattan, Data::outlier, 20, 130}, {mixed(130, 1)}, kSymmetric);
}

// With so many sources, a GPU's blocks of threads refill the stages of their pipelines.
TEST_P(Kernels, SanitizeLongRuns) {
  const Index n = on_gpu() ? 220'000 : 3000;
  check({Metric::euclidean, Data::uniform, 50, n, 5, 24'576}, {mixed(n, 1), mixed(n, 3)}, kRows);
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::Values(Precision::f64, Precision::f32),
                         precision_name);

}  // namespace
}  // namespace pairsum::test
