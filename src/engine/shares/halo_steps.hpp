// How a step reaches the items that a `Halo` has borrowed.
#pragma once

#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace pairsum {

/// A rank's own items come first, and the borrowed ones follow by their numbers.
struct HaloPlaces {
  Range own{};
  const std::uint64_t* marks = nullptr;  ///< A bit for each item of all, set if it is borrowed.
  const Row* marks_before = nullptr;     ///< By word.

  [[nodiscard]] PAIRSUM_HD bool is_own(Index item) const {
    return item >= own.begin && item < own.end;
  }
  [[nodiscard]] PAIRSUM_HD bool has(Index item) const {
    return is_own(item) || (marks[item / 64] >> item % 64 & 1) != 0;
  }
  [[nodiscard]] PAIRSUM_HD Index among_borrowed(Index item) const {
    return marks_before[item / 64] + count_bits(marks[item / 64] << 1 << (63 - item % 64));
  }
  PAIRSUM_HD Index operator()(Index item) const {
    return is_own(item) ? item - own.begin : own.size() + among_borrowed(item);
  }
};

/// An array that takes the number of any own or borrowed item.
template <class T>
struct Borrowing {
  HaloPlaces places{};
  T* own = nullptr;
  T* borrowed = nullptr;

  PAIRSUM_HD T& operator[](Index item) const {
    return places.is_own(item) ? own[item - places.own.begin]
                               : borrowed[places.among_borrowed(item)];
  }
};

/// Numbers of items, on the device. Each is a `Row`, or the low half of a wider integer.
struct ItemNumbers {
  const void* first = nullptr;
  Index count = 0;
  Index stride = sizeof(Row);  ///< In bytes.
};

/// Marks the items that are wanted from other ranks. An index is one of the numbers.
struct MarkBorrowed {
  ItemNumbers numbers{};
  HaloPlaces places{};
  Index items = 0;
  std::uint64_t* marks = nullptr;

  [[nodiscard]] Index indices() const { return numbers.count; }

  PAIRSUM_HD void operator()(Index i) const {
    Row item = 0;
    memcpy(&item, static_cast<const char*>(numbers.first) + i * numbers.stride, sizeof item);
    if (item < 0 || item >= items || places.is_own(item)) return;
    atomic_or(marks + item / 64, std::uint64_t{1} << item % 64);
  }
};
PAIRSUM_STEP(MarkBorrowed);

}  // namespace pairsum
