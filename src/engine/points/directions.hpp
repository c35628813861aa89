// What the cosine distance needs of the vectors themselves, which become unit vectors.
#pragma once

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

// All are collective.

/// Before the points are normalised or ordered. Sets `set.inverse_lengths`, for gradients.
void find_inverse_lengths(const Runtime& runtime, PointSet& set);
/// Those of all rows, on the device.
Buffer all_inverse_lengths(const Runtime& runtime, const PointSet& set);

/// Before the points are normalised. A copy of `set.exact`.
Buffer copy_vectors(const Runtime& runtime, const PointSet& set);

/// After that. Sets `set.unscaled` to those vectors of `dim` features, each scaled by a power of
/// two to about unit length. A zero vector gets the feature of its own.
void keep_vectors(const Runtime& runtime, PointSet& set, const Buffer& vectors, Index dim);

}  // namespace pairsum::engine
