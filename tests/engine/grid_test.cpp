#include "engine/schedule/grid.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace pairsum::engine {
namespace {

/// How often each source panel is credited to each target panel.
class Coverage {
 public:
  Coverage(Index targets, Index sources)
      : columns_(ceil_div(sources, kPanel)), counts_(ceil_div(targets, kPanel) * columns_) {}

  void add(const std::vector<Task>& tasks) {
    for (const Task& task : tasks) {
      add(task.targets, task.sources);
      if (task.mirror == Mirror::all) add(task.sources, task.targets);
    }
  }

  [[nodiscard]] bool once_each() const {
    return std::count(counts_.begin(), counts_.end(), 1) == std::ssize(counts_);
  }

 private:
  void add(Range targets, Range sources) {
    for (Index row = targets.begin; row < targets.end; row += kPanel) {
      for (Index column = sources.begin; column < sources.end; column += kPanel) {
        ++counts_.at(row / kPanel * columns_ + column / kPanel);
      }
    }
  }

  Index columns_;
  std::vector<int> counts_;
};

struct Sizes {
  Index targets;
  Index sources;
  bool symmetric;
};

constexpr Sizes kSizes[] = {{1, 1, true},       {129, 129, true},     {384, 384, true},
                            {5000, 5000, true}, {5121, 5121, true},   {46342, 46342, true},
                            {3, 3, false},      {5000, 5000, false},  {1, 70000, false},
                            {70000, 2, false},  {13000, 20000, false}};

TEST(Grid, SharesCoverEachPairOnce) {
  for (const auto [targets, sources, symmetric] : kSizes) {
    const Grid grid(targets, sources, grid_sizes_for(std::max(targets, sources), false).strip,
                    symmetric);
    for (const int ranks : {1, 2, 3, 8, 64}) {
      Coverage coverage(targets, sources);
      for (int rank = 0; rank < ranks; ++rank) {
        coverage.add(grid.tasks(grid.share(rank, ranks, !symmetric && ranks % 2 == 0)));
      }
      EXPECT_TRUE(coverage.once_each()) << targets << " x " << sources << " on " << ranks;
    }
  }
}

TEST(Grid, PairsOfBlocksCoverEachPairOnce) {
  for (const auto [targets, sources, symmetric] : kSizes) {
    const Index larger = std::max(targets, sources);
    const Index smaller = std::min(targets, sources);
    const GridSizes sizes = grid_sizes_for(larger, false);
    const Grid grid(targets, sources, sizes.strip, symmetric);
    Coverage coverage(targets, sources);
    for (int rank = 0; rank < 3; ++rank) {
      for (Index block = 0; block * sizes.block < smaller; ++block) {
        coverage.add(
            grid.tasks(grid.cells(block_share(larger, sizes.block, rank, 3),
                                  positions_of({block, block + 1}, sizes.block, smaller))));
      }
    }
    EXPECT_TRUE(coverage.once_each()) << targets << " x " << sources;
  }
}

TEST(Grid, RoundsCoverEachPairOnce) {
  const Grid grid(20000, 20000, grid_sizes_for(20000, false).strip, true);
  Coverage coverage(20000, 20000);
  const Intervals restored = united({{700, 900}, {3, 40}, {30, 41}});
  EXPECT_EQ(restored, (Intervals{{3, 41}, {700, 900}}));
  coverage.add(grid.tasks(restored));
  double work = 0;
  for (Intervals left = without(grid.cells(), restored); !left.empty(); work += 1e5) {
    const Intervals round = front_of(left, grid.work_before(), work);
    coverage.add(grid.tasks(round));
    left = without(left, round);
  }
  EXPECT_TRUE(coverage.once_each());
}

/// The largest share's pairs over the mean's.
double imbalance(Index count, int ranks) {
  const Grid grid(count, count, grid_sizes_for(count, false).strip, true);
  double most = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    double pairs = 0;
    for (const Task& task : grid.tasks(grid.share(rank, ranks, false))) {
      const auto area = static_cast<double>(task.targets.size() * task.sources.size());
      pairs += task.mirror == Mirror::all ? 2 * area : area;
    }
    most = std::max(most, pairs);
  }
  return most * ranks / static_cast<double>(count * count);
}

TEST(Grid, SharesAreEven) {
  EXPECT_LT(imbalance(5000, 8), 1.06);
  EXPECT_LT(imbalance(1'000'000, 8), 1.002);
  EXPECT_LT(imbalance(1'000'000, 64), 1.01);
  EXPECT_LT(imbalance(100'000'000, 512), 1.001);
}

TEST(Grid, AColumnSliceIsOneTask) {
  const Grid grid(5000, 5000, kPanel, false);
  EXPECT_EQ(grid.tasks(grid.share(1, 8, true)), (std::vector<Task>{{{0, 5000}, {640, 1280}}}));
}

}  // namespace
}  // namespace pairsum::engine
