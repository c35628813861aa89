// The steps between the vertices of a search for edges and the host that plans it.
#pragma once

#include "engine/search/list_steps.hpp"

namespace pairsum {

struct VertexTag {
  Row component;
  bool open;
  bool apart;
};

/// An index is a vertex.
struct TagVertices {
  const Vertex* vertices = nullptr;
  Index count = 0;
  VertexTag* tags = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index i) const {
    tags[i] = {vertices[i].component, vertices[i].is_open(), vertices[i].apart};
  }
};
PAIRSUM_STEP(TagVertices);

/// An index is a place, of whole panels.
struct GiveTurns {
  const std::uint8_t* turns = nullptr;
  Index count = 0;
  Vertex* vertices = nullptr;

  [[nodiscard]] Index indices() const { return round_up(count, kPanel); }

  PAIRSUM_HD void operator()(Index place) const {
    if (place < count) {
      vertices[place].turn = turns[place];
    } else {
      vertices[place] = {};
    }
  }
};
PAIRSUM_STEP(GiveTurns);

}  // namespace pairsum
