// Points that become unit vectors, and what the metric needs of the points themselves.
#pragma once

#include "core/metric.hpp"
#include "engine/points/loading.hpp"

namespace pairsum::engine {

// All are collective.

/// Before the points are normalised or ordered. Sets `set.inverse_lengths`, for gradients.
void find_inverse_lengths(const Runtime& runtime, PointSet& set);
/// Those of the points as they lie now, on the device.
Buffer placed_inverse_lengths(const Runtime& runtime, const PointSet& set);

/// Refuses a box that is not one of latitudes and longitudes.
void check_degrees(const Runtime& runtime, const Box& box, std::span<const MatrixView> views);

/// Makes vectors of one length with one more feature. It `keeps` the points in `set.unscaled`.
void raise_onto_sphere(const Runtime& runtime, PointSet& set, Transform transform, bool keeps);

/// Collective. The same for this rank's row-major degrees on the host, which it checks. They came
/// from the `view`.
std::vector<double> vectors_of_places(const Runtime& runtime, const std::vector<double>& degrees,
                                      const MatrixView& view);

}  // namespace pairsum::engine
