// A sample of the points, fixed by the problem's sizes, and what the host estimates from it.
#pragma once

#include <span>
#include <vector>

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

struct Sample {
  Index dim = 0;
  Index count = 0;
  Index sources = 0;  ///< This many of the first rows are sources, and the rest are targets.
  std::vector<double> values{};

  [[nodiscard]] const double* row(Index i) const { return values.data() + i * dim; }
};

/// Collective. The sources come first in `sets`.
Sample draw_sample(const Runtime& runtime, std::span<const PointSet> sets);

/// The coordinate-wise median, which an outlier cannot move.
std::vector<double> centre_of(const Sample& sample);

/// `Geometry::reach`, or 0 if the whole sample lies at the centre.
double reach_of(const Sample& sample, const std::vector<double>& centre);

/// How far a typical point lies from the centre, if it is not at the centre; 0 if all are.
double spread_of(const Sample& sample, const std::vector<double>& centre);

/// The median Euclidean distance between sources. If that is 0, the median of the distances that
/// are not, if any.
double median_distance(const Sample& sample);

/// Σ (a - b)², in four independent chains.
template <class T>
T square_between(const T* a, const T* b, Index dim) {
  T sums[4] = {};
  Index f = 0;
  for (; f + 4 <= dim; f += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += (a[f + i] - b[f + i]) * (a[f + i] - b[f + i]);
  }
  for (; f < dim; ++f) sums[0] += (a[f] - b[f]) * (a[f] - b[f]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace pairsum::engine
