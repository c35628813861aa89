// The checks of neighbours, gradients and log-sums pass right results and notice wrong ones.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "analysis/verify.hpp"

namespace pairsum::analysis {
namespace {

using Values = std::vector<double>;

MatrixView view_of(const Values& values, Index columns = 1) {
  return matrix_view(values.data(), std::ssize(values) / columns, columns);
}

TEST(VerifyTest, NeighboursMustBeTheRightRowsInTheRightOrder) {
  for (const double unit : {1.0, 0x1p-700, 0x1p700}) {
    const Values points{unit, -unit, unit, 5 * unit};
    const Values origin{0};
    const MatrixView target = view_of(origin);
    const auto passes = [&](const std::vector<Index>& rows, Values distances,
                            std::optional<double> radius = {}) {
      for (double& distance : distances) distance *= unit;
      const std::array<Index, 2> starts{0, std::ssize(rows)};
      return verify_neighbours(&target, view_of(points), {starts, rows, distances}, radius, {})
          .passed();
    };
    EXPECT_TRUE(passes({0, 1}, {1, 1}));
    EXPECT_FALSE(passes({1, 0}, {1, 1}));
    EXPECT_FALSE(passes({0, 2}, {1, 1}));
    EXPECT_FALSE(passes({0, 0}, {1, 1}));
    EXPECT_FALSE(passes({0, 4}, {1, 1}));
    EXPECT_FALSE(passes({0, 1}, {1, 1 + 1e-9}));
    EXPECT_FALSE(passes({0, 1}, {1, NAN}));
    EXPECT_TRUE(passes({0, 1, 2}, {1, 1, 1}, unit));
    EXPECT_TRUE(passes({}, {}, unit / 2));
    EXPECT_FALSE(passes({0, 1}, {1, 1}, unit));
    EXPECT_FALSE(passes({0, 1, 2, 3}, {1, 1, 1, 5}, unit));
  }
  const Values equal{4, 4};
  const auto passes = [&](const std::vector<Index>& rows) {
    return verify_neighbours(nullptr, view_of(equal),
                             {std::vector<Index>{0, 1, 2}, rows, Values{0, 0}}, {}, {})
        .passed();
  };
  EXPECT_TRUE(passes({1, 0}));
  EXPECT_FALSE(passes({0, 0}));
}

TEST(VerifyTest, GradientsAndTheirSums) {
  const Values points{0, 0, 3, 4};
  const auto passes = [&](const Values& y, const Values& gradient) {
    return verify_gradient(view_of(points, 2), view_of(points, 2), {}, y, gradient, {}).passed();
  };
  EXPECT_TRUE(passes({5, 5}, {-0.6, -0.8, 0.6, 0.8}));
  EXPECT_FALSE(passes({5, 5}, {-0.6, -0.8, 0.6, 0.8 + 1e-10}));
  EXPECT_FALSE(passes({5, 5}, {NAN, -0.8, 0.6, 0.8}));
  EXPECT_FALSE(passes({5, 5 + 1e-10}, {-0.6, -0.8, 0.6, 0.8}));
}

TEST(VerifyTest, LogSumsFarInTheTail) {
  const Values points{0, 200};
  const Values target{0};
  const Method method{Metric::gaussian, {.bandwidth = 1}};
  const auto passes = [&](const Values& logs, const Values& log_y, const Values& gradient) {
    return verify_log_sum(view_of(target), view_of(points), view_of(logs), log_y, gradient, method)
        .passed();
  };
  const double none = -HUGE_VAL;
  EXPECT_TRUE(passes({none, 0}, {-20000}, {200}));
  EXPECT_FALSE(passes({none, 0}, {-20000 + 1e-6}, {}));
  EXPECT_FALSE(passes({none, 0}, {none}, {}));
  EXPECT_FALSE(passes({none, 0}, {-20000}, {200.001}));
  EXPECT_TRUE(passes({none, none}, {none}, {0}));
  EXPECT_FALSE(passes({none, none}, {-1e300}, {}));
}

}  // namespace
}  // namespace pairsum::analysis
