// The steps that copy points from place to place.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Copies chosen points to a row-major array; those held elsewhere become zero bits.
struct GatherPoints {
  Reals exact{};
  Range positions{};  ///< Those that the array holds, among all points.
  Index dim = 0;
  const Row* chosen = nullptr;
  Index count = 0;
  double* rows = nullptr;

  [[nodiscard]] Index indices() const { return count * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index point = chosen[i / dim] - positions.begin;
    const bool held = point >= 0 && point < positions.size();
    rows[i] = held ? exact[exact_offset(point, i % dim, dim)] : 0;
  }
};
PAIRSUM_STEP(GatherPoints);

/// to[p] = from[source[p]], and copies of the last of those fill the last panel. Without `source`
/// the arrays may be the same. An index is an element.
struct ArrangePoints {
  Reals from{};
  Reals to{};
  Index count = 0;
  Index dim = 0;
  const Row* source = nullptr;

  [[nodiscard]] Index indices() const { return round_up(count, kPanel) * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index line = i / kPanel;
    const Index point = line / dim * kPanel + i % kPanel;
    if (source == nullptr && point < count) return;
    const Index kept = lesser(point, count - 1);
    to.set(i, from[exact_offset(source != nullptr ? source[kept] : kept, line % dim, dim)]);
  }
};
PAIRSUM_STEP(ArrangePoints);

}  // namespace pairsum
