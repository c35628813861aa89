// Sums by label from far fewer than all pairs. The labels' moments give squared distances with no
// pairs at all, and bound Euclidean ones, so that only the candidates are computed.
#pragma once

#include "analysis/labels/label_folds.hpp"

namespace pairsum::analysis {

/// Collective. The results of `NearestLabelMeans`, which takes all pairs where those are cheaper.
LabelResults nearest_label_means(Job::State& job, PreparedPoints& points, Pace& pace);

/// Collective. Those of `OneLabelSums`, but too high where they cannot be a label's least. It
/// returns none, and makes no pass, where bounds would not pay.
LabelResults least_own_sums(Job::State& job, PreparedPoints& points, Pace& pace);

}  // namespace pairsum::analysis
