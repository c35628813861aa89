// Rows of Vecchia's inverse Cholesky factor G, for which Gᵀ·G ≈ A⁻¹. The points are shuffled, and
// each is then regressed on its nearest earlier neighbours alone.
#pragma once

#include <vector>

#include "solver/system.hpp"

namespace pairsum::solver {

/// The points' positions in a random order, which depends on their number alone.
std::vector<Row> shuffled_positions(const System& system);

/// Row-major, with one more entry in a row than there are neighbours. A row's last entry is the
/// point's own: one over the deviation that its neighbours leave.
struct NeighbourRows {
  Buffer pattern{};  ///< Places in the shuffled order, or -1.
  Buffer values{};
};

/// The rows that are factored at once. A rank's share must start at a multiple of this.
Index rows_at_once(Index points, Index neighbours);

/// Collective. `points` are shuffled, and reach to the end of `rows`. Of those, this rank gets the
/// ones that it `holds`.
NeighbourRows neighbour_rows(System& system, const double* points, Index neighbours, Range rows,
                             Range holds);

/// What that takes besides the points and its result, for all rows.
Index neighbour_scratch_bytes(const System& system, Index neighbours);

}  // namespace pairsum::solver
