// How a search for edges between components avoids the pairs within one. Those would all lie within
// the limits of a component that is far from the others, and flood its lists. So each large
// component gets consecutive positions, which its own bands leave out. Only the speed depends on
// this: the lists drop a target's own component in any order of the points.
#pragma once

#include <array>
#include <span>

#include "engine/points/prepared_points.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum::engine {

/// A group of its own costs a component at least one band, and the lists can cope with smaller
/// ones.
inline constexpr Row kLeastGrouped = 1024;

// The `vertices` are on the device, for the rows whose numbers are the held positions.

/// Collective. For `PreparedPoints::regroup`: they gather the open vertices, and each component
/// that stands `apart`. Those follow each other as their rows' least `positions` do.
std::vector<std::int32_t> groups_for(const PreparedPoints& points, const Vertex* vertices,
                                     const std::vector<Row>& positions);

/// A band may hold the end of one large component and the start of the next, so it takes two turns.
struct Turns {
  static constexpr Range kAll{0, Index{1} << 62};

  /// Collective.
  Turns(const PreparedPoints& points, const Vertex* vertices, Index band);

  static Index bytes(const PreparedPoints& points) {
    return points.stride(points.sources()) * Index{sizeof(Vertex)};
  }

  Buffer by_place{};  ///< The vertices, with room for a visiting block.
  /// By turn and band: the sources that none of its open targets needs. Others' bands have `kAll`.
  std::array<std::vector<Range>, 2> left_out{};
};

}  // namespace pairsum::engine
