// Adjusts p-values for the number of comparisons.
#pragma once

#include <span>
#include <vector>

#include "pairsum/analysis.hpp"

namespace pairsum::analysis {

/// The adjusted p-values, in the same order.
std::vector<double> q_values(std::span<const double> p_values,
                             Correction correction = Correction::benjamini_hochberg);

}  // namespace pairsum::analysis
