// Sums by group, at a cost that does not grow with the number of groups.
//
// The points lie in order of group. The unit of work is a strip of targets against all the sources
// that it needs, so its sums are folded where they are made, and the ranks add up only the results.
#pragma once

#include "engine/rounds.hpp"

namespace pairsum::engine {

enum class Fold {
  own,      ///< Each point's sum over its own group.
  chosen,   ///< Each point's sum over the chosen group.
  nearest,  ///< `own`, and then each point's least mean over another group.
  pairs     ///< The sum over each two groups, by `pair_offset`.
};

/// Collective. Results by point are in the input's order. `pairs` count for `Progress`.
std::vector<double> sum_by_group(Job::State& job, Scene& scene, Pace& pace, Fold fold, double pairs,
                                 Index chosen = 0);

}  // namespace pairsum::engine
