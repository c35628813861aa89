// A product of one column whose sums an earlier pass has made on the side. It only has to finish.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/strategies/known_sums_steps.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

class KnownSums final : public Strategy {
 public:
  /// `limbs` are on the device, as `MoveLimbs` keeps them. They have the floor of the `tiles`.
  KnownSums(const PreparedPoints& points, const Strategy& tiles, std::int64_t* limbs)
      : points_(points), tiles_(tiles), limbs_(limbs) {}

  void describe(Report& /*report*/, Index /*total_columns*/) const override {}
  [[nodiscard]] Index workspace_bytes(Index /*count*/, Index /*total*/) const override { return 0; }
  void release_workspace() override {}
  [[nodiscard]] Index most_columns() const override { return 1; }
  [[nodiscard]] double floor_units(Index sources) const override {
    return tiles_.floor_units(sources);
  }
  [[nodiscard]] double progress_share() const override { return 0; }
  [[nodiscard]] Intervals all_units() const override { return {}; }

  void accumulate(Job::State& /*job*/, Reduction& reduction,
                  const std::optional<Partial>& /*saved*/) override {
    const PointSet& targets = points_.targets();
    run(*points_.runtime->device, MoveLimbs{.sums = {reduction.state().data(), targets.padded()},
                                            .by_row = limbs_,
                                            .rows = targets.rows(),
                                            .count = targets.count,
                                            .limbs = points_.limbs(),
                                            .back = true});
  }

 private:
  const PreparedPoints& points_;
  const Strategy& tiles_;
  std::int64_t* limbs_;
};

}  // namespace pairsum::engine
