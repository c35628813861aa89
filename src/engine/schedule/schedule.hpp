// The entries of D that a pass computes: as numbered units of work, with their cost and the ranks'
// shares.
#pragma once

#include "engine/schedule/rounds.hpp"

namespace pairsum::engine {

class Schedule {
 public:
  Schedule() = default;
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  virtual ~Schedule() = default;

  /// Their number depends on the problem's sizes alone.
  [[nodiscard]] virtual Index units() const = 0;
  /// Whether an entry is computed once for both of its points.
  [[nodiscard]] virtual bool symmetric() const { return false; }
  /// Whether the ranks compute all units, and not only a slice of them.
  [[nodiscard]] virtual bool whole() const { return true; }

  /// Collective. Called before each walk, once the points have their order.
  virtual Workload workload(const Reduction& reduction) = 0;
  /// Collective. Takes this rank's share of the units that are not restored into the reduction.
  virtual void walk(Rounds& rounds, Reduction& reduction) = 0;
};

}  // namespace pairsum::engine
