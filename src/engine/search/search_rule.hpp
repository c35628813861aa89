// The rule of a search, from the trees of the points and of their projections.
#pragma once

#include "engine/schedule/walk.hpp"
#include "engine/search/projections.hpp"

namespace pairsum::engine {

class SearchRule {
 public:
  /// Collective. It may take `room` bytes of the device. Unless `wanted` is 0, no target needs more
  /// than that many of any equal sources.
  SearchRule(const PreparedPoints& points, Index room, Index wanted);

  /// The targets that meet or skip a node together. It divides the unit of work.
  [[nodiscard]] Index band() const { return band_; }

  /// The panel that the band at this position should start with, among these sources.
  [[nodiscard]] Index home(Index band, Range sources) const;

  /// For the band at a position, whose neighbours lie within `reach`, and the run of a level.
  [[nodiscard]] Verdict judge(Index band, double reach, int level, Index position) const;
  /// The node's positions in panels that only repeat enough sources.
  [[nodiscard]] Index surplus(Range node) const;

  /// On the device: each panel's positions without the surplus at its ends. Null if that is all.
  [[nodiscard]] const Range* needed() const { return data_of<Range>(needed_); }

 private:
  /// The hulls of the points, or of their projections.
  struct View {
    const Hulls& bands;
    const std::vector<Hulls>& levels;
    double slack = 0;
    int finest = 0;  ///< The lowest level that is worth testing.
  };

  void find_surplus(Index wanted);

  const PreparedPoints& points_;
  Index band_;
  std::vector<View> views_{};            ///< The quickest to test comes first.
  std::vector<Index> surplus_before_{};  ///< By panel, if there is any.
  std::vector<Index> homes_{};           ///< By panel: itself, or the one that it only repeats.
  Buffer needed_{};
};

}  // namespace pairsum::engine
