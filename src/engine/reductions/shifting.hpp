// The arrays that a kernel needs for shifted terms.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/reductions/shifting_steps.hpp"

namespace pairsum::engine {

class ShiftingArrays {
 public:
  /// Collective. They follow the order that the points have now.
  ShiftingArrays(const PreparedPoints& points, const LogColumn& column, const ShiftedUnits& units)
      : memory_(allocate_together(*points.runtime, bytes(points), "the shifts")) {
    const PointSet& sources = points.sources();
    const PointSet& targets = points.targets();
    const Reals logs{memory_.get(), points.single()};
    const Reals ones = logs.from(sources.padded());
    const Reals shifts = ones.from(sources.padded());
    const Reals factors = shifts.from(targets.padded());
    run(*points.runtime->device, PlaceLogs{column, sources.rows(), sources.count, logs, ones});
    run(*points.runtime->device,
        PlaceShifts{units, targets.rows(), targets.count, shifts, factors});
    shifting_ = {logs.data, shifts.data, factors.data};
    ones_ = ones.data;
  }

  static Index bytes(const PreparedPoints& points) {
    return 2 * (points.sources().padded() + points.targets().padded()) *
           points.sources().reals().element_bytes();
  }

  [[nodiscard]] const Shifting& shifting() const { return shifting_; }
  /// Weights, for terms whose weights are all in their logarithms.
  [[nodiscard]] const void* ones() const { return ones_; }

 private:
  Buffer memory_;
  Shifting shifting_{};
  const void* ones_ = nullptr;
};

}  // namespace pairsum::engine
