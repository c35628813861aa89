#include "engine/shares/route.hpp"

namespace pairsum::engine {
namespace {

constexpr const char* kRouting = "moving rows between the ranks";

}  // namespace

Route::Route(const Runtime& runtime, Index count, const std::function<Wish(Index)>& wish,
             const std::function<Row(Row)>& place_of)
    : runtime_(runtime), busy_(runtime.ranks->size()) {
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
      if (counts[other * ranks + (other + shift) % ranks] == 0) continue;
      busy_[shift] = busy_[(ranks - shift) % ranks] = true;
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

void Route::all_to_all(const End& start, std::byte* leaving, const End& end, Index item_bytes,
                       const std::function<void(std::byte*, Range)>& take) const {
  const int rank = runtime_.ranks->rank();
  const int ranks = runtime_.ranks->size();
  Index most = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer != rank) most = std::max(most, end.of(peer).size());
  }
  const Buffer arriving = allocate_together(runtime_, most * item_bytes, kRouting);
  take(leaving + start.of(rank).begin * item_bytes, end.of(rank));
  for (int shift = 1; shift < ranks; ++shift) {
    if (!busy_[shift]) continue;
    const int to = (rank + shift) % ranks;
    const int from = (rank + ranks - shift) % ranks;
    exchange(runtime_,
             {leaving + start.of(to).begin * item_bytes, start.of(to).size() * item_bytes, to},
             {arriving.get(), end.of(from).size() * item_bytes, from}, kRouting);
    take(arriving.get(), end.of(from));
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
