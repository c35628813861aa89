// How a search for edges between components avoids the pairs within one. Those would all lie within
// the limits of a component that is far from the others, and flood its lists. So each large
// component gets consecutive positions, which its own bands leave out. Only the speed depends on
// this: the lists drop a target's own component in any order of the points.
#pragma once

#include <array>
#include <span>

#include "engine/points/point_set.hpp"
#include "engine/schedule/intervals.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum::engine {

/// A group of its own costs a component at least one band, and the lists can cope with smaller
/// ones.
inline constexpr Row kLeastGrouped = 1024;

// The `vertices` go by row, on the device.

/// By row, for `PreparedPoints::regroup`: they gather the open vertices, and each large component
/// that has any. Groups follow each other as their points do in `order`.
std::vector<std::int32_t> groups_for(Device& device, const Vertex* vertices,
                                     const std::vector<Row>& order);

/// A band may hold the end of one large component and the start of the next, so it takes two turns.
struct Turns {
  static constexpr Range kAll{0, Index{1} << 62};

  /// Collective. `whole` has the order of all points.
  Turns(const Runtime& runtime, const Vertex* vertices, const PointSet& whole, Index band);

  Buffer by_position{};  ///< The vertices, for whole panels.
  /// By turn and band: the sources that none of its open targets needs.
  std::array<std::vector<Range>, 2> left_out{};
};

}  // namespace pairsum::engine
