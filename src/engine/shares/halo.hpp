// The other ranks' items that this rank's steps refer to, such as its points' neighbours. Each is
// borrowed once, however often it is named.
#pragma once

#include <optional>

#include "engine/shares/halo_steps.hpp"
#include "engine/shares/route.hpp"

namespace pairsum::engine {

/// Every call that moves values is collective, and does nothing unless the shares are spread.
class Halo {
 public:
  /// Collective. It passes over the numbers that no item has.
  Halo(const Runtime& runtime, const Shares& shares, std::initializer_list<ItemNumbers> wanted);

  [[nodiscard]] const HaloPlaces& places() const { return places_; }
  [[nodiscard]] Index borrowed() const { return route_ ? route_->taken() : 0; }

  void fetch(const Lines& own, const Lines& borrowed, Index lines) const {
    if (route_) route_->pull(own, borrowed, lines);
  }
  /// Combines the borrowed values with their owners'.
  void give_back(const Lines& borrowed, const Lines& own, Index lines, Route::Way way) const {
    if (route_) route_->push(borrowed, own, lines, way);
  }

  /// Zeros stand for the borrowed items at first. It lasts as long as the halo.
  template <class T>
  [[nodiscard]] Borrowing<T> extend(T* own) {
    if (!route_) return {places_, own};
    return {places_, own, data_of<T>(arrays_.emplace_back(zeroed<T>(device_, borrowed())))};
  }
  template <class T>
  const Borrowing<T>& fetch(const Borrowing<T>& array) const {
    fetch(Lines::of(array.own), Lines::of(array.borrowed), Lines::kIn<T>);
    return array;
  }
  template <class T>
  void give_back(const Borrowing<T>& array, Route::Way way) const {
    give_back(Lines::of(array.borrowed), Lines::of(array.own), Lines::kIn<T>, way);
  }

 private:
  Device& device_;
  HaloPlaces places_{};
  std::optional<Route> route_{};
  std::vector<Buffer> arrays_{};
};

}  // namespace pairsum::engine
