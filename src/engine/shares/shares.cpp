#include "engine/shares/shares.hpp"

#include <algorithm>
#include <numeric>

#include "engine/runtime/buffers.hpp"
#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {

std::vector<Row> numbers_in(Range items) {
  std::vector<Row> numbers(items.size());
  std::iota(numbers.begin(), numbers.end(), static_cast<Row>(items.begin));
  return numbers;
}

Shares shares_of(const Runtime& runtime, Range own) {
  Shares shares(runtime.ranks->size());
  shares[runtime.ranks->rank()] = own;
  runtime.ranks->allreduce(&shares[0].begin, 2 * std::ssize(shares), comm::Reduce::sum,
                           "comparing the ranks' shares");
  return shares;
}

Shares in_rank_order(const Runtime& runtime, Index count) {
  Shares shares = shares_of(runtime, {0, count});
  for (std::size_t rank = 1; rank < shares.size(); ++rank) {
    shares[rank] = {shares[rank - 1].end, shares[rank - 1].end + shares[rank].end};
  }
  return shares;
}

int holder_of(const Shares& shares, Index item) {
  return static_cast<int>(std::ranges::upper_bound(shares, item, {}, &Range::end) - shares.begin());
}

void exchange(const Runtime& runtime, const comm::Collectives::Transfer& send,
              const comm::Collectives::Transfer& receive, std::string_view what) {
  runtime.collectives->connect_peers();
  runtime.collectives->start_exchange(send, receive);
  runtime.collectives->finish_exchange(what);
}

void Dealing::run(Index item_bytes, const Piece& pack, const Piece& unpack,
                  std::string_view what) const {
  const int rank = runtime.ranks->rank();
  const int ranks = runtime.ranks->size();
  const Shares want = shares_of(runtime, wanted);
  const auto longest = [](const Shares& all) {
    return std::ranges::max(all, {}, &Range::size).size();
  };
  const Index at_once =
      std::max<Index>(std::min({piece_bytes / item_bytes, longest(have), longest(want)}), 1);
  const auto piece = [&](Range items, Index first) {
    return overlap(items, {items.begin + first, items.begin + first + at_once});
  };
  const Buffer leaving = allocate_together(runtime, at_once * item_bytes, std::string(what));
  const bool to_all = std::ranges::count(want, wanted) == ranks;
  for (int root = 0; to_all && root < ranks; ++root) {
    const Range items = overlap(have[root], wanted);
    for (Index first = 0; first < items.size(); first += at_once) {
      const Range part = piece(items, first);
      if (root == rank) pack(part, leaving.get());
      runtime.collectives->broadcast(leaving.get(), part.size() * item_bytes, root, what);
      unpack(part, leaving.get());
      runtime.ranks->pulse(what);
    }
  }
  if (to_all) return runtime.device->wait();

  const auto moving = [&](int from, int to) {
    const bool has_own = overlap(have[to], want[to]).size() == want[to].size();
    return has_own && from != to ? Range{} : overlap(have[from], want[to]);
  };
  const Buffer arriving = allocate_together(runtime, at_once * item_bytes, std::string(what));
  for (int shift = 0; shift < ranks; ++shift) {
    Index most = 0;
    for (int to = 0; to < ranks; ++to)
      most = std::max(most, moving((to + shift) % ranks, to).size());
    const int sender = (rank + shift) % ranks;
    const int receiver = (rank + ranks - shift) % ranks;
    for (Index first = 0; first < most; first += at_once) {
      const Range sent = piece(moving(rank, receiver), first);
      const Range received = piece(moving(sender, rank), first);
      if (sent.size() > 0) pack(sent, leaving.get());
      if (shift > 0) {
        exchange(runtime, {leaving.get(), sent.size() * item_bytes, receiver},
                 {arriving.get(), received.size() * item_bytes, sender}, what);
      }
      if (received.size() > 0) unpack(received, (shift > 0 ? arriving : leaving).get());
      runtime.ranks->pulse(what);
    }
  }
  runtime.device->wait();
}

void Dealing::run(const Lines& from, const Lines& to, Index lines, std::string_view what) const {
  Device& device = *runtime.device;
  const Index item_bytes = lines * from.word_bytes;
  const auto dense = [&](void* data) { return Lines::by_item(data, lines, from.word_bytes); };
  const auto run_here = [](const MoveItems& step) {
    run_on_host<MoveItems>(&step, {0, step.count});
  };
  std::vector<std::byte> staged;
  const auto pack = [&](Range items, void* data) {
    const Lines own = from.from(items.begin - have[runtime.ranks->rank()].begin);
    if (!from.on_host || device.is_host()) {
      return engine::run(device, MoveItems{own, dense(data), items.size(), lines});
    }
    staged.resize(items.size() * item_bytes);
    run_here({own, dense(staged.data()), items.size(), lines});
    upload(device, data, staged);
  };
  const auto unpack = [&](Range items, void* data) {
    const Lines own = to.from(items.begin - wanted.begin);
    if (!to.on_host || device.is_host()) {
      return engine::run(device, MoveItems{dense(data), own, items.size(), lines});
    }
    staged = download<std::byte>(device, data, items.size() * item_bytes);
    run_here({dense(staged.data()), own, items.size(), lines});
  };
  run(item_bytes, pack, unpack, what);
}

}  // namespace pairsum::engine
