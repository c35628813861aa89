// Exact totals of accumulators.
#pragma once

#include "core/accumulator.hpp"
#include "core/arithmetic.hpp"

namespace pairsum {

__extension__ using Wide = __int128;

/// `Sums` whose precision is known only at run time.
struct AnySums {
  Sums sums{};
  bool single = false;

  [[nodiscard]] PAIRSUM_HD double value(Index column, Index position) const {
    return single ? sums.value<float>(column, position) : sums.value<double>(column, position);
  }

  /// In units of the second limb.
  [[nodiscard]] PAIRSUM_HD Wide exact(Index column, Index position) const {
    const std::int64_t* limb =
        single ? sums.at<float>(column, position) : sums.at<double>(column, position);
    return Wide{*limb} * static_cast<std::int64_t>(kFractionUnits) +
           (single ? 0 : limb[sums.stride]);
  }
};

/// A sum of up to 2³¹ wide integers, as digits of 32 bits that never carry into each other.
struct Total {
  static constexpr int kDigits = 4;

  std::int64_t digits[kDigits];

  PAIRSUM_HD void add(Wide value) {
    for (int i = 0; i < kDigits; ++i, value >>= 32) {
      const auto digit = static_cast<std::int64_t>(i + 1 < kDigits ? value & 0xffffffff : value);
      if (digit != 0) atomic_add(digits + i, digit);
    }
  }
};

/// In units of the first limb.
inline long double value_of(const Total& total) {
  // The whole may pass 128 bits, so its halves are carried apart.
  const Wide base = Wide{1} << 32;
  const Wide low = total.digits[1] * base + total.digits[0];
  const Wide high = total.digits[3] * base + total.digits[2] + (low >> 64);
  const auto rest = static_cast<long double>(static_cast<std::uint64_t>(low));
  return (static_cast<long double>(high) * 0x1p64L + rest) / kFractionUnits;
}

}  // namespace pairsum
