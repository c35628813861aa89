// The reduction that finds each target's neighbours: screen, and then decide exactly.
//
// The kernels list the sources whose value is within each target's limit. After every launch the
// limits fall to what the lists show, widened by the kernels' error. Only the sources that are left
// at the end, or that crowd a list, are computed again in float64 and ranked.
#pragma once

#include "engine/reductions/device_results.hpp"
#include "engine/search/components.hpp"
#include "engine/search/ranking_steps.hpp"
#include "engine/search/sweep.hpp"

namespace pairsum::engine {

struct Query {
  Found found{};
  Index count = 0;   ///< The neighbours, or counts, that `found` has room for.
  double pairs = 0;  ///< What it counts for in `Progress`.
  Index spare = 0;   ///< The bytes that are left for the lists.
  /// In a search for each one's least edge to another component: see components.hpp.
  const Vertex* vertices = nullptr;
};

class Search final : public DeviceResults {
 public:
  /// A search for edges has lists as for this k, since they also take in its own component.
  static constexpr Index kEdgeListK = 128;

  /// The `order` is for sharded targets.
  Search(Job::State& job, PreparedPoints& points, const Query& query, const RowOrder* order)
      : DeviceResults(job, points, query.found.only_counts() ? "counts" : "neighbours", query.pairs,
                      query.found.only_counts()
                          ? std::nullopt
                          : std::optional(std::span(query.found.distances, query.count)),
                      std::span(query.found.rows, query.count), order),
        found_(query.found),
        spare_(query.spare),
        vertices_(query.vertices) {}

  /// Collective.
  void run();

  /// The least bytes that the lists of a search for `k` neighbours take.
  static Index least_bytes(const PreparedPoints& points, Index k);
  /// Those that it takes where there is room.
  static Index wanted_bytes(const PreparedPoints& points, Index k);

 private:
  void prepare() override;
  /// Collective. Returns the bytes that it took.
  Index copy_sources(Index room);
  /// Collective. Returns the bytes that it took.
  Index place_vertices();
  /// Collective if the points are sharded. Completes some bands of targets.
  void launch(const Rounds& rounds, Range bands);
  /// The same for at most `listed_bands_`, in one turn.
  void complete(const Rounds& rounds, Range bands);
  /// Collective. Meets those of the other ranks' blocks that may hold a neighbour.
  void meet_others(const Rounds& rounds, Range targets);
  void meet(const Rounds& rounds, Range targets, const Panels& block);
  /// Queues all launches with no wait between them. Returns how many came before the first that
  /// overflowed a list, if one did.
  std::optional<Index> run_ahead(const Rounds& rounds, const Product& product, Sweep sweep,
                                 Index most_panels);
  /// Prunes the lists, and returns the status of each band.
  std::vector<BandStatus> prune();
  void empty_lists(const Panels& block, bool all);
  [[nodiscard]] ChosenLists chosen(const Panels& block, bool all) const;
  [[nodiscard]] std::span<const Range> left_out() const {
    return turns_ ? turns_->left_out[lists_.turn] : std::span<const Range>();
  }
  /// The values that decide a limit: the neighbours', and the target's own.
  [[nodiscard]] Index wanted() const;
  /// Whether two bands that meet each other share their tiles.
  [[nodiscard]] bool mirrors() const;

  Found found_;
  Index spare_;
  const Vertex* vertices_;
  std::optional<Turns> turns_{};
  UnitList units_{};
  Index listed_bands_ = 1;  ///< Those that the lists have room for.
  std::optional<SearchRule> rule_{};
  Buffer memory_{};
  /// The sources again, row by row, where that pays and fits. A point of a panel is spread over a
  /// line of memory for each feature, and reading those costs as much as the screen.
  Buffer source_rows_{};
  Lists lists_{};
};

/// Collective. Estimates the pairs within `radius` from a sample of the targets, without the one
/// that has the most.
double estimate_pairs_within(const PreparedPoints& points, double radius);

}  // namespace pairsum::engine
