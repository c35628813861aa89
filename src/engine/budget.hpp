// How much memory a problem takes, and whether it fits.
#pragma once

#include "engine/plan.hpp"
#include "engine/tools.hpp"

namespace pairsum::engine {

/// Collective. The bytes that every rank can still allocate, given `Options::memory_limit` and the
/// `held` bytes that count against it.
Index spare_bytes(const Team& team, Index limit, Index held);

struct Footprint {
  Index targets = 0;  ///< 0 if they are the sources.
  Index sources = 0;
  Index block = 0;
  Index exact_panel_bytes = 0;
  Index packed_panel_bytes = 0;
  Index least_batch_bytes = 0;  ///< For one column, with the kernel's workspace.

  /// For the points on the fullest of `ranks` that share them: 1 if they are replicated.
  [[nodiscard]] Index point_bytes(int ranks) const;
  [[nodiscard]] Index least_bytes(int ranks) const {
    return point_bytes(ranks) + least_batch_bytes;
  }
};

/// Collective. Whether to shard the points. Refuses a problem that does not fit in `spare` bytes.
bool choose_sharding(const Team& team, const Footprint& footprint, Distribution wanted,
                     Index spare);

}  // namespace pairsum::engine
