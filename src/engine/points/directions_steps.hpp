// The steps that measure and keep vectors under the cosine distance. An index is a point.
#pragma once

#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

struct HeldVectors {
  Reals exact{};
  Index count = 0;
  Index dim = 0;

  [[nodiscard]] PAIRSUM_HD double at(Index point, Index feature) const {
    return exact[exact_offset(point, feature, dim)];
  }
  [[nodiscard]] PAIRSUM_HD double largest(Index point) const {
    double most = 0;
    for (Index f = 0; f < dim; ++f) most = fmax(most, fabs(at(point, f)));
    return most;
  }
};

struct FindInverseLengths {
  HeldVectors vectors{};
  double* inverses = nullptr;  ///< 0 for a zero vector.

  [[nodiscard]] Index indices() const { return vectors.count; }

  PAIRSUM_HD void operator()(Index point) const {
    const double largest = vectors.largest(point);
    inverses[point] = 0;
    if (largest == 0) return;
    const PowerOfTwo shrink(-ilogb(largest));
    CarefulSum square;
    for (Index f = 0; f < vectors.dim; ++f) {
      const double value = shrink(vectors.at(point, f));
      square.add(value * value);
    }
    inverses[point] = shrink(1 / sqrt(square.value()));
  }
};
PAIRSUM_STEP(FindInverseLengths);

struct ShrinkVectors {
  HeldVectors vectors{};
  Reals to{};
  Index to_dim = 0;

  [[nodiscard]] Index indices() const { return vectors.count; }

  PAIRSUM_HD void operator()(Index point) const {
    const double largest = vectors.largest(point);
    const PowerOfTwo shrink(largest == 0 ? 0 : -ilogb(largest));
    for (Index f = 0; f < vectors.dim; ++f) {
      to.set(exact_offset(point, f, to_dim), shrink(vectors.at(point, f)));
    }
    if (to_dim > vectors.dim)
      to.set(exact_offset(point, vectors.dim, to_dim), largest == 0 ? 1 : 0);
  }
};
PAIRSUM_STEP(ShrinkVectors);

}  // namespace pairsum
