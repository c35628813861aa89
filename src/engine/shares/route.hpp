// Moves items between any places on any ranks, by an all-to-all exchange that is planned once.
#pragma once

#include <span>

#include "engine/runtime/buffers.hpp"
#include "engine/shares/shares.hpp"

namespace pairsum::engine {

/// Every call is collective. An array may be moved onto itself.
class Route {
 public:
  using Way = MoveItems::Way;

  /// An item that this rank wants: who has it, what it is called, and where it goes.
  struct Wish {
    int holder = 0;
    Row name = 0;
    Row place = 0;
  };

  /// `place_of` tells where this rank has an item that another may wish for.
  Route(const Runtime& runtime, Index count, const std::function<Wish(Index)>& wish,
        const std::function<Row(Row name)>& place_of);
  /// Place i wants the item `wanted[i]` of an array of which the ranks have these `shares`.
  Route(const Runtime& runtime, const Shares& shares, std::span<const Row> wanted);

  /// This rank's wishes.
  [[nodiscard]] Index taken() const { return taken_.starts.back(); }

  /// Gives each wish its item.
  void pull(const Lines& from, const Lines& to, Index lines) const {
    move(given_, from, taken_, to, lines, Way::copy);
  }
  /// The way back. Only a way that combines values may meet an item that is wanted twice.
  void push(const Lines& from, const Lines& to, Index lines, Way way = Way::copy) const {
    move(taken_, from, given_, to, lines, way);
  }

  /// The same for arrays on the host, with `width` values in an item.
  template <class T>
  [[nodiscard]] std::vector<T> pulled(const std::vector<T>& own, Index width = 1) const {
    return moved(given_, own, taken_, width);
  }
  template <class T>
  [[nodiscard]] std::vector<T> pushed(const std::vector<T>& values) const {
    return moved(taken_, values, given_, 1);
  }

  /// What a route takes for each item, and what moving items of this size takes besides.
  static constexpr Index kOwnBytes = 2 * sizeof(Row);
  static Index moving_bytes(Index item_bytes) { return 2 * part_bytes(item_bytes); }

 private:
  /// The places at one end of the route, by the rank at the other.
  struct End {
    Buffer places{};
    std::vector<Index> starts{};

    [[nodiscard]] Range of(int rank) const { return {starts[rank], starts[rank + 1]}; }
  };

  /// Items move in parts, so that no second copy of them is needed.
  static Index part_bytes(Index item_bytes) { return round_up(ceil_div(item_bytes, 16), 8); }

  void move(const End& start, const Lines& from, const End& end, const Lines& to, Index lines,
            Way way) const;
  template <class T>
  [[nodiscard]] std::vector<T> moved(const End& start, const std::vector<T>& values, const End& end,
                                     Index width) const {
    if (runtime_.device->is_host()) {
      std::vector<T> items(end.starts.back() * width);
      move(start, Lines::of(values.data(), width), end, Lines::of(items.data(), width),
           Lines::kIn<T> * width, Way::copy);
      return items;
    }
    const Buffer from = upload(*runtime_.device, values);
    const Buffer to = allocate<T>(*runtime_.device, end.starts.back() * width);
    move(start, Lines::of(data_of<T>(from), width), end, Lines::of(data_of<T>(to), width),
         Lines::kIn<T> * width, Way::copy);
    return download<T>(*runtime_.device, to.get(), end.starts.back() * width);
  }
  /// A shift is the distance from a rank to one that sends to it. A group's messages go together.
  [[nodiscard]] std::vector<Range> groups_of_shifts(Index item_bytes) const;
  /// It hands the items to `take` as they arrive, with their numbers at the end.
  void all_to_all(const End& start, std::byte* leaving, const End& end, Index item_bytes,
                  const std::function<void(std::byte*, Range)>& take) const;

  const Runtime& runtime_;
  End given_{};
  End taken_{};
  /// The most items that move between two ranks that lie so far apart, in either direction.
  std::vector<Index> longest_;
};

/// Collective. The items with some `numbers`, of an array of which this rank has its `own` share.
template <class T>
std::vector<T> looked_up(const Runtime& runtime, const Shares& shares, const std::vector<T>& own,
                         std::span<const Row> numbers, Index width = 1) {
  if (is_spread(shares)) return Route(runtime, shares, numbers).pulled(own, width);
  std::vector<T> items(numbers.size() * width);
  for (Index i = 0; i < std::ssize(numbers); ++i)
    std::copy_n(&own[numbers[i] * width], width, &items[i * width]);
  return items;
}

/// Collective. This rank's share of the array that has the `items` at their `numbers`. Each number
/// occurs once.
template <class T>
std::vector<T> scattered(const Runtime& runtime, const Shares& shares, const std::vector<T>& items,
                         std::span<const Row> numbers) {
  if (is_spread(shares)) return Route(runtime, shares, numbers).pushed(items);
  std::vector<T> all(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) all[numbers[i]] = items[i];
  return all;
}

}  // namespace pairsum::engine
