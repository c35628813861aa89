// The metrics' names, formulas and error budgets.
#pragma once

#include <string_view>

#include "core/formula.hpp"
#include "pairsum/options.hpp"

namespace pairsum {

std::string_view metric_name(Metric metric);

/// Throws an `InputError` that lists the metrics.
Metric parse_metric(std::string_view name);

/// Whether the metric is a similarity that falls with distance, and so takes a bandwidth.
bool is_kernel(Metric metric);

/// `bandwidth` is in the units of the coordinates that the formula will see.
Formula<double> formula_of(Metric metric, double bandwidth);

/// The promised relative error of an entry of D.
constexpr double tolerance(Precision precision) {
  return precision == Precision::f32 ? 1e-5 : 1e-12;
}

/// The relative error that the Gram form may leave in a squared distance. A root halves that
/// error; the rest of the tolerance is kept for the formula and the sums.
constexpr double square_budget(const Formula<double>& formula, Precision precision) {
  return tolerance(precision) * (formula.root && !formula.decays ? 1.5 : 0.75);
}

}  // namespace pairsum
