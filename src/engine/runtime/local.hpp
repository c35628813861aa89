// Which rank has which rows of a caller's matrix: rank 0 has all, unless the matrix is *local*.
// Every call that takes a runtime is collective.
#pragma once

#include <string>

#include "engine/shares/shares.hpp"
#include "pairsum/matrix.hpp"

namespace pairsum::engine {

/// Whether any rank says so.
bool is_local(const Runtime& runtime, const MatrixView& view);

Shares holders_of(const Runtime& runtime, const MatrixView& view);

/// For checks of the shape, with no elements to read: a local matrix as if the ranks' rows were
/// joined, and any other as it is. It refuses rows that cannot be joined.
MatrixView outline_of(const Runtime& runtime, const MatrixView& view, const std::string& role);

/// Refuses local weights unless they have a row for each of this rank's local `points`.
void check_own_rows(const Runtime& runtime, const MatrixView& weights, Index points,
                    const std::string& role);

/// The same rows, numbered from `first` on.
MatrixView numbered_from(MatrixView view, Index first);

}  // namespace pairsum::engine
