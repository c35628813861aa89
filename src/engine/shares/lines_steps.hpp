// The step that moves values between any two layouts, in any order.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// An array in which each item, such as a point, has one word in each of some *lines*, such as its
/// features. Strides count words.
struct Lines {
  void* data = nullptr;
  Index item_stride = 1;
  Index line_stride = 0;
  Index panel_stride = kPanel;  ///< From an item to the one a panel later.
  Index word_bytes = 8;
  bool on_host = false;  ///< Whatever the back end.

  template <class T>
  static Lines by_line(const T* data, Index stride = 0) {
    return {const_cast<T*>(data), 1, stride, kPanel, sizeof(T)};
  }
  static Lines by_line(Reals reals, Index stride) {
    return {reals.data, 1, stride, kPanel, reals.element_bytes()};
  }
  static Lines by_item(void* data, Index stride, Index word_bytes = 8) {
    return {data, stride, 1, kPanel * stride, word_bytes};
  }
  /// An array of T has `kIn<T>` lines.
  template <class T>
  static constexpr Index kIn = sizeof(T) % 8 == 0 ? sizeof(T) / 8 : sizeof(T) / 4;
  template <class T>
  static Lines of(const T* data, Index width = 1) {
    return by_item(const_cast<T*>(data), kIn<T> * width, sizeof(T) / kIn<T>);
  }
  /// As `Panels::exact`.
  static Lines in_panels(Reals reals, Index dim) {
    return {reals.data, 1, kPanel, kPanel * dim, reals.element_bytes()};
  }

  [[nodiscard]] PAIRSUM_HD char* at(Index item, Index line) const {
    const Index word = item / kPanel * panel_stride + item % kPanel * item_stride;
    return static_cast<char*>(data) + (word + line * line_stride) * word_bytes;
  }
  /// From this item and this line on. In panels, it holds only to the end of the item's own.
  [[nodiscard]] Lines from(Index item, Index line = 0) const {
    Lines rest = *this;
    rest.data = at(item, line);
    return rest;
  }
  [[nodiscard]] Lines hosted(bool host = true) const {
    Lines same = *this;
    same.on_host = host;
    return same;
  }
};

/// to[to_items[i]] = from[from_items[i]], where a list that is null counts up. An index is an i.
struct MoveItems {
  /// `take` leaves zeros behind. The last two combine integers of 64 bits, also several with one.
  enum class Way { copy, take, add, greatest };

  Lines from{};
  Lines to{};
  Index count = 0;
  Index lines = 1;
  const Row* from_items = nullptr;
  const Row* to_items = nullptr;
  Way way = Way::copy;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index i) const {
    if (from.word_bytes == 4) return move<std::uint32_t>(i);
    move<std::uint64_t>(i);
  }

 private:
  template <class Word>
  PAIRSUM_HD void move(Index i) const {
    auto* given = reinterpret_cast<Word*>(from.at(from_items != nullptr ? from_items[i] : i, 0));
    auto* room = reinterpret_cast<Word*>(to.at(to_items != nullptr ? to_items[i] : i, 0));
    for (Index line = 0; line < lines; ++line) {
      Word& word = room[line * to.line_stride];
      const Word value = given[line * from.line_stride];
      if (way == Way::add) {
        atomic_add(reinterpret_cast<std::int64_t*>(&word), static_cast<std::int64_t>(value));
      } else if (way == Way::greatest) {
        atomic_max(reinterpret_cast<std::uint64_t*>(&word), value);
      } else {
        word = value;
      }
      if (way == Way::take) given[line * from.line_stride] = 0;
    }
  }
};
PAIRSUM_STEP(MoveItems);

}  // namespace pairsum
