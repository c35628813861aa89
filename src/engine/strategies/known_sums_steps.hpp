// The step that keeps a column of sums for a later pass, whose points may have another order.
#pragma once

#include "core/accumulator.hpp"
#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Copies the limbs to the input's order, or `back` from it. An index is a target.
struct MoveLimbs {
  Sums sums{};
  std::int64_t* by_row = nullptr;  ///< [row][limb]
  const Row* rows = nullptr;
  Index count = 0;
  Index limbs = 0;
  bool back = false;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index position) const {
    for (Index limb = 0; limb < limbs; ++limb) {
      std::int64_t& ordered = sums.limbs[limb * sums.stride + position];
      std::int64_t& kept = by_row[rows[position] * limbs + limb];
      (back ? ordered : kept) = back ? kept : ordered;
    }
  }
};
PAIRSUM_STEP(MoveLimbs);

}  // namespace pairsum
