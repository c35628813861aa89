// The steps that bring the vertices of a search for edges from their rows to their positions.
#pragma once

#include "engine/search/list_steps.hpp"

namespace pairsum {

/// A vertex's *tag* is its component, or the complement of that unless it is open. An index is a
/// position.
struct TagVertices {
  const Vertex* by_row = nullptr;
  const Row* order = nullptr;
  Index count = 0;
  Row* tags = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index position) const {
    const Vertex& vertex = by_row[order[position]];
    tags[position] = vertex.is_open() ? vertex.component : ~vertex.component;
  }
};
PAIRSUM_STEP(TagVertices);

/// An index is a position, of whole panels.
struct PlaceVertices {
  const Vertex* by_row = nullptr;
  const Row* order = nullptr;
  Index count = 0;
  const std::uint8_t* turns = nullptr;
  Vertex* by_position = nullptr;

  [[nodiscard]] Index indices() const { return round_up(count, kPanel); }

  PAIRSUM_HD void operator()(Index position) const {
    by_position[position] = position < count ? by_row[order[position]] : Vertex{};
    if (position < count) by_position[position].turn = turns[position];
  }
};
PAIRSUM_STEP(PlaceVertices);

}  // namespace pairsum
