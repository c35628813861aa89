// The steps that put points in order.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// An index is a point.
struct FindNearestPivot {
  static constexpr int kAtOnce = 16;

  Reals exact{};
  Index count = 0;
  Index dim = 0;
  const double* centre = nullptr;
  const float* pivots = nullptr;  ///< Centred, as [pivot / kAtOnce][feature][pivot % kAtOnce].
  Index pivot_count = 0;          ///< At most 256.
  std::uint8_t* nearest = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index point) const {
    float least = INFINITY;
    Index best = 0;
    for (Index first = 0; first < pivot_count; first += kAtOnce) {
      float squares[kAtOnce] = {};
      for (Index f = 0; f < dim; ++f) {
        const auto value = static_cast<float>(exact[exact_offset(point, f, dim)] - centre[f]);
        const float* line = pivots + first * dim + f * kAtOnce;
        PAIRSUM_UNROLL
        for (int p = 0; p < kAtOnce; ++p) squares[p] += (value - line[p]) * (value - line[p]);
      }
      PAIRSUM_UNROLL
      for (int p = 0; p < kAtOnce; ++p) {
        if (first + p < pivot_count && squares[p] < least) {
          least = squares[p];
          best = first + p;
        }
      }
    }
    nearest[point] = static_cast<std::uint8_t>(best);
  }
};
PAIRSUM_STEP(FindNearestPivot);

}  // namespace pairsum
