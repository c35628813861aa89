// The steps that measure and keep points that become unit vectors. An index is a point.
#pragma once

#include "core/great_circle.hpp"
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
  /// 0 for a zero vector.
  [[nodiscard]] PAIRSUM_HD double inverse_length(Index point) const {
    const double most = largest(point);
    if (most == 0) return 0;
    const PowerOfTwo shrink(-ilogb(most));
    CarefulSum square;
    for (Index f = 0; f < dim; ++f) square.add(shrink(at(point, f)) * shrink(at(point, f)));
    return shrink(1 / sqrt(square.value()));
  }
};

struct FindInverseLengths {
  HeldVectors vectors{};
  double* inverses = nullptr;

  [[nodiscard]] Index indices() const { return vectors.count; }

  PAIRSUM_HD void operator()(Index point) const { inverses[point] = vectors.inverse_length(point); }
};
PAIRSUM_STEP(FindInverseLengths);

/// Makes vectors of one length with one more feature, whose distances rank as the metric does. For
/// dot products, a target takes its own direction. The sources shrink alike into the unit ball, and
/// the last feature takes them to its surface. A square is then 2 less a multiple of the product.
struct RaiseVectors {
  HeldVectors vectors{};
  bool degrees = false;        ///< They are latitudes and longitudes.
  double inverse_longest = 0;  ///< Otherwise, for sources.
  Reals raised{};
  Reals kept{};  ///< The same vectors in that layout, if they are wanted.

  [[nodiscard]] Index indices() const { return vectors.count; }

  PAIRSUM_HD void operator()(Index point) const {
    const Index dim = vectors.dim;
    const auto at = [&](Index f) { return exact_offset(point, f, dim + 1); };
    for (Index f = 0; f <= dim && kept.data != nullptr; ++f)
      kept.set(at(f), f < dim ? vectors.at(point, f) : 0);
    if (degrees) {
      const PlaceVector place = vector_of_place(vectors.at(point, 0), vectors.at(point, 1));
      for (int f = 0; f < 3; ++f) raised.set(at(f), place.at[f]);
      return;
    }
    // The inverse of a subnormal length overflows.
    const double factor =
        fmin(inverse_longest > 0 ? inverse_longest : vectors.inverse_length(point), 0x1p1023);
    CarefulSum square;
    for (Index f = 0; f < dim; ++f) {
      const double value = vectors.at(point, f) * factor;
      raised.set(at(f), value);
      square.add(value * value);
    }
    raised.set(at(dim), inverse_longest > 0 ? sqrt(fmax(1 - square.value(), 0.0)) : 0);
  }
};
PAIRSUM_STEP(RaiseVectors);

}  // namespace pairsum
