// The order in which bands of targets meet the sources. A band starts at the panel that lies
// nearest to it, and goes on through ever larger runs around that. Its limits are then tight early,
// and it leaves out the runs that lie beyond them. Among their own sources, two bands reach each
// other in the same launch, so one tile can serve both.
#pragma once

#include "engine/schedule/walk.hpp"
#include "engine/search/list_steps.hpp"
#include "engine/search/planes.hpp"
#include "engine/search/projections.hpp"

namespace pairsum::engine {

/// The rule of a search, from the trees of the points and of their projections.
class SearchRule {
 public:
  /// Collective. It may take `room` bytes of the device while it is made. Unless `wanted` is 0,
  /// no target needs more than that many of any equal sources.
  SearchRule(const PreparedPoints& points, Index room, Index wanted);
  SearchRule(const SearchRule&) = delete;
  SearchRule& operator=(const SearchRule&) = delete;

  /// The targets that meet or skip a node together. It divides the unit of work.
  [[nodiscard]] Index band() const { return band_; }

  /// The panel that the band at this position should start with, among these sources.
  [[nodiscard]] Index home(Index band, Range sources) const;

  /// For a band whose neighbours lie within `reach`, and the run of a level at this position.
  [[nodiscard]] Verdict judge(Index band, double reach, int level, Index position) const;

  /// The positions of a node in panels that only repeat enough earlier sources.
  [[nodiscard]] Index surplus(Range node) const;
  /// On the device: each panel's positions without such sources at its ends. Null if that is all.
  [[nodiscard]] const Range* needed() const { return data_of<Range>(needed_); }

 private:
  void find_surplus(Index wanted);

  /// The hulls of the points, or of their projections.
  struct View {
    const Hulls* bands = nullptr;
    const Tree* sources = nullptr;
    double slack = 0;
    int finest = 0;  ///< The lowest level that is worth testing.
  };

  const PreparedPoints& points_;
  Index band_;
  std::vector<View> views_{};             ///< The quickest to test comes first.
  std::vector<Index> surplus_before_{0};  ///< By panel.
  std::vector<Index> homes_{};            ///< By panel: itself, or the one that it only repeats.
  Buffer needed_{};
};

class Sweep {
 public:
  /// `first_panels` is the length of each band's first run. `left_out` is empty, or has for every
  /// unit of work some sources that it need not meet.
  Sweep(const PreparedPoints& points, const SearchRule& rule, Range targets, Range sources,
        Index first_panels, std::span<const Range> left_out, const Planes* planes = nullptr);

  /// The next launch, with at most `most_panels` for each band. There is none at the end. If it
  /// `mirrors`, two bands that meet each other share a task.
  [[nodiscard]] std::vector<Task> next(Index most_panels, bool mirrors = false);
  /// Takes each band's status of that launch.
  void report(std::span<const BandStatus> status);
  /// Takes only their limits.
  void set_limits(std::span<const BandStatus> status);

 private:
  struct Band {
    Range targets{};
    Range left_out{};
    Walk done{};     ///< Past the nodes that it has met or left out.
    Walk planned{};  ///< The same after the launch under way.
    Index step = 0;  ///< The panels that a launch may hold.
    Index met = 0;
    bool overflowed = false;
    double reach = INFINITY;
    std::vector<Range> runs{};  ///< Of the launch under way.
    Intervals alone{};          ///< Those that it computes for itself.
    Intervals for_both{};       ///< Those that it computes for later bands too.
  };

  void plan(Band& band, Index most_panels) const;
  void share(Band& band) const;
  void add_tasks(Intervals Band::*runs, Mirror mirror, std::vector<Task>& tasks) const;

  const PreparedPoints& points_;
  const SearchRule& rule_;
  const Planes* planes_;
  std::vector<Band> bands_{};
};

}  // namespace pairsum::engine
