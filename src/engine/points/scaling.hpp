// The coordinates that kernels see: normalised for cosine, and scaled by a power of two.
#pragma once

#include <optional>

#include "core/metric.hpp"
#include "engine/points/loading.hpp"
#include "engine/points/sample.hpp"

namespace pairsum::engine {

struct Scaling {
  const MetricRecord* metric = nullptr;
  Index exponent = 0;                 ///< A kernel's coordinate = the input's · 2^exponent
  Index entry_exponent = 0;           ///< D = a kernel's entry · 2^entry_exponent
  double diagonal = 0;                ///< Of the scaled box.
  double largest_entry = 1;           ///< A positive bound on a kernel's entries.
  std::optional<double> bandwidth{};  ///< In the input's units.
  /// Whether the tolerance is relative to the distances alone, however small they are.
  bool judged_by_entries = false;
  /// Whether two points may lie so near each other that their square underflows.
  bool may_lose_squares = false;
  /// These are empty unless each feature has a bandwidth, and `bandwidth` is then absent. The least
  /// of the bandwidths over a feature's own is a power of two times its stretch. The first joins
  /// the coordinates, which stay exact, and the second their differences.
  std::vector<double> bandwidths{};
  std::vector<double> powers{};
  std::vector<double> stretches{};
  /// Under a distance: the values of the features that do not vary, which kernels see as 0.
  std::vector<double> constants{};
  Box box{};  ///< Of all points, before they are scaled.
  /// For each feature its power, or 0 for a constant that could overflow. Empty if all are 1.
  std::vector<double> factors{};
  /// Whether scaling takes digits from coordinates that become subnormal, which small sums may
  /// need.
  bool loses_digits = false;
  /// A search's kernel multiplies differences by 2 to this power, and its squares may overflow.
  int magnification = 0;
};

/// Collective. Turns the loaded points into unit vectors. They get a feature that marks zero
/// vectors if there are any, or if `marks_zeros`. It `keeps` them in `unscaled`, with all their
/// digits.
void normalise(const Runtime& runtime, const Sets& sets, bool marks_zeros, bool keeps);

/// Collective. For the points in a box. Its diagonal could grow by a factor of 2^`headroom`.
Scaling choose_scaling(const Runtime& runtime, const MetricRecord& metric, Box box,
                       const Options& options, bool single, int headroom);

/// The same scaling with the bounds of more points, or nothing if it does not suit those.
std::optional<Scaling> widened(const Scaling& scaling, const Box& box, bool single);

/// Of the scaled box.
std::vector<double> middle_of(const Scaling& scaling);

/// Collective. Scales in place.
void scale_points(const Runtime& runtime, PointSet& set, const Scaling& scaling);

/// Collective. The formula in the scaling's units. Under a kernel it sets `scaling.bandwidth`, or
/// refuses it.
Formula<double> fit_formula(const Runtime& runtime, Scaling& scaling, const Sample& sample,
                            Metric metric, std::optional<double> bandwidth, Precision precision);

}  // namespace pairsum::engine
