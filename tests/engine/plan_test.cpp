#include "engine/plan.hpp"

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
      add(task.rows, task.columns);
      if (task.credit == Credit::both) add(task.columns, task.rows);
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

TEST(Plan, SharesCoverEachPairOnce) {
  for (const auto [targets, sources, symmetric] : kSizes) {
    const Plan plan(targets, sources, grain_for(std::max(targets, sources), false).strip,
                    symmetric);
    for (const int ranks : {1, 2, 3, 8, 64}) {
      Coverage coverage(targets, sources);
      for (int rank = 0; rank < ranks; ++rank) {
        coverage.add(plan.tasks(plan.share(rank, ranks, !symmetric && ranks % 2 == 0)));
      }
      EXPECT_TRUE(coverage.once_each()) << targets << " x " << sources << " on " << ranks;
    }
  }
}

TEST(Plan, PairsOfBlocksCoverEachPairOnce) {
  for (const auto [targets, sources, symmetric] : kSizes) {
    const Index larger = std::max(targets, sources);
    const Index smaller = std::min(targets, sources);
    const Grain grain = grain_for(larger, false);
    const Plan plan(targets, sources, grain.strip, symmetric);
    Coverage coverage(targets, sources);
    for (int rank = 0; rank < 3; ++rank) {
      for (Index block = 0; block * grain.block < smaller; ++block) {
        coverage.add(
            plan.tasks(plan.cells(block_share(larger, grain.block, rank, 3),
                                  positions_of({block, block + 1}, grain.block, smaller))));
      }
    }
    EXPECT_TRUE(coverage.once_each()) << targets << " x " << sources;
  }
}

TEST(Plan, RoundsCoverEachPairOnce) {
  const Plan plan(20000, 20000, grain_for(20000, false).strip, true);
  Coverage coverage(20000, 20000);
  const Units restored = united({{700, 900}, {3, 40}, {30, 41}});
  EXPECT_EQ(restored, (Units{{3, 41}, {700, 900}}));
  coverage.add(plan.tasks(restored));
  double work = 0;
  for (Units left = without(plan.cells(), restored); !left.empty(); work += 1e5) {
    const Units round = front_of(left, plan.work_before(), work);
    coverage.add(plan.tasks(round));
    left = without(left, round);
  }
  EXPECT_TRUE(coverage.once_each());
}

/// The largest share's pairs over the mean's.
double imbalance(Index count, int ranks) {
  const Plan plan(count, count, grain_for(count, false).strip, true);
  double most = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    double pairs = 0;
    for (const Task& task : plan.tasks(plan.share(rank, ranks, false))) {
      const auto area = static_cast<double>(task.rows.size() * task.columns.size());
      pairs += task.credit == Credit::both ? 2 * area : area;
    }
    most = std::max(most, pairs);
  }
  return most * ranks / static_cast<double>(count * count);
}

TEST(Plan, SharesAreEven) {
  EXPECT_LT(imbalance(5000, 8), 1.06);
  EXPECT_LT(imbalance(1'000'000, 8), 1.002);
  EXPECT_LT(imbalance(1'000'000, 64), 1.01);
  EXPECT_LT(imbalance(100'000'000, 512), 1.001);
}

TEST(Plan, AColumnSliceIsOneTask) {
  const Plan plan(5000, 5000, kPanel, false);
  EXPECT_EQ(plan.tasks(plan.share(1, 8, true)), (std::vector<Task>{{{0, 5000}, {640, 1280}}}));
}

}  // namespace
}  // namespace pairsum::engine
