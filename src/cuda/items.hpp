// Cuts tasks into the work of single thread blocks. It runs on the host and calls no CUDA function.
#pragma once

#include <span>
#include <vector>

#include "cuda/kernels/common/launch.hpp"

namespace pairsum::cuda {

/// A task with its place in scratch memory, if it has one.
struct Patch {
  Task task{};
  Index scratch = 0;
  int pitch = 0;
};

/// How scratch memory holds a patch: row by row, or as rows of 32 × 32 blocks.
enum class Scratch { none, row_major, blocks };

struct ItemShape {
  int rows = kTile;
  int panels = 1;  ///< Items hold a multiple of this many, where they can.
  int slots = 1;   ///< Thread blocks that run at once.
  Scratch scratch = Scratch::none;
  bool repairs = true;  ///< As in `Tiles`.
};

/// The tasks as the fused kernels take them: without the columns that hold no label of the batch,
/// and with `Mirror::diagonal` reaching on past the square, where it is mirrored.
std::vector<Patch> patches_of(const Epilogue& epilogue, std::span<const Task> tasks);

/// Tasks that are not mirrored, cut into strips of targets and joined along those, so that they
/// make long items.
std::vector<Patch> rows_of_cells(std::span<const Task> tasks, Index strip);

/// Items shrink towards the end of the list, so that all multiprocessors finish together, and
/// neighbours share their columns, so that those come from L2.
std::vector<Item> make_items(std::span<const Patch> patches, const ItemShape& shape);

/// Strips are cut into equal pieces of whole panels, of at most `most` positions.
Index patch_side(Index strip, Index most);

/// Cuts tasks into patches with sides of at most `side`, padded to whole panels, on a grid that
/// depends on the strips alone. Patches come in groups that fill at most `capacity` values. With a
/// `height`, those of so many targets meet the same sources one after another.
std::vector<std::vector<Patch>> cut_into_patches(std::span<const Task> tasks, Index strip,
                                                 Index side, Index capacity, Index height = 0);

/// Tasks that lie close together, and the positions that they span.
struct Region {
  Range targets{};
  Range sources{};
  std::vector<Task> tasks{};
};

/// The most positions along a region, in whole strips, whose tables of local norms fit their
/// memory.
Index region_side(const Geometry& geometry, Index real_bytes);

/// Cuts tasks along a grid of `side` positions. No item of the new tasks spans two strips of
/// targets.
std::vector<Region> cut_into_regions(std::span<const Task> tasks, Index strip, Index side);

/// The values of scratch memory that a group of patches takes.
Index scratch_values(std::span<const Patch> patches);

/// The second product's work for stored patches. The last come first, while L2 still has them.
std::vector<WideItem> make_wide_items(std::span<const Patch> patches);

}  // namespace pairsum::cuda
