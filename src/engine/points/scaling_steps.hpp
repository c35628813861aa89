// The steps that normalise and scale points.
#pragma once

#include "engine/points/directions_steps.hpp"

namespace pairsum {

/// Makes unit vectors. With one more feature in `to`, a zero vector becomes the unit vector along
/// it; otherwise the arrays may be the same. An index is a point.
struct NormalisePoints {
  HeldVectors from{};
  Reals to{};
  Index to_dim = 0;
  std::uint64_t* found_zero = nullptr;
  bool keeps_digits = false;  ///< It only scales by a power of two, to about unit length.

  [[nodiscard]] Index indices() const { return from.count; }

  PAIRSUM_HD void operator()(Index point) const {
    const double largest = from.largest(point);
    if (largest == 0) atomic_max(found_zero, 1);
    const PowerOfTwo shrink(largest == 0 ? 0 : -ilogb(largest));
    CarefulSum square;
    for (Index f = 0; f < from.dim && !keeps_digits; ++f)
      square.add(shrink(from.at(point, f)) * shrink(from.at(point, f)));
    const double norm = largest == 0 || keeps_digits ? 1 : sqrt(square.value());
    for (Index f = 0; f < from.dim; ++f) {
      to.set(exact_offset(point, f, to_dim), shrink(from.at(point, f)) / norm);
    }
    if (to_dim > from.dim) to.set(exact_offset(point, from.dim, to_dim), largest == 0 ? 1 : 0);
  }
};
PAIRSUM_STEP(NormalisePoints);

/// Scales in place. An index is an element.
struct ScalePoints {
  Reals exact{};
  Index count = 0;
  Index dim = 0;
  const double* factors = nullptr;  ///< `Scaling::factors`, or null.
  PowerOfTwo scale{0};

  [[nodiscard]] Index indices() const { return round_up(count, kPanel) * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const double factor = factors != nullptr ? factors[i / kPanel % dim] : 1;
    exact.set(i, factor != 0 ? scale(exact[i] * factor) : 0);
  }
};
PAIRSUM_STEP(ScalePoints);

}  // namespace pairsum
