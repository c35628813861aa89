// Every metric as one formula, which serves all compute kernels of both back ends: a *term* is
// summed over the features, and a *profile* turns that sum s into an entry of D.
#pragma once

#include <cmath>

#include "core/host_device.hpp"

namespace pairsum {

enum class Term : std::int32_t {
  square,    ///< (x - y)²
  absolute,  ///< |x - y|
  arc  ///< No sum: s is the great circle on a sphere about the origin, of the radius 1 / rate.
};

/// A decay is (1 + linear·a + quadratic·a²)·exp(-a).
enum class Profile : std::int32_t {
  sum = 0,           ///< s
  root = 1,          ///< √s
  decay_of_sum = 2,  ///< a = rate·s
  decay_of_root = 3  ///< a = rate·√s
};

template <class T>
struct Formula {
  Term term = Term::square;
  Profile profile = Profile::sum;
  T rate = 0;
  T linear = 0;
  T quadratic = 0;

  [[nodiscard]] PAIRSUM_HD constexpr bool takes_root() const {
    return (static_cast<int>(profile) & 1) != 0;
  }
  [[nodiscard]] PAIRSUM_HD constexpr bool decays() const {
    return profile >= Profile::decay_of_sum;
  }

  template <class U>
  [[nodiscard]] Formula<U> as() const {
    return {term, profile, U(rate), U(linear), U(quadratic)};
  }
};

/// Up to a constant factor, an entry's derivative by its target t is w·(t - x), with
/// w = (inverse/r + constant + linear·a)·exp(-a). For a distance a is 0, and under `Term::absolute`
/// the signs of t - x take its place. At r = 0 the first term is 0.
template <class T>
struct Slope {
  T inverse = 0;
  T constant = 0;
  T linear = 0;

  template <class U>
  [[nodiscard]] PAIRSUM_HD Slope<U> as() const {
    return {U(inverse), U(constant), U(linear)};
  }
};

/// A square below this has no inverse root, and counts as 0.
template <class T>
inline constexpr T kLeastSquare = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;

/// Beyond this argument a term is lost in the rounding of its sum. Clamping to it keeps the
/// polynomial finite and the exponential inside its type's normal range.
template <class T>
inline constexpr T kLargestDecay = sizeof(T) == 4 ? 80 : 700;

/// A shifted term's exponential stops at e to this power, so that any w is finite.
template <class T>
inline constexpr T kLargestGrowth = sizeof(T) == 4 ? 56 : 300;

/// A w·(t - x) that is shorter than this before its exponential might need more growth than that.
template <class T>
inline constexpr T kLeastSlope = sizeof(T) == 4 ? 0x1p-30 : 0x1p-350;

/// In a shifted term (core/epilogues.hpp) the polynomial takes no larger argument. Beyond it, the
/// polynomial's logarithm is lost in the rounding of the argument itself.
template <class T>
inline constexpr T kLargestPolynomialArgument = sizeof(T) == 4 ? 0x1p30 : 0x1p60;

#include "core/apply_formula.hpp"
#include "core/shifted_terms.hpp"

}  // namespace pairsum
