// A sample of the points, fixed by the problem's sizes, and what the host estimates from it.
#pragma once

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

inline constexpr Index kFullSample = 1024;

/// Collective. At most `most` points of each set.
Sample draw_sample(const Runtime& runtime, const Sets& sets, Index most);

/// The coordinate-wise median, which an outlier cannot move.
std::vector<double> centre_of(const Sample& sample, int threads);

/// `Geometry::reach` for this share of the sample, or 0 if all of it lies at the centre.
double reach_of(const Sample& sample, const std::vector<double>& centre, Index percent = 99);

/// The median Euclidean distance between sources. If that is 0, the median of the distances that
/// are not, if any.
double median_distance(const Sample& sample);

/// One pair in a thousand, or 16 in a tile, has a square of at most this share of its norms about
/// the centre.
double near_share(const Sample& sample, const std::vector<double>& centre);

bool has_equal_points(const Sample& sample);

/// The share of the pairs of a target and a source that lie further apart than `distance`.
double share_beyond(const Sample& sample, double distance);

}  // namespace pairsum::engine
