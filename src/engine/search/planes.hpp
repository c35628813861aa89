// Which districts (points/districts.hpp) a search's targets need. For a target x with the centre a
// and a source y with the centre b,
//
//   (‖x - b‖² - ‖x - a‖²) + (‖y - a‖² - ‖y - b‖²) = 2·(x - y)·(a - b) ≤ 2·‖x - y‖·‖a - b‖.
//
// So x needs no source of b if its own *excess*, and the least excess among those sources, add up
// to more than its limit allows. The device tests each target against each district.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/schedule/walk.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum::engine {

/// For the targets that have lists. At first they need all districts.
class Planes {
 public:
  Planes(const PreparedPoints& points, const Lists& lists);

  /// Counts a launch after which the lists were pruned, and tests the targets anew once the
  /// launches have cost more than that does.
  void follow(std::span<const Task> tasks);

  /// Whether the band with this number needs none, some or all of a node's districts.
  [[nodiscard]] Verdict judge(Index band, Range node) const;

 private:
  const PreparedPoints& points_;
  const Lists& lists_;
  Index words_ = 0;  ///< For each band.
  Index pairs_ = 0;
  Index next_test_ = std::numeric_limits<Index>::max();  ///< In those pairs.
  std::vector<std::uint64_t> marks_{};  ///< A bit for each district that a band needs.
};

}  // namespace pairsum::engine
