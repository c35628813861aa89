// The schedule of a pass that numbers, prices and launches its own units of work.
#pragma once

#include "engine/schedule/schedule.hpp"

namespace pairsum::engine {

struct UnitList {
  Index units = 0;
  WorkBefore work_before{};
  Index most_units = 1;  ///< In one launch.
  /// The units that this rank must take, because it alone holds their points. Launches are then
  /// collective, and may have no units. Otherwise the ranks take equal shares.
  std::optional<Range> held{};
  std::function<void(const Rounds& rounds, Range units)> launch{};
};

class ListSchedule final : public Schedule {
 public:
  /// The list may change until the reduction has started.
  ListSchedule(const Runtime& runtime, const UnitList& list) : runtime_(runtime), list_(list) {}

  [[nodiscard]] Index units() const override { return list_.units; }

  Workload workload(const Reduction& /*reduction*/) override {
    return {.work_before = list_.work_before,
            .work = list_.work_before(list_.units),
            .most_units = list_.most_units,
            .lockstep = list_.held.has_value()};
  }

  void walk(Rounds& rounds, Reduction& /*reduction*/) override {
    Intervals own = without({list_.held.value_or(Range{0, list_.units})}, rounds.restored());
    if (!list_.held) {
      own = share_of(own, list_.work_before, runtime_.ranks->rank(), runtime_.ranks->size());
    }
    rounds.run(own, [&](const Intervals& units) {
      if (list_.held || !units.empty()) list_.launch(rounds, units.empty() ? Range{} : units[0]);
    });
  }

 private:
  const Runtime& runtime_;
  const UnitList& list_;
};

}  // namespace pairsum::engine
