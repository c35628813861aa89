// Computes only those sums by label that bounds leave open. A unit of work is a block of targets:
// for a batch of labels at a time, the targets that need each are gathered and meet its points.
#pragma once

#include "analysis/labels/candidates_steps.hpp"
#include "analysis/labels/label_moments.hpp"
#include "analysis/labels/labelled_points.hpp"

namespace pairsum::analysis {

/// Runs the step, and first what it needs.
void choose_candidates(Device& device, ChooseCandidates choice);

class Candidates {
 public:
  /// Collective. `choice` lacks its targets and results. The sums of the labels'
  /// `interiors` go by place.
  Candidates(const PreparedPoints& points, const ChooseCandidates& choice,
             const LabelledPoints& labelled, const Sums& interiors, Index room);

  /// That one launch has room for.
  [[nodiscard]] Index most_blocks() const { return most_blocks_; }

  /// `targets` are whole blocks. With sharded points it is collective, and they may be none.
  void add(const Rounds& rounds, Range targets);

 private:
  [[nodiscard]] Range members(Index label) const { return members({label, label + 1}); }
  [[nodiscard]] Range members(Range labels) const {
    return {points_.label_starts[labels.begin], points_.label_starts[labels.end]};
  }
  /// Zeroes a sum for each target and label. A target uses one, and the others take the points of
  /// neighbouring labels that share a panel.
  [[nodiscard]] SumByLabel start_sums(Range labels, Range targets) const;
  /// Adds the tasks in which the targets meet the panels that hold these sources.
  void add_panels(std::vector<Task>& tasks, Range targets, Range sources) const;

  void add_interiors(const Rounds& rounds, Range targets) const;
  void add_ends(const Rounds& rounds, Range targets, Range labels) const;
  void add_gathered(const Rounds& rounds, Range labels, const Gathered& list,
                    std::span<const CandidateStrip> strips) const;

  const PreparedPoints& points_;
  const PointSet& set_;
  Device& device_;
  ChooseCandidates choice_;
  const LabelledPoints& labelled_;
  Sums interiors_;
  Index labels_at_once_;
  Index most_blocks_ = 0;
  Buffer memory_{};  ///< For all of these arrays.
  void* marks_ = nullptr;
  void* counts_ = nullptr;
  void* exact_ = nullptr;
  void* packed_ = nullptr;
  void* centres_ = nullptr;
  void* sums_ = nullptr;
};

}  // namespace pairsum::analysis
