#include "engine/points/shared_nodes.hpp"

#include "engine/runtime/buffers.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {
namespace {

/// The bits of a dividing key that one message settles.
constexpr int kDigitBits = 4;
constexpr Index kDigits = 1 << kDigitBits;

/// A rank's keys, and the position that each came from.
class SharedSort {
 public:
  SharedSort(const Runtime& runtime, const Shares& shares, const std::vector<Range>& nodes,
             std::vector<std::uint64_t> keys)
      : runtime_(runtime),
        shares_(shares),
        held_(shares[runtime.ranks->rank()]),
        nodes_(nodes),
        keys_(std::move(keys)),
        origins_(numbers_in(held_)) {}

  std::vector<Row> run() && {
    sort_own();
    const Route route(runtime_, shares_, arrivals());
    keys_ = route.pulled(keys_);
    origins_ = route.pulled(origins_);
    sort_own();
    return std::move(origins_);
  }

 private:
  /// The node that a position lies in, or else an empty one there.
  [[nodiscard]] Range node_at(Index position) const {
    const auto node = std::ranges::upper_bound(nodes_, position, {}, &Range::end);
    return node != nodes_.end() && node->begin <= position ? *node : Range{position, position};
  }
  [[nodiscard]] Range places_of(Range node) const {
    const auto place = [&](Index at) {
      return std::clamp(at, held_.begin, held_.end) - held_.begin;
    };
    return {place(node.begin), place(node.end)};
  }

  /// Only a rank's first and last positions can lie in shared nodes.
  void sort_own() {
    const Range first = places_of(node_at(held_.begin));
    const Range last = places_of(node_at(held_.end - 1));
    for (const Range part : {first, last == first ? Range{} : last}) {
      const auto order = sorting_order(runtime_, std::span(keys_).subspan(part.begin, part.size()));
      permute(std::span(keys_).subspan(part.begin, part.size()), order);
      permute(std::span(origins_).subspan(part.begin, part.size()), order);
    }
  }

  template <class T>
  static void permute(std::span<T> values, const std::vector<Row>& order) {
    const std::vector<T> before(values.begin(), values.end());
    std::ranges::transform(order, values.begin(), [&](Row place) { return before[place]; });
  }

  [[nodiscard]] Index keys_below(std::uint64_t key, Range node) const {
    const auto own = std::span(keys_).subspan(places_of(node).begin, places_of(node).size());
    return std::ranges::lower_bound(own, key) - own.begin();
  }

  /// For each rank, the first of this rank's positions that belong to it or a later one. The key
  /// that belongs at a share's start is found digit by digit, from how many lie below it.
  [[nodiscard]] std::vector<Index> cuts() const {
    const Index ranks = std::ssize(shares_);
    std::vector<std::uint64_t> dividers(ranks);
    for (int shift = 64 - kDigitBits; shift >= 0; shift -= kDigitBits) {
      const auto with = [&](Index rank, std::uint64_t digit) {
        return dividers[rank] | digit << shift;
      };
      std::vector<Index> below(ranks * kDigits);
      for (Index i = 0; i < ranks * kDigits; ++i) {
        below[i] = keys_below(with(i / kDigits, i % kDigits), node_at(shares_[i / kDigits].begin));
      }
      runtime_.ranks->allreduce(below.data(), ranks * kDigits, comm::Reduce::sum,
                                "ordering the points");
      for (Index rank = 0; rank < ranks; ++rank) {
        const auto counts = std::span(below).subspan(rank * kDigits, kDigits);
        const Index wanted = shares_[rank].begin - node_at(shares_[rank].begin).begin;
        dividers[rank] = with(rank, std::ranges::upper_bound(counts, wanted) - counts.begin() - 1);
      }
    }
    std::vector<Index> cuts(ranks + 1, held_.end);
    for (Index rank = 0; rank < ranks; ++rank) {
      const Range node = node_at(shares_[rank].begin);
      cuts[rank] = held_.begin + places_of(node).begin + keys_below(dividers[rank], node);
    }
    return cuts;
  }

  /// The positions whose keys belong to this rank. Those of each node come together.
  [[nodiscard]] std::vector<Row> arrivals() const {
    const std::vector<Index> own = cuts();
    std::vector<Row> positions;
    positions.reserve(held_.size());
    for (const std::string& theirs : runtime_.ranks->allgather(
             {reinterpret_cast<const char*>(own.data()), own.size() * 8}, "ordering the points")) {
      Range run;
      theirs.copy(reinterpret_cast<char*>(&run), sizeof run,
                  runtime_.ranks->rank() * sizeof(Index));
      for (Index at = run.begin; at < run.end; ++at) positions.push_back(static_cast<Row>(at));
    }
    return positions;
  }

  const Runtime& runtime_;
  const Shares& shares_;
  Range held_;
  const std::vector<Range>& nodes_;
  std::vector<std::uint64_t> keys_;
  std::vector<Row> origins_;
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
  return SharedSort(runtime, shares, nodes, std::move(keys)).run();
}

}  // namespace pairsum::engine
