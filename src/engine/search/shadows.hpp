// A point's *shadow* is its coordinates along the few directions in which the points spread the
// most, and its distance from the space that those span. Two shadows are never further apart than
// their points. Real data rarely spreads along its features, so boxes around shadows are much
// tighter than boxes around points, and they are quicker to test.
#pragma once

#include "engine/points/prepared_points.hpp"

namespace pairsum::engine {

struct Shadows {
  std::vector<Bounds> bounds{};  ///< As `PreparedPoints::bounds`.
  double slack = 0;              ///< The most that rounding adds to a distance.
};

/// Collective. It has no bounds if the points have none or few features, or if making them would
/// take more than `room` bytes.
Shadows cast_shadows(const PreparedPoints& points, Index room);

}  // namespace pairsum::engine
