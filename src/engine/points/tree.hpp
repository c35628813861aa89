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

/// On the host.
class Hulls : public HullsView {
 public:
  Hulls() = default;
  /// Collective. Around each panel, once it is stretched if `stretches` are on the device.
  Hulls(const Runtime& runtime, const PointSet& set, const double* stretches);
  /// Around each run of this many positions, which is a multiple of the parts' length.
  Hulls(const Hulls& parts, Index run_length);

 private:
  int threads_ = 1;
  std::unique_ptr<Extent[]> boxes_{};  ///< A vector would zero them first, on one core.
  std::vector<Ball> balls_{};
};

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
