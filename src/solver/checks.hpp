// What a solve refuses before it iterates. Each function is collective, and throws `InputError`.
#pragma once

#include "solver/preconditioner.hpp"

namespace pairsum::solver {

/// All that a solve's state depends on. The limit of iterations is left out, so that a solve can go
/// on with a higher one.
std::string identity_of(const SolveOptions& system);

/// Returns the number of columns of the values, and gives each its own mean and signal variance if
/// there is one for all.
Index check_request(const engine::Runtime& runtime, const MatrixView& own_points,
                    const MatrixView& own_values, SolveOptions& system, const Options& options);

/// `loaded` holds the values, of which some are not finite.
[[noreturn]] void refuse_values(const System& system, const MatrixView& values,
                                const Vectors& loaded);

/// Without a ridge, equal points make the matrix singular.
void refuse_equal_points(const System& system, const MatrixView& points);

/// Each returns the bytes that are left of `spare`.
Index require_room_for_vectors(const System& system, Index spare);
Index require_room_for(const Choice& choice, const System& system, Index spare);

}  // namespace pairsum::solver
