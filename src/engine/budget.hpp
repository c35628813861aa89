// How much memory a problem takes, and whether it fits.
#pragma once

#include "engine/plan.hpp"
#include "engine/shape.hpp"
#include "engine/tools.hpp"

namespace pairsum::engine {

/// Collective. The bytes that every rank can still allocate, given `Options::memory_limit` and the
/// `held` bytes that count against it.
Index spare_bytes(const Team& team, Index limit, Index held);

/// Collective. Refuses if any rank lacks memory for this purpose: if `missing` bytes is positive.
void require_memory(const Team& team, Index missing, const std::string& purpose);

class Footprint {
 public:
  /// What the points and a batch of one column take, apart from the method's own needs.
  Footprint(const Device& device, const Shape& shape, Index block);

  /// Collective. Kernels' needs vary with the device and its threads, and the greatest count, so
  /// that all ranks decide alike.
  void add(const Team& team, const Kernel& kernel);
  void add_workspace(Index bytes) { least_batch_bytes_ += bytes; }

  /// For the points on the fullest of `ranks` that share them: 1 if they are replicated.
  [[nodiscard]] Index point_bytes(int ranks) const;
  [[nodiscard]] Index least_bytes(int ranks) const {
    return point_bytes(ranks) + least_batch_bytes_;
  }

 private:
  Shape shape_;
  Index block_;
  Index exact_panel_bytes_ = 0;
  Index packed_panel_bytes_ = 0;
  Index least_batch_bytes_ = 0;
};

/// Collective. Whether to shard the points. Refuses a problem that does not fit in `spare` bytes.
bool choose_sharding(const Team& team, const Footprint& footprint, Distribution wanted,
                     Index spare);

}  // namespace pairsum::engine
