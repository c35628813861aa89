// The rule of a search, from the trees of the points and of their projections.
#pragma once

#include "engine/search/bands.hpp"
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

  [[nodiscard]] const SearchTrees& trees() const { return trees_; }

  /// On the device: each panel's positions without the surplus at its ends. Null if that is all.
  [[nodiscard]] const Range* needed() const { return data_of<Range>(needed_); }

 private:
  void add_view(const Hulls& bands, const Tree& sources, double slack, int finest);
  void find_surplus(Index wanted);

  const PreparedPoints& points_;
  Index band_;
  SearchTrees trees_{};
  std::vector<std::vector<HullsView>> levels_{};  ///< By view.
  std::vector<Index> surplus_before_{};
  std::vector<Index> homes_{};  ///< By panel: itself, or the one that it only repeats.
  Buffer needed_{};
};

}  // namespace pairsum::engine
