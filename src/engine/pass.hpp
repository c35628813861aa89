// The one driver. Every product of every command is a sequence of passes.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

/// Collective. Takes the entries of D through the reduction, and delivers its results. A pass that
/// the job's checkpoint holds, in whole or in part, is not computed again.
void run_pass(Job::State& job, PreparedPoints& points, Strategy& strategy, Reduction& reduction);

/// Collective. If the job's next pass was under way, the points take the order that it had. A pass
/// does that itself, so only one whose state is laid out by that order needs it sooner.
void take_saved_order(Job::State& job, PreparedPoints& points);

}  // namespace pairsum::engine
