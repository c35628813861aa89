// The one driver. Every product of every command is a sequence of passes.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

/// Collective. Takes the entries of D through the reduction, and delivers its results. A pass that
/// the job's checkpoint holds, in whole or in part, is not computed again.
void run_pass(Job::State& job, PreparedPoints& points, Strategy& strategy, Reduction& reduction);

}  // namespace pairsum::engine
