// Searches as the engine's clients see them. Every call is collective.
#pragma once

#include <array>

#include "core/remedy.hpp"
#include "engine/engine.hpp"
#include "engine/search/list_steps.hpp"
#include "pairsum/neighbours.hpp"

namespace pairsum::engine {

struct Query;
struct RowOrder;
class UnevenLists;

/// A job of searches among the same points.
class Searcher {
 public:
  /// `check` sees the number of points that a target can choose from, on rank 0. `k` is that of
  /// `nearest`, or 0.
  Searcher(const Context& context, const MatrixView* targets, const MatrixView& points,
           const Options& options, const std::string& identity,
           const std::function<void(Index choices)>& check, Index k = 0);

  [[nodiscard]] Job& job() { return *job_; }
  [[nodiscard]] const PointSet& targets() const;
  /// The rows of a local output that `nearest` fills with no copy of its own.
  [[nodiscard]] Range own_rows() const;

  /// `fewer` tells the user how to lower k.
  void nearest(Index k, const NeighbourOutput& output, const Remedy& fewer);
  Neighbourhoods within(double radius);

  /// Each open vertex's least edge to another component: its weight, and the row at its other end.
  /// Without one within the radius, the row is -1 or the edge is any. The `vertices` and the output
  /// are on the device, for the rows whose numbers are the held positions. It `floods` if a radius
  /// takes in much of a large component. The search counts for `pairs` in `Progress`. It reorders
  /// the points, so they must not come from `Points`.
  void least_edges(const Vertex* vertices, bool floods, double pairs,
                   const NeighbourOutput& output);

  /// Device memory for a client's state and for the outputs of all later searches, which then leave
  /// it alone, and are for the held rows. It is refused if there is no room.
  Buffer hold(Index bytes, const std::string& purpose, const Remedy& less);

  /// What each rank's copy of a result may take of its node's memory, or the `only_copy`.
  [[nodiscard]] Index host_room(bool only_copy = false) const;

 private:
  /// For lists of one length. The output is for the `wanted` rows.
  void search(Query query, const NeighbourOutput& output, Range wanted);
  /// The `order` counts only if the targets are sharded.
  void run_search(Query query, const RowOrder& order);
  /// For lists of this length, if the targets are sharded.
  [[nodiscard]] RowOrder order_of(Index length) const;
  /// Of the held rows.
  std::vector<Index> count_within(double radius, Index spare);
  /// The ranks `have` the neighbours of their held rows, and this one gets the `wanted` of them
  /// all.
  void list_within(double radius, const UnevenLists& lists, const Shares& have, Range wanted,
                   Index spare, Neighbourhoods& found);
  /// What is left beside a result of these bytes.
  [[nodiscard]] Index spare_beside(Index result, std::optional<Index> wanted = std::nullopt) const;
  [[noreturn]] void refuse_size(double radius, const std::string& pairs, double count,
                                Index room) const;

  std::array<MatrixView, 2> views_;
  const Runtime& runtime_;
  bool has_targets_;
  std::optional<Job> job_{};
  std::shared_ptr<PreparedPoints> points_{};
  Index held_bytes_ = 0;
  std::vector<Row> first_positions_{};  ///< Of the held rows, before any search for edges.
};

/// For the `k` nearest points, which it checks.
Searcher searcher_for(const Context& context, const MatrixView* targets, const MatrixView& points,
                      const Options& options, Index k);

}  // namespace pairsum::engine
