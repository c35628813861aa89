#include "cuda/items.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace pairsum::cuda {
namespace {

constexpr Index kStrip = 2 * kStripUnit;
constexpr Index kPoints = 3 * kStrip - 200;
constexpr Index kGroups = ceil_div(kPoints, kWarp);

/// All of a symmetric product over three strips, the last one ragged.
std::vector<Task> all_tasks() {
  const auto strip = [](Index i) { return Range{i * kStrip, std::min((i + 1) * kStrip, kPoints)}; };
  std::vector<Task> tasks;
  for (Index i = 0; i < 3; ++i) {
    tasks.push_back({strip(i), strip(i), Mirror::diagonal});
    tasks.push_back({strip(i), strip((i + 1) % 3), Mirror::all});
  }
  return tasks;
}

/// How often each group of 32 targets is credited with each group of 32 sources.
struct Credits {
  std::vector<int> counts = std::vector<int>(kGroups * kGroups);

  void add(Index target, Index source) {
    if (target < kPoints && source < kPoints) ++counts[target / kWarp * kGroups + source / kWarp];
  }

  /// As the kernels read an item: on the diagonal, a panel with itself credits only its rows.
  void add(const Item& item) {
    for (Index row = item.row; row < item.row_end; row += kWarp) {
      for (Index column = item.column; column < item.column_end; column += kWarp) {
        const bool diagonal = item.mirror == Mirror::diagonal;
        if (diagonal && column / kPanel < row / kPanel) continue;
        add(row, column);
        if (item.mirror == Mirror::all || (diagonal && column / kPanel > row / kPanel))
          add(column, row);
      }
    }
  }

  [[nodiscard]] bool each_once() const {
    return std::all_of(counts.begin(), counts.end(), [](int count) { return count == 1; });
  }
};

TEST(Items, ItemsCoverEachPairOnce) {
  for (const int rows : {64, 128, 192}) {
    for (const int slots : {1, 3, 132}) {
      Credits credits;
      for (const Item& item :
           make_items(patches_of({}, all_tasks()), {rows, 1 + slots % 2, slots})) {
        credits.add(item);
      }
      EXPECT_TRUE(credits.each_once()) << rows << " rows, " << slots << " slots";
    }
  }
}

TEST(Items, PatchesFitTheirScratchAndCoverEachPairOnce) {
  constexpr Index kCapacity = 500'000;
  Credits narrow;
  Credits wide;
  for (const auto& patches : cut_into_patches(all_tasks(), kStrip, 500, kCapacity, 1000)) {
    Index free_from = 0;
    for (const Patch& patch : patches) {
      EXPECT_EQ(patch.scratch, free_from);
      free_from += round_up(patch.task.targets.size(), kPanel) * patch.pitch;
    }
    EXPECT_EQ(scratch_values(patches), free_from);
    EXPECT_LE(free_from, kCapacity);
    for (const Item& item : make_items(patches, {64, 1, 4, Scratch::row_major})) narrow.add(item);
    for (const WideItem& item : make_wide_items(patches)) {
      wide.add({item.point, item.point + kTile, item.source, item.source + item.sources,
                Mirror::none, 0, 0});
    }
  }
  EXPECT_TRUE(narrow.each_once());
  EXPECT_TRUE(wide.each_once());
}

TEST(Items, SumsByLabelKeepOnlyThePanelsOfTheirBatch) {
  const std::int32_t label = 0;
  const std::vector<Task> tasks{{{0, kStrip}, {0, kStrip}}, {{0, kStrip}, {kStrip, kPoints}}};
  const auto patches = patches_of(SumByLabel{.labels = &label, .labelled = {130, 257}}, tasks);
  ASSERT_EQ(patches.size(), 1U);
  EXPECT_EQ(patches[0].task.sources, (Range{128, 384}));
}

}  // namespace
}  // namespace pairsum::cuda
