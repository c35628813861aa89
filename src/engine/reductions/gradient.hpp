// The reduction Σ_j weight_j·∂D(t, x_j)/∂t, for each target t. All functions are collective.
#pragma once

#include "engine/reductions/shifting_steps.hpp"
#include "engine/schedule/rounds.hpp"

namespace pairsum::engine {

/// One column of `WeightedSum::weights`: alpha · 2^exponent.
struct ScaledWeights {
  const void* values = nullptr;
  Index exponent = 0;
};

/// What a gradient takes of the memory.
Index gradient_bytes(const PreparedPoints& points);

/// The gradient of y. `weigh` makes the weights, in the order that the points then have. If the
/// pass meets all pairs it sums y as well, and returns that as `KnownSums` takes it.
Buffer write_gradient(Job::State& job, PreparedPoints& points, Pace& pace,
                      const std::function<ScaledWeights()>& weigh, const Output& gradient);

/// The gradient of ln y, once `units` has the targets' shifts and rests.
void write_log_gradient(Job::State& job, PreparedPoints& points, Pace& pace,
                        const LogColumn& column, const ShiftedUnits& units, const Output& gradient);

}  // namespace pairsum::engine
