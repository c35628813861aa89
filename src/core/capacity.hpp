// How many points one computation can take.
#pragma once

#include <cstdint>

#include "pairsum/options.hpp"

namespace pairsum {

/// Rows are numbered in 32 bits, with the padding of their last panel.
inline constexpr std::int64_t kMostRows = (std::int64_t{1} << 31) - 129;

/// In float64 the accumulator's second limb has room for the terms of fewer points.
constexpr std::int64_t most_points(Precision precision) {
  return precision == Precision::f32 ? kMostRows : std::int64_t{1} << 28;
}

}  // namespace pairsum
