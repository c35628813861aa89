// Sums by label from far fewer than all pairs. The labels' moments give squared distances with no
// pairs at all, and bound Euclidean ones, so that only the candidates are computed.
#pragma once

#include "analysis/labels/label_folds.hpp"

namespace pairsum::analysis {

/// Collective. Both results of `PointSums`, from all pairs unless moments are cheaper.
LabelResults silhouette_terms(Job::State& job, PreparedPoints& points, Pace& pace, Between between);

/// Collective. Its own sums alone, but too high where they cannot be a label's least. It
/// returns none, and makes no pass, where bounds would not pay.
LabelResults least_own_sums(Job::State& job, PreparedPoints& points, Pace& pace);

}  // namespace pairsum::analysis
