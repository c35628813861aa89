// The schedule whose unit is a strip of targets against all the sources that it needs. One rank
// sees all of a target's entries, so a reduction can fold them at once and keep only the outcome.
#pragma once

#include "engine/schedule/schedule.hpp"

namespace pairsum::engine {

class StripSchedule final : public Schedule {
 public:
  /// The positions of the sources that some targets need.
  using Needs = std::function<Range(Range targets)>;

  StripSchedule(const PreparedPoints& points, Needs needs)
      : points_(points), needs_(std::move(needs)), strip_(points.sizes.strip) {}

  [[nodiscard]] Index units() const override { return ceil_div(points_.targets().count, strip_); }
  Workload workload(const Reduction& reduction) override;
  void walk(Rounds& rounds, Reduction& reduction) override;

 private:
  /// The whole strips that hold these sources.
  [[nodiscard]] Range cover(Range sources) const;
  /// `block` holds some of the sources.
  void multiply(const Rounds& rounds, const Epilogue& epilogue, Range targets, Range sources,
                const Points& block) const;

  const PreparedPoints& points_;
  Needs needs_;
  Index strip_;
  std::vector<Index> first_work_{};  ///< By strip, and the end.
};

}  // namespace pairsum::engine
