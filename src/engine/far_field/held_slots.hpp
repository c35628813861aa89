// The slots of a tree that one rank has on its device: all of them, unless the points are sharded.
// A sharded rank has those of its own nodes, of the few nodes that several ranks share, and of the
// others' nodes that its tasks need. They keep their order, and a slot's *place* is its number
// among them.
#pragma once

#include "engine/far_field/proxy_tree.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {

class HeldSlots {
 public:
  /// It takes no memory on the device until `place`.
  HeldSlots(const Runtime& runtime, const PointSet& set, const ProxyTree& tree,
            std::vector<Range> needed);

  [[nodiscard]] Index places() const { return view_.slots; }
  [[nodiscard]] Range places_of(Range slots) const;
  /// What `place` and `gather_weights` allocate, and what the latter takes for each column.
  [[nodiscard]] Index bytes() const;
  [[nodiscard]] Index column_bytes() const;

  /// Collective. Puts the slots on the device, unless they are there.
  void place();
  void release();
  [[nodiscard]] Panels slots() const { return {{0, places()}, view_.exact}; }
  /// Those that are points, in the working precision.
  [[nodiscard]] Panels points() const {
    return set_.sharded ? Panels{{0, point_places_}, points_.get()} : set_.points();
  }

  /// Collective. Fills `weights[column][place]` from the batch's weights times `factor`. Returns
  /// the batch with weights for `points()`.
  WeightedSum gather_weights(const WeightedSum& batch, double factor, double* weights);
  /// Adds `factor` times the sums of the slots to those of the batch, for whole strips. It may be
  /// called once for each strip.
  void spread_sums(Range positions, Sums sums, double factor, const WeightedSum& batch) const;

 private:
  static constexpr int kShared = -1;

  /// The rank that has all of the node's points, or `kShared`.
  [[nodiscard]] int holder(const ProxyNode& node) const;
  [[nodiscard]] Range padded(Range slots) const {
    return {slots.begin, round_up(slots.end, tree_.unit)};
  }
  /// Lists the nodes of this holder, with the children of shared ones, and returns their levels.
  std::vector<Range> list_nodes(int wanted);
  /// Collective. To the slots that other ranks fill.
  [[nodiscard]] Route route_to_borrowed() const;
  void gather_up(const std::vector<Range>& levels, Index columns, double* weights);
  /// The nodes whose children's polynomials are tabulated together. It changes no result.
  [[nodiscard]] Index parents_at_once() const;
  [[nodiscard]] Index table_bytes(Index parents) const;

  const Runtime& runtime_;
  const PointSet& set_;
  const ProxyTree& tree_;
  Intervals kept_{};
  std::vector<Index> first_places_{0};  ///< Of each of those, and the end.
  Range own_points_{};                  ///< Places.
  Index point_places_ = 0;
  std::vector<ProxyNode> nodes_{};  ///< With places for slots.
  std::vector<Range> own_levels_{};
  std::vector<Range> shared_levels_{};
  Proxies view_;
  std::optional<Route> borrowing_{};
  Buffer node_memory_{};
  Buffer axes_{};
  Buffer exact_{};
  Buffer table_{};
  Buffer points_{};
  Buffer point_weights_{};
};

}  // namespace pairsum::engine
