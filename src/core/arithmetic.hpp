// Arithmetic for the host and the GPU alike. A step that reduces gives each index a fixed run of
// elements and ends with integer atomics, so its result does not depend on the order of the
// indices. Zeroed memory is the identity of every such reduction.
#pragma once

#include <cmath>
#include <cstring>

#include "core/host_device.hpp"

namespace pairsum {

/// A row of the input, or a position, in the arrays that have one for each point.
using Row = std::int32_t;

PAIRSUM_HD constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }

/// The `index`-th run of `length` elements, out of `count`.
PAIRSUM_HD Range run_of(Index index, Index length, Index count) {
  return {index * length, lesser((index + 1) * length, count)};
}

/// Among `count` rising values, the place of the last that does not exceed `value`, or else 0.
template <class T>
PAIRSUM_HD Index last_up_to(const T* values, Index count, Index value) {
  Range search{0, count};
  while (search.size() > 1) {
    const Index middle = search.begin + search.size() / 2;
    (values[middle] <= value ? search.begin : search.end) = middle;
  }
  return search.begin;
}

PAIRSUM_HD std::uint64_t bits_of(double value) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

PAIRSUM_HD double from_bits(std::uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

PAIRSUM_HD bool is_finite(double value) { return (bits_of(value) >> 52 & 0x7ff) != 0x7ff; }

inline constexpr std::uint64_t kTopBit = std::uint64_t{1} << 63;

/// An integer that rises with the value. Its complement falls, which turns a maximum into a
/// minimum.
PAIRSUM_HD std::uint64_t key_of(double value) {
  const std::uint64_t bits = bits_of(value);
  return (bits & kTopBit) != 0 ? ~bits : bits | kTopBit;
}

PAIRSUM_HD double from_key(std::uint64_t key) {
  return from_bits((key & kTopBit) != 0 ? key ^ kTopBit : ~key);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the built-in writes through it.
PAIRSUM_HD void atomic_max(std::uint64_t* most, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  if (value > *most) atomicMax(reinterpret_cast<unsigned long long*>(most), value);
#else
  std::uint64_t seen = __atomic_load_n(most, __ATOMIC_RELAXED);
  while (value > seen && !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

// NOLINTNEXTLINE(readability-non-const-parameter): the built-in writes through it.
PAIRSUM_HD void atomic_or(std::uint64_t* word, std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  if ((bits & ~*word) != 0) atomicOr(reinterpret_cast<unsigned long long*>(word), bits);
#else
  if ((bits & ~__atomic_load_n(word, __ATOMIC_RELAXED)) != 0)
    __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

PAIRSUM_HD int count_bits(std::uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

/// SplitMix64's finaliser.
PAIRSUM_HD constexpr std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

/// One element's term of a checksum. Terms add in any order, yet notice a moved element.
PAIRSUM_HD std::uint64_t checksum_term(Index element, double value) {
  return scramble(bits_of(value) + static_cast<std::uint64_t>(element + 1) * 0x9e3779b97f4a7c15);
}

/// Multiplies by 2 to a power that may lie outside a double's range.
class PowerOfTwo {
 public:
  PAIRSUM_HD explicit PowerOfTwo(Index exponent) {
    const Index clamped = exponent < -2044 ? -2044 : lesser(exponent, 2044);
    first_ = factor(clamped / 2);
    second_ = factor(clamped - clamped / 2);
  }

  PAIRSUM_HD double operator()(double value) const { return value * first_ * second_; }

 private:
  PAIRSUM_HD static double factor(Index exponent) {
    return from_bits(static_cast<std::uint64_t>(exponent + 1023) << 52);
  }

  double first_;
  double second_;
};

/// Kahan's sum, whose error does not grow with the number of terms.
class CarefulSum {
 public:
  PAIRSUM_HD void add(double value) {
    const double term = value - lost_;
    const double next = sum_ + term;
    lost_ = (next - sum_) - term;
    sum_ = next;
  }

  PAIRSUM_HD void scale(double factor) {
    sum_ *= factor;
    lost_ *= factor;
  }

  [[nodiscard]] PAIRSUM_HD double value() const { return sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

/// An array in the working precision.
struct Reals {
  void* data = nullptr;
  bool single = false;

  PAIRSUM_HD double operator[](Index i) const {
    return single ? static_cast<const float*>(data)[i] : static_cast<const double*>(data)[i];
  }

  PAIRSUM_HD void set(Index i, double value) const {
    if (single) {
      static_cast<float*>(data)[i] = static_cast<float>(value);
    } else {
      static_cast<double*>(data)[i] = value;
    }
  }

  [[nodiscard]] PAIRSUM_HD Index element_bytes() const { return single ? 4 : 8; }

  /// The array from element `i` on.
  [[nodiscard]] PAIRSUM_HD Reals from(Index i) const {
    return {static_cast<char*>(data) + i * element_bytes(), single};
  }
};

}  // namespace pairsum
