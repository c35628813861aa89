// Rows of Vecchia's inverse Cholesky factor G, for which Gᵀ·G ≈ A⁻¹. The points take turns in a
// random order, and each is then regressed on its nearest earlier neighbours alone.
#pragma once

#include <vector>

#include "solver/system.hpp"

namespace pairsum::solver {

/// Those of the points that have some turns.
std::vector<Row> shuffled_positions(const System& system, Range turns);

/// Row-major, with one more entry in a row than there are neighbours. A row's last entry is the
/// point's own: one over the deviation that its neighbours leave.
struct NeighbourRows {
  Buffer pattern{};  ///< Positions, or -1.
  Buffer values{};
};

/// Collective. The rows of the `positions`, which are this rank's part of the points with some
/// `turns`.
NeighbourRows neighbour_rows(System& system, Index neighbours, Range turns,
                             const std::vector<Row>& positions);

/// What that takes besides its result, for all rows.
Index neighbour_scratch_bytes(const System& system, Index neighbours);

}  // namespace pairsum::solver
