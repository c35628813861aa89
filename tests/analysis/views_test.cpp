#include "analysis/fixture.hpp"

namespace pairsum::test {
namespace {

class ViewsTest : public AnalysisTest {};

TEST_F(ViewsTest, AreDenseUnlessTheyHaveStrides) {
  const Table points = make_points(Data::uniform, 40, 3);
  const Codes labels = random_labels(40, 2);
  const MatrixView full = points.view();
  const MatrixView bare{.data = full.data, .rows = 40, .columns = 3};
  const MatrixView top{.data = full.data, .rows = 10, .columns = 3};
  const auto statistic = [](const Energy& result) { return result.comparisons.at(0).statistic; };

  EXPECT_EQ(silhouette(context(), bare, labels).score, silhouette(context(), full, labels).score);
  EXPECT_EQ(medoid(context(), bare, labels).sums, medoid(context(), full, labels).sums);
  EXPECT_EQ(statistic(energy(context(), bare, labels)), statistic(energy(context(), full, labels)));
  EXPECT_EQ(statistic(energy(context(), top, bare)),
            statistic(energy(context(), matrix_view(points.values.data(), 10, 3), full)));
}

}  // namespace
}  // namespace pairsum::test
