// Splits of small groups that are each pooled with one large control. The control's row sums serve
// every group, and groups of one size share their splits and the controls' pairs within them.
#pragma once

#include "engine/points/prepared_points.hpp"

namespace pairsum::engine {

/// As `Engine::count_splits`.
std::vector<SplitCounts> count_splits(Job::State& job, PreparedPoints& points,
                                      const SplitRequest& test);

}  // namespace pairsum::engine
