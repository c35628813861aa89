#include "cuda/items.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace pairsum::cuda {
namespace {

/// Items of this many consecutive rows stream the same columns together.
constexpr Index kBandItems = 12;

/// An item takes at most this part of what one slot has left to do. Repairs can make an item
/// several times slower than its neighbours, and it must still end before they run out.
constexpr Index kPartsOfRemainder = 6;
constexpr Index kPartsWithoutRepairs = 2;

/// Items stay at least this long while there is work for every slot, to pay for starting them.
constexpr Index kShortPanels = 6;

Index panels_in(Range range) { return ceil_div(range.size(), kPanel); }

Range padded(Range range) { return {range.begin, round_up(range.end, kPanel)}; }

std::vector<Range> pieces_of(Range range, Index strip, Index side) {
  const Index piece = patch_side(strip, side);
  std::vector<Range> pieces;
  for (Index first = range.begin; first < range.end; first += strip) {
    const Index last = std::min(first + strip, range.end);
    for (Index at = first; at < last; at += piece)
      pieces.push_back({at, std::min(at + piece, last)});
  }
  return pieces;
}

Index values_of(const Patch& patch) { return padded(patch.task.targets).size() * patch.pitch; }

Item item_at(const Patch& patch, Range rows, Range columns, Scratch scratch) {
  const Index across = columns.begin - patch.task.sources.begin;
  return {.row = static_cast<int>(rows.begin),
          .row_end = static_cast<int>(rows.end),
          .column = static_cast<int>(columns.begin),
          .column_end = static_cast<int>(columns.end),
          .mirror = patch.task.mirror,
          .pitch = patch.pitch,
          .scratch = patch.scratch + (rows.begin - patch.task.targets.begin) * patch.pitch +
                     across * (scratch == Scratch::blocks ? kWarp : 1)};
}

}  // namespace

std::vector<Patch> patches_of(const Epilogue& epilogue, std::span<const Task> tasks) {
  std::vector<Patch> patches;
  patches.reserve(tasks.size());
  for (Task task : tasks) {
    if (const auto* batch = std::get_if<SumByLabel>(&epilogue)) {
      task.sources = {std::max(task.sources.begin, batch->labelled.begin / kPanel * kPanel),
                      std::min(task.sources.end, round_up(batch->labelled.end, kPanel))};
    }
    if (task.sources.size() <= 0) continue;
    // A square on the diagonal and the run that follows it make fewer, longer items together.
    Task* last = patches.empty() ? nullptr : &patches.back().task;
    if (last != nullptr && last->mirror == Mirror::diagonal && task.mirror == Mirror::all &&
        last->targets == task.targets && last->sources.end == task.sources.begin) {
      last->sources.end = task.sources.end;
    } else {
      patches.push_back({task});
    }
  }
  return patches;
}

std::vector<Patch> rows_of_cells(std::span<const Task> tasks, Index strip) {
  std::vector<Task> pieces;
  for (const Task& task : tasks) {
    for (const Range rows : pieces_of(task.targets, strip, strip))
      pieces.push_back({rows, task.sources});
  }
  std::ranges::sort(pieces, {}, [](const Task& task) {
    return std::pair(task.targets.begin, task.sources.begin);
  });
  std::vector<Patch> patches;
  for (const Task& piece : pieces) {
    Task* last = patches.empty() ? nullptr : &patches.back().task;
    const bool joins = last != nullptr && last->targets == piece.targets &&
                       last->sources.end == piece.sources.begin &&
                       last->sources.size() % strip == 0;
    if (joins) {
      last->sources.end = piece.sources.end;
    } else {
      patches.push_back({piece});
    }
  }
  return patches;
}

std::vector<Item> make_items(std::span<const Patch> patches, const ItemShape& shape) {
  const auto tiles_in = [&](Range rows, Range columns) {
    return ceil_div(rows.size(), shape.rows) * panels_in(columns);
  };
  const Index parts = shape.repairs ? kPartsOfRemainder : kPartsWithoutRepairs;
  Index left = 0;
  for (const Patch& patch : patches) left += tiles_in(patch.task.targets, patch.task.sources);

  std::vector<Item> items;
  // Growing would touch twice the memory, which takes longer than planning.
  items.reserve(std::min(left, std::ssize(patches) + 32 * Index{shape.slots}));
  for (const Patch& patch : patches) {
    const Task& task = patch.task;
    // The second product reads stored rows of padding too, so they must be written.
    const Range rows = shape.scratch == Scratch::blocks ? padded(task.targets) : task.targets;
    for (Index top = rows.begin; top < rows.end; top += kBandItems * shape.rows) {
      const Range band{top, std::min(top + kBandItems * shape.rows, rows.end)};
      for (Index column = task.sources.begin; column < task.sources.end;) {
        const Index share = left / shape.slots;
        const Index wanted = std::max({share / parts, std::min(share / 2, kShortPanels), Index{1}});
        const Index rest = panels_in({column, task.sources.end});
        const Index panels = round_up(ceil_div(rest, ceil_div(rest, wanted)), shape.panels);
        const Range columns{column, std::min(column + panels * kPanel, task.sources.end)};
        for (Index row = band.begin; row < band.end; row += shape.rows) {
          Range own = columns;
          if (task.mirror == Mirror::diagonal) own.begin = std::max(column, row / kPanel * kPanel);
          if (own.size() <= 0) continue;
          items.push_back(
              item_at(patch, {row, std::min(row + shape.rows, band.end)}, own, shape.scratch));
        }
        left -= tiles_in(band, columns);
        column = columns.end;
      }
    }
  }
  return items;
}

Index patch_side(Index strip, Index most) {
  return round_up(ceil_div(strip, ceil_div(strip, most)), kPanel);
}

std::vector<std::vector<Patch>> cut_into_patches(std::span<const Task> tasks, Index strip,
                                                 Index side, Index capacity, Index height) {
  struct Piece {
    Index rank;
    Task task;
  };
  std::vector<Piece> pieces;
  for (const Task& task : tasks) {
    const std::vector<Range> column_pieces = pieces_of(task.sources, strip, side);
    for (const Range rows : pieces_of(task.targets, strip, side)) {
      for (const Range columns : column_pieces) {
        Mirror mirror = task.mirror;
        if (mirror == Mirror::diagonal && columns.begin < rows.begin) continue;
        if (mirror == Mirror::diagonal && columns.begin > rows.begin) mirror = Mirror::all;
        const Index rank = height > 0 ? (rows.begin / height << 32) + columns.begin : 0;
        pieces.push_back({rank, {rows, columns, mirror}});
      }
    }
  }
  std::ranges::stable_sort(pieces, {}, &Piece::rank);
  std::vector<std::vector<Patch>> groups;
  Index used = capacity;
  for (const auto& [rank, piece] : pieces) {
    Patch patch{piece, used, static_cast<int>(padded(piece.sources).size())};
    if (used + values_of(patch) > capacity) {
      groups.emplace_back();
      used = patch.scratch = 0;
    }
    used += values_of(patch);
    groups.back().push_back(patch);
  }
  return groups;
}

Index region_side(const Geometry& geometry, Index real_bytes) {
  const Index cells = geometry.table_bytes / (2 * geometry.strip * real_bytes);
  const Index most = std::max<Index>(1, std::lround(std::floor(std::sqrt(cells))));
  const Index strips = ceil_div(geometry.positions, geometry.strip);
  return ceil_div(strips, ceil_div(strips, most)) * geometry.strip;
}

std::vector<Region> cut_into_regions(std::span<const Task> tasks, Index strip, Index side) {
  const auto part = [](Range range, Index first, Index step) {
    return Range{first, std::min(round_up(first + 1, step), range.end)};
  };
  const auto hull = [](Range a, Range b) {
    return a.size() == 0 ? b : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
  };
  // Every kernel's items divide `kStripUnit`.
  const Index height = strip % kStripUnit == 0 ? side : strip;
  std::map<std::pair<Index, Index>, Region> by_place;
  for (const Task& task : tasks) {
    for (Range down = part(task.targets, task.targets.begin, height); down.size() > 0;
         down = part(task.targets, down.end, height)) {
      for (Range across = part(task.sources, task.sources.begin, side); across.size() > 0;
           across = part(task.sources, across.end, side)) {
        Region& region = by_place[{down.begin / side, across.begin / side}];
        region.targets = hull(region.targets, down);
        region.sources = hull(region.sources, across);
        region.tasks.push_back({down, across, task.mirror});
      }
    }
  }
  std::vector<Region> regions;
  regions.reserve(by_place.size());
  for (auto& [place, region] : by_place) regions.push_back(std::move(region));
  return regions;
}

Index scratch_values(std::span<const Patch> patches) {
  return patches.back().scratch + values_of(patches.back());
}

std::vector<WideItem> make_wide_items(std::span<const Patch> patches) {
  std::vector<WideItem> items;
  for (const Patch& patch : patches) {
    const auto add = [&](Range points, Range sources, bool transposed) {
      for (Index point = points.begin; point < points.end; point += kPanel) {
        const Index before = point - points.begin;
        const Index length = round_up(sources.size(), kWarp);
        items.push_back({.scratch = patch.scratch + before * (transposed ? kWarp : patch.pitch),
                         .pitch = patch.pitch,
                         .point = static_cast<int>(point),
                         .points = static_cast<int>(std::min(points.end - point, kPanel)),
                         .source = static_cast<int>(sources.begin),
                         .sources = static_cast<int>(length),
                         .rotation = static_cast<int>((length - before % length) % length),
                         .transposed = transposed});
      }
    };
    add(patch.task.targets, patch.task.sources, false);
    if (patch.task.mirror == Mirror::all) add(patch.task.sources, patch.task.targets, true);
  }
  std::ranges::reverse(items);
  return items;
}

}  // namespace pairsum::cuda
