// Computes only those sums by label that bounds leave open. A unit of work is a block of targets:
// for each label in turn, the targets that need it are gathered and meet its points.
#pragma once

#include "engine/points/label_moments.hpp"
#include "engine/reductions/candidates_steps.hpp"
#include "engine/schedule/rounds.hpp"

namespace pairsum::engine {

class Candidates {
 public:
  /// Collective. `choice` lacks its targets and results. `all` has no wanted labels yet, and its
  /// sums, which are by position, take those of the labels' interiors.
  Candidates(const PreparedPoints& points, const ChooseCandidates& choice, const SumByLabel& all,
             Index room);

  /// That one launch has room for.
  [[nodiscard]] Index most_blocks() const { return most_blocks_; }

  /// `targets` are whole blocks. With sharded points it is collective, and they may be none.
  void add(const Rounds& rounds, Range targets);

 private:
  [[nodiscard]] Range members(Index label) const {
    return {points_.label_starts[label], points_.label_starts[label + 1]};
  }
  /// The whole strips that hold these positions.
  [[nodiscard]] Range cover(Range positions) const;
  [[nodiscard]] SumByLabel epilogue_for(Index label) const;

  void add_interiors(const Rounds& rounds, Range targets) const;
  void add_label(const Rounds& rounds, const Gathered& list,
                 std::span<const CandidateStrip> strips) const;
  /// Collective if the points are sharded. The tasks need only the `sources`.
  void multiply(const Rounds& rounds, const Points& targets, const Epilogue& epilogue,
                std::span<const Task> tasks, Range sources) const;

  const PreparedPoints& points_;
  const PointSet& set_;
  Device& device_;
  ChooseCandidates choice_;
  SumByLabel all_;
  Index most_blocks_ = 0;
  Buffer marks_{};
  Buffer counts_{};
  Buffer exact_{};
  Buffer packed_{};
  Buffer centres_{};
  Buffer sums_{};
};

}  // namespace pairsum::engine
