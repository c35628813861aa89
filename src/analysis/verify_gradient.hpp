// Spot checks of gradients and log-sums against their definitions in long double. Matrices are on
// the host, and the bounds are those of docs/accuracy.md.
#pragma once

#include <span>

#include "analysis/verify.hpp"

namespace pairsum::analysis {

/// Checks both y and its gradient. An alpha without data is one column of ones.
Verification verify_gradient(const MatrixView& targets, const MatrixView& points,
                             const MatrixView& alpha, std::span<const double> y,
                             std::span<const double> gradient, const Method& method);

/// A `log_alpha` without data is one column of zeros. `gradient` may be empty.
Verification verify_log_sum(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& log_alpha, std::span<const double> log_y,
                            std::span<const double> gradient, const Method& method);

}  // namespace pairsum::analysis
