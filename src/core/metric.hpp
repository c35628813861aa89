// The metrics as records, and their error budgets.
#pragma once

#include <string>
#include <string_view>

#include "core/formula.hpp"
#include "pairsum/options.hpp"

namespace pairsum {

/// What is done to the points before the formula sees them. Each change makes unit vectors, and may
/// add a feature. Under `sphere` they are as long as the Earth's radius
/// (engine/points/directions_steps.hpp).
enum class Transform { none, unit_length, lift, sphere };

struct MetricRecord {
  std::string_view name;
  Formula<double> formula;  ///< For a bandwidth of 1.
  Transform transform = Transform::none;
  int exponent = 0;  ///< D = the formula's value · 2^exponent

  /// Whether D has rank d + 2, so that a product needs no pairs.
  [[nodiscard]] bool low_rank() const {
    return formula.term == Term::square && formula.profile == Profile::sum;
  }
  /// D grows as this power of the points' scale. Under a kernel the bandwidth scales too.
  [[nodiscard]] int degree() const {
    if (formula.decays()) return 0;
    return low_rank() ? 2 : 1;
  }
};

const MetricRecord& record_of(Metric metric);
/// That of the metric, in the options' coordinates. A search screens great circles by their chords.
const MetricRecord& record_of(const Options& options, bool searches);

inline std::string_view metric_name(Metric metric) { return record_of(metric).name; }

/// The names of the kernels, or else of the distances, as "a, b or c".
std::string metric_names(bool kernels);

/// Throws an `InputError` that lists the metrics.
Metric parse_metric(std::string_view name);

/// Whether the metric is a similarity that falls with distance, and so takes a bandwidth.
inline bool is_kernel(Metric metric) { return record_of(metric).formula.decays(); }

/// `bandwidth` is in the units of the coordinates that the formula will see.
Formula<double> formula_of(Metric metric, double bandwidth);

/// A kernel's derivative by the squared distance, at 0. It is infinite where the kernel has a cusp.
double slope_at_zero(const Formula<double>& kernel);

/// A distance beyond which a kernel is below e^`log`. If `with_slope`, so is the length of the
/// w·(t - x) of `derivative_of`.
double reach_of(const Formula<double>& kernel, double log, bool with_slope = false);

/// The derivative by a kernel's coordinates is factor·w·(t - x). Each w·r is at most the largest
/// entry, so weights that suit the accumulator for y suit it for the gradient.
struct Derivative {
  Slope<double> slope{};
  double factor = 1;
};

Derivative derivative_of(const Formula<double>& formula, double largest_entry);

/// The promised relative error of an entry of D.
constexpr double tolerance(Precision precision) {
  return precision == Precision::f32 ? 1e-5 : 1e-12;
}

/// The share of it that the rounding of a row's partial sums and its skipped entries may take.
inline constexpr double kSummingShare = 0.05;

}  // namespace pairsum
