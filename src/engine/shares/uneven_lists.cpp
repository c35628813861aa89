#include "engine/shares/uneven_lists.hpp"

#include <numeric>

namespace pairsum::engine {

std::vector<Index> starts_of(const std::vector<Index>& lengths) {
  std::vector<Index> starts(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
  return starts;
}

UnevenLists::UnevenLists(const Runtime& runtime, const PointSet& set,
                         const std::vector<Index>& lengths)
    : runtime_(runtime), set_(set), starts_(starts_of(lengths)) {
  if (!set.sharded) return;
  row_starts_ = route_of(runtime, set).pulled(starts_);
  starts_ = starts_of(route_of(runtime, set).pulled(lengths));
}

/// A route takes several times the memory of its words, so each serves a small part of them.
void UnevenLists::move(const Lines& by_place, const Lines& by_row, bool to_rows) const {
  constexpr Index kParts = 32;
  const Index at_once = ceil_div(starts_.back(), kParts);
  for (Index part = 0, place = 0; part < kParts; ++part) {
    std::vector<Route::Wish> wishes;
    for (Index word = part * at_once; word < std::min((part + 1) * at_once, starts_.back());
         ++word) {
      while (starts_[place + 1] <= word) ++place;
      wishes.push_back({holder_of(set_.shares, set_.order[place]),
                        static_cast<Row>(row_starts_[place] + word - starts_[place]),
                        static_cast<Row>(word)});
    }
    const Route route(
        runtime_, std::ssize(wishes), [&](Index i) { return wishes[i]; }, std::identity());
    if (to_rows) {
      route.push(by_place, by_row, 1);
    } else {
      route.pull(by_row, by_place, 1);
    }
  }
}

}  // namespace pairsum::engine
