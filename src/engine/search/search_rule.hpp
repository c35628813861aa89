// The rule of a search, from the trees of the points and of their projections.
#pragma once

#include "engine/search/projections.hpp"
#include "engine/search/sweep_steps.hpp"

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

  [[nodiscard]] const SearchTrees& on_host() const { return trees_; }
  /// The same for a GPU, where walking them would otherwise take longer than the pairs do.
  [[nodiscard]] const std::optional<SearchTrees>& on_gpu() const { return gpu_trees_; }
  [[nodiscard]] Index gpu_bytes() const { return gpu_bytes_; }

  /// On the device: each panel's positions without the surplus at its ends. Null if that is all.
  [[nodiscard]] const Range* needed() const { return data_of<Range>(needed_); }

 private:
  void add_view(const Hulls& bands, const Tree& sources, double slack, int finest);
  void find_surplus(Index wanted);
  void copy_to_gpu();

  const PreparedPoints& points_;
  Index band_;
  SearchTrees trees_{};
  std::vector<std::vector<HullsView>> levels_{};  ///< By view.
  std::vector<Index> surplus_before_{};
  std::vector<Index> homes_{};  ///< By panel: itself, or the one that it only repeats.
  Buffer needed_{};
  std::optional<SearchTrees> gpu_trees_{};
  std::vector<Buffer> gpu_arrays_{};
  Index gpu_bytes_ = 0;
};

}  // namespace pairsum::engine
