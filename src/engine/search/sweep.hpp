// The order in which bands of targets meet the sources. A band starts at the panel that lies
// nearest to it, and goes on through ever larger runs around that. Its limits are then tight early,
// and it leaves out the runs that lie beyond them. Among their own sources, two bands reach each
// other in the same launch, so one tile can serve both.
//
// This is the host's work: a GPU's thread is ten times slower for a band with a long walk, and all
// others would wait for it.
#pragma once

#include "engine/search/planes.hpp"
#include "engine/search/search_rule.hpp"

namespace pairsum::engine {

class Sweep {
 public:
  /// `first_panels` is the length of each band's first run. `left_out` is empty, or has for every
  /// unit of work some sources that it need not meet.
  Sweep(const PreparedPoints& points, const SearchRule& rule, Range targets, Range sources,
        Index first_panels, std::span<const Range> left_out);

  /// The next launch, with at most `most_panels` for each band. There is none at the end. `status`
  /// is each band's after the last launch. If it `mirrors`, two bands that meet each other share a
  /// task.
  std::span<const Task> next(std::span<const BandStatus> status, Index most_panels,
                             bool mirrors = false, const Planes* planes = nullptr);

 private:
  struct Band {
    Range left_out{};
    Walk done{};       ///< Past the nodes that it has met or left out.
    Walk planned{};    ///< The same after the launch under way.
    Index step = 0;    ///< The panels that a launch may hold.
    Index met = 0;     ///< Panels.
    Intervals runs{};  ///< Those of the launch under way.
    bool overflowed = false;

    void take_status(const BandStatus& status);
  };

  void plan(Index number, const BandStatus& status, Index most_panels, const Planes* planes);
  [[nodiscard]] Range targets_of(Index band) const {
    return run_of(band, rule_.band(), targets_.size()) + targets_.begin;
  }
  /// The other bands that this one meets, and that meet it.
  [[nodiscard]] Intervals mutual(Index band) const;
  template <class Runs>
  void add_tasks(const Runs& runs_of, Mirror mirror);

  const PreparedPoints& points_;
  const SearchRule& rule_;
  Range targets_;
  std::vector<Band> bands_{};
  std::vector<Task> tasks_{};
};

}  // namespace pairsum::engine
