// Where the points are: a centre for each strip, and a tree of boxes and balls.
#pragma once

#include <memory>
#include <vector>

#include "engine/points/hulls.hpp"
#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// Collective. Sets `set.centres`.
void find_strip_centres(const Runtime& runtime, PointSet& set);

/// Whether testing a panel costs the host less than computing it costs the device.
inline bool tests_panels(const Device& device, Index dim) { return device.is_host() || dim <= 8; }

/// The hulls of one side. A *band* is the run of targets that meets or skips a node as a whole.
struct Tree {
  /// Collective.
  Tree(const Runtime& runtime, const PointSet& set, const double* stretches);

  static Index band_of(Index strip) { return std::min(strip, kStripUnit); }

  std::vector<Hulls> levels{};  ///< The last has one node.
  Hulls bands{};
  Hulls strips{};
};

}  // namespace pairsum::engine
