// Every metric as one formula, which serves all compute kernels of both back ends:
//
//   s = Σ (x - y)², or Σ |x - y| for Manhattan
//   r = root ? √s : s
//   D = decays ? (1 + linear·a + quadratic·a²)·exp(-a), with a = rate·r : r
//
// Cosine is half the squared distance of unit vectors; the engine normalises and halves.
#pragma once

#include "core/portable.hpp"

namespace pairsum {

template <class T>
struct Formula {
  bool manhattan = false;
  bool root = false;
  bool decays = false;
  T rate = 0;
  T linear = 0;
  T quadratic = 0;

  template <class U>
  [[nodiscard]] Formula<U> as() const {
    return {manhattan, root, decays, U(rate), U(linear), U(quadratic)};
  }
};

/// Beyond this argument every kernel is far below the accumulator's floor. Clamping to it keeps
/// the polynomial finite and the exponential inside its type's normal range.
template <class T>
inline constexpr T kLargestDecay = sizeof(T) == 4 ? 80 : 700;

#include "core/apply_formula.hpp"

}  // namespace pairsum
