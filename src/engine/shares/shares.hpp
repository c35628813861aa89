// Arrays of which each rank has a run of consecutive items, and dealing those runs anew. No rank
// needs room for more than its own items and two pieces on their way.
#pragma once

#include <functional>
#include <vector>

#include "engine/runtime/runtime.hpp"
#include "engine/shares/lines_steps.hpp"

namespace pairsum::engine {

/// The items of each rank. With fewer than two shares, every rank has all items.
using Shares = std::vector<Range>;

inline bool is_spread(const Shares& shares) { return shares.size() > 1; }

/// The numbers of some items.
std::vector<Row> numbers_in(Range items);

/// Collective.
Shares shares_of(const Runtime& runtime, Range own);
/// Collective. Each rank has `count` items, which follow those of the ranks before it.
Shares in_rank_order(const Runtime& runtime, Index count);
/// All items on rank 0, and none on the others.
inline Range on_first_rank(const Runtime& runtime, Index count) {
  return {0, runtime.ranks->rank() == 0 ? count : 0};
}
/// The rank that has an item, where the shares follow each other.
int holder_of(const Shares& shares, Index item);

/// Collective. All ranks' items, in rank order.
template <class T>
std::vector<T> concatenated(const Runtime& runtime, const std::vector<T>& own) {
  const Shares shares = in_rank_order(runtime, std::ssize(own));
  std::vector<T> all(shares.back().end);
  const Index first = shares[runtime.ranks->rank()].begin;
  for (Index item = 0; item < std::ssize(own); ++item) all[first + item] = own[item];
  for (int rank = 0; rank < std::ssize(shares); ++rank) {
    if (shares[rank].size() == 0) continue;
    runtime.ranks->broadcast(&all[shares[rank].begin], shares[rank].size() * Index{sizeof(T)}, rank,
                             "joining the ranks' shares");
  }
  return all;
}

/// Collective. Completes a list of which each word is 0 on all ranks but one.
template <class T>
void join_disjoint(const Runtime& runtime, std::vector<T>& items) {
  static_assert(sizeof(T) % comm::kWord == 0);
  runtime.ranks->allreduce(reinterpret_cast<std::int64_t*>(items.data()),
                           std::ssize(items) * Lines::kIn<T>, comm::Reduce::sum,
                           "joining the ranks' shares");
}

/// Collective. The ranks `work` one after another, each on the `state` that the last has left, and
/// all end with the same. That gives the bits of one loop over all their items.
template <class T, class Work>
void in_turns(const Runtime& runtime, std::vector<T>& state, const Work& work) {
  for (int rank = 0; rank < runtime.ranks->size(); ++rank) {
    if (rank == runtime.ranks->rank()) work();
    runtime.ranks->broadcast(state.data(), std::ssize(state) * Index{sizeof(T)}, rank,
                             "adding up the ranks' shares");
  }
}

/// Brings each rank the items that it wants from those that have them.
struct Dealing {
  /// Fills or empties a dense array on the device. It may only queue that work.
  using Piece = std::function<void(Range items, void* data)>;

  const Runtime& runtime;
  Shares have;
  Range wanted;
  Index piece_bytes;  ///< The same on every rank.

  /// Collective. Where all want the same, it is a broadcast.
  void run(Index item_bytes, const Piece& pack, const Piece& unpack, std::string_view what) const;
  /// Collective. The arrays start at this rank's first item.
  void run(const Lines& from, const Lines& to, Index lines, std::string_view what) const;
};

inline constexpr Index kHostPieceBytes = Index{1} << 19;

/// Collective. The `wanted` items of an array on the hosts, of which this rank has its `own` share.
template <class T>
std::vector<T> dealt(const Runtime& runtime, const Shares& have, std::vector<T> own, Range wanted) {
  if (!is_spread(have)) {
    if (wanted.size() == std::ssize(own)) return own;
    return {own.begin() + wanted.begin, own.begin() + wanted.end};
  }
  std::vector<T> items(wanted.size());
  Dealing{runtime, have, wanted, kHostPieceBytes}.run(Lines::of(own.data()).hosted(),
                                                      Lines::of(items.data()).hosted(),
                                                      Lines::kIn<T>, "dealing rows to the ranks");
  return items;
}
/// The same where the ranks' items follow each other.
template <class T>
std::vector<T> dealt(const Runtime& runtime, std::vector<T> own, Range wanted) {
  const Shares have = in_rank_order(runtime, std::ssize(own));
  return dealt(runtime, have, std::move(own), wanted);
}

/// Collective. Sends and receives, and waits for both.
void exchange(const Runtime& runtime, const comm::Collectives::Transfer& send,
              const comm::Collectives::Transfer& receive, std::string_view what);

}  // namespace pairsum::engine
