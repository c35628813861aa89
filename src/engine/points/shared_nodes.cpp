#include "engine/points/shared_nodes.hpp"

#include "comm/record.hpp"
#include "engine/runtime/buffers.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kSorting = "ordering the points";

/// The bits of a dividing key that one message settles.
constexpr int kDigitBits = 4;
constexpr Index kDigits = 1 << kDigitBits;

/// A rank's keys, and the position that each came from.
struct SharedSort {
  const Runtime& runtime;
  const Shares& shares;
  const std::vector<Range>& nodes;
  std::vector<std::uint64_t> keys;
  Range held = shares[runtime.ranks->rank()];
  std::vector<Row> origins = numbers_in(held);

  /// The node that a position lies in, or else an empty one there.
  [[nodiscard]] Range node_at(Index position) const {
    const auto node = std::ranges::upper_bound(nodes, position, {}, &Range::end);
    return node != nodes.end() && node->begin <= position ? *node : Range{position, position};
  }
  [[nodiscard]] Range places_of(Range node) const {
    const auto place = [&](Index at) { return std::clamp(at, held.begin, held.end) - held.begin; };
    return {place(node.begin), place(node.end)};
  }

  /// Only a rank's first and last positions can lie in shared nodes.
  void sort_own() {
    const Range first = places_of(node_at(held.begin));
    const Range last = places_of(node_at(held.end - 1));
    for (const Range part : {first, last == first ? Range{} : last}) {
      const auto order = sorting_order(runtime, std::span(keys).subspan(part.begin, part.size()));
      permute(std::span(keys).subspan(part.begin, part.size()), order);
      permute(std::span(origins).subspan(part.begin, part.size()), order);
    }
  }

  template <class T>
  static void permute(std::span<T> values, const std::vector<Row>& order) {
    const std::vector<T> before(values.begin(), values.end());
    std::ranges::transform(order, values.begin(), [&](Row place) { return before[place]; });
  }

  [[nodiscard]] Index keys_below(std::uint64_t key, Range node) const {
    const auto own = std::span(keys).subspan(places_of(node).begin, places_of(node).size());
    return std::ranges::lower_bound(own, key) - own.begin();
  }

  /// For each rank, the first of this rank's positions that belong to it or a later one. The key
  /// that belongs at a share's start is found digit by digit, from how many lie below it.
  [[nodiscard]] std::vector<Index> cuts() const {
    const Index ranks = std::ssize(shares);
    std::vector<std::uint64_t> dividers(ranks);
    for (int shift = 64 - kDigitBits; shift >= 0; shift -= kDigitBits) {
      const auto with = [&](Index rank, std::uint64_t digit) {
        return dividers[rank] | digit << shift;
      };
      std::vector<Index> below(ranks * kDigits);
      for (Index i = 0; i < ranks * kDigits; ++i) {
        below[i] = keys_below(with(i / kDigits, i % kDigits), node_at(shares[i / kDigits].begin));
      }
      runtime.ranks->allreduce(below.data(), ranks * kDigits, comm::Reduce::sum, kSorting);
      for (Index rank = 0; rank < ranks; ++rank) {
        const auto counts = std::span(below).subspan(rank * kDigits, kDigits);
        const Index wanted = shares[rank].begin - node_at(shares[rank].begin).begin;
        dividers[rank] = with(rank, std::ranges::upper_bound(counts, wanted) - counts.begin() - 1);
      }
    }
    std::vector<Index> cuts(ranks + 1, held.end);
    for (Index rank = 0; rank < ranks; ++rank) {
      const Range node = node_at(shares[rank].begin);
      cuts[rank] = held.begin + places_of(node).begin + keys_below(dividers[rank], node);
    }
    return cuts;
  }

  /// The positions whose keys belong to this rank. Those of each node come together.
  [[nodiscard]] std::vector<Row> arrivals() const {
    const auto whole = [](std::vector<Index>& list) { return std::tie(list); };
    const int rank = runtime.ranks->rank();
    std::vector<Row> positions;
    positions.reserve(held.size());
    for (const auto& theirs : comm::allgather_records(*runtime.ranks, cuts(), whole, kSorting)) {
      for (Index at = theirs[rank]; at < theirs[rank + 1]; ++at)
        positions.push_back(static_cast<Row>(at));
    }
    return positions;
  }
};

}  // namespace

std::vector<Row> sorting_order(const Runtime& runtime, std::span<const std::uint64_t> keys) {
  Device& device = *runtime.device;
  const Index count = std::ssize(keys);
  const Buffer copy = allocate_together(runtime, count * 8, "the order");
  const Buffer scratch = allocate_together(runtime, sort_scratch_bytes(count), "the order");
  if (count == 0) return {};
  device.copy(copy.get(), keys.data(), count * 8);
  const Buffer sorted = upload(device, numbers_in({0, count}));
  device.sort(data_of<std::uint64_t>(copy), data_of<Row>(sorted), count, scratch.get());
  return download<Row>(device, sorted.get(), count);
}

std::vector<Row> sort_across_ranks(const Runtime& runtime, const Shares& shares,
                                   const std::vector<Range>& nodes,
                                   std::vector<std::uint64_t> keys) {
  SharedSort sort{runtime, shares, nodes, std::move(keys)};
  sort.sort_own();
  const Route route(runtime, shares, sort.arrivals());
  sort.keys = route.pulled(sort.keys);
  sort.origins = route.pulled(sort.origins);
  sort.sort_own();
  return std::move(sort.origins);
}

}  // namespace pairsum::engine
