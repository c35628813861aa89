// Squared Euclidean and cosine distances in O(N·d) a column; core/steps/low_rank.hpp has the
// method.
#pragma once

#include "engine/point_set.hpp"

namespace pairsum::engine {

inline bool has_low_rank(const Options& options) {
  return options.kernel == "auto" &&
         (options.metric == Metric::sqeuclidean || options.metric == Metric::cosine);
}

/// The workspace for one column.
Index low_rank_bytes(Index sources, Index dim, Index strip);

/// Collective. Adds the whole product to the sums of the targets that this rank holds.
void multiply_low_rank(const Team& team, const PointSet& targets, const PointSet& sources,
                       Index strip, const Reals& weights, Index columns, const Sums& sums,
                       void* workspace);

}  // namespace pairsum::engine
