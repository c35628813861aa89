#include "engine/shares/route.hpp"

#include <utility>

#include "engine/schedule/intervals.hpp"

namespace pairsum::engine {
namespace {

constexpr const char* kRouting = "moving rows between the ranks";

/// Small messages cost their latency, so those of several peers travel together up to this size.
constexpr Index kGroupBytes = Index{1} << 19;

}  // namespace

Route::Route(const Runtime& runtime, Index count, const std::function<Wish(Index)>& wish,
             const std::function<Row(Row)>& place_of)
    : runtime_(runtime), longest_(runtime.ranks->size()) {
  Device& device = *runtime.device;
  const Index rank = runtime.ranks->rank();
  const Index ranks = runtime.ranks->size();
  std::vector<Index> counts(ranks * ranks);  // [wisher][holder]
  const std::span own = std::span(counts).subspan(rank * ranks, ranks);
  for (Index i = 0; i < count; ++i) ++own[wish(i).holder];
  runtime.ranks->allreduce(counts.data(), ranks * ranks, comm::Reduce::sum, kRouting);
  given_.starts = taken_.starts = {0};
  for (Index other = 0; other < ranks; ++other) {
    taken_.starts.push_back(taken_.starts.back() + own[other]);
    given_.starts.push_back(given_.starts.back() + counts[other * ranks + rank]);
    for (Index shift = 0; shift < ranks; ++shift) {
      for (const Index either : {shift, (ranks - shift) % ranks})
        longest_[either] =
            std::max(longest_[either], counts[other * ranks + (other + shift) % ranks]);
    }
  }

  std::vector<Row> names(count);
  std::vector<Row> places(count);
  std::vector<Index> next = taken_.starts;
  for (Index i = 0; i < count; ++i) {
    const Wish one = wish(i);
    names[next[one.holder]] = one.name;
    places[next[one.holder]++] = one.place;
  }
  for (End* end : {&taken_, &given_}) {
    end->places = allocate_together(runtime, end->starts.back() * Index{sizeof(Row)}, kRouting);
  }
  upload(device, taken_.places.get(), names);
  names.resize(given_.starts.back());
  all_to_all(taken_, taken_.places.get(), given_, sizeof(Row), [&](std::byte* theirs, Range part) {
    std::ranges::copy(download<Row>(device, theirs, part.size()), names.begin() + part.begin);
  });
  std::ranges::transform(names, names.begin(), place_of);
  upload(device, given_.places.get(), names);
  upload(device, taken_.places.get(), places);
}

Route::Route(const Runtime& runtime, const Shares& shares, std::span<const Row> wanted)
    : Route(
          runtime, std::ssize(wanted),
          [&](Index i) {
            const int holder =
                is_spread(shares) ? holder_of(shares, wanted[i]) : runtime.ranks->rank();
            const Index first = is_spread(shares) ? shares[holder].begin : 0;
            return Wish{holder, static_cast<Row>(wanted[i] - first), static_cast<Row>(i)};
          },
          std::identity()) {}

std::vector<Range> Route::groups_of_shifts(Index item_bytes) const {
  std::vector<Range> groups;
  for (Index shift = 1, grouped = 0; shift < std::ssize(longest_); ++shift) {
    if (groups.empty() || (grouped + longest_[shift]) * item_bytes > kGroupBytes) {
      groups.push_back({shift, shift});
      grouped = 0;
    }
    ++groups.back().end;
    grouped += longest_[shift];
  }
  return groups;
}

void Route::all_to_all(const End& start, std::byte* leaving, const End& end, Index item_bytes,
                       const std::function<void(std::byte*, Range)>& take) const {
  const int rank = runtime_.ranks->rank();
  const int ranks = runtime_.ranks->size();
  // The senders of a group follow each other, up to the last rank and then from the first.
  const auto items_of = [&](Range shifts) {
    std::vector<Range> runs;
    for (const Index wrap : {0, ranks}) {
      const Range peers = overlap(shifts + (rank - wrap), {0, ranks});
      if (peers.size() > 0) runs.push_back({end.starts[peers.begin], end.starts[peers.end]});
    }
    return runs;
  };
  const std::vector<Range> groups = groups_of_shifts(item_bytes);
  Index most = 0;
  for (const Range shifts : groups) {
    Index count = 0;
    for (const Range items : items_of(shifts)) count += items.size();
    most = std::max(most, count);
  }
  const Buffer arriving = allocate_together(runtime_, most * item_bytes, kRouting);
  take(leaving + start.of(rank).begin * item_bytes, end.of(rank));
  for (const Range shifts : groups) {
    std::vector<comm::Collectives::Exchange> exchanges;
    std::byte* next = arriving.get();
    for (int shift = static_cast<int>(shifts.begin); shift < shifts.end; ++shift) {
      if (longest_[shift] == 0) continue;
      const int to = (rank + ranks - shift) % ranks;
      const int from = (rank + shift) % ranks;
      exchanges.push_back(
          {{leaving + start.of(to).begin * item_bytes, start.of(to).size() * item_bytes, to},
           {next, end.of(from).size() * item_bytes, from}});
      next += exchanges.back().receive.bytes;
    }
    if (exchanges.empty()) continue;
    runtime_.collectives->connect_peers();
    runtime_.collectives->exchange(exchanges, kRouting);
    next = arriving.get();
    for (const Range items : items_of(shifts))
      take(std::exchange(next, next + items.size() * item_bytes), items);
  }
  runtime_.device->wait();
}

void Route::move(const End& start, const Lines& from, const End& end, const Lines& to, Index lines,
                 Way way) const {
  Device& device = *runtime_.device;
  const Index bytes = part_bytes(lines * from.word_bytes);
  const Buffer leaving = allocate_together(runtime_, start.starts.back() * bytes, kRouting);
  for (Index first = 0; first < lines; first += bytes / from.word_bytes) {
    const Index count = std::min(bytes / from.word_bytes, lines - first);
    run(device,
        MoveItems{from.from(0, first), Lines::by_item(leaving.get(), count, from.word_bytes),
                  start.starts.back(), count, data_of<Row>(start.places)});
    all_to_all(
        start, leaving.get(), end, count * from.word_bytes, [&](std::byte* items, Range part) {
          run(device,
              MoveItems{Lines::by_item(items, count, from.word_bytes), to.from(0, first),
                        part.size(), count, nullptr, data_of<Row>(end.places) + part.begin, way});
        });
    runtime_.ranks->pulse(kRouting);
  }
}

}  // namespace pairsum::engine
