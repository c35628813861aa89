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
  all_to_all(taken_, taken_.places.get(), given_, given_.places.get(), sizeof(Row));
  names = download<Row>(device, given_.places.get(), given_.starts.back());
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

void Route::all_to_all(const End& start, std::byte* leaving, const End& end, std::byte* arriving,
                       Index item_bytes) const {
  const int rank = runtime_.ranks->rank();
  const int ranks = runtime_.ranks->size();
  const auto part = [&](const End& side, std::byte* data, int peer) {
    return comm::Collectives::Transfer{data + side.starts[peer] * item_bytes,
                                       (side.starts[peer + 1] - side.starts[peer]) * item_bytes,
                                       peer};
  };
  const auto kept = part(start, leaving, rank);
  runtime_.device->copy(part(end, arriving, rank).data, kept.data, kept.bytes);
  for (int shift = 1; shift < ranks; ++shift) {
    if (!busy_[shift]) continue;
    exchange(runtime_, part(start, leaving, (rank + shift) % ranks),
             part(end, arriving, (rank + ranks - shift) % ranks), kRouting);
  }
}

void Route::move(const End& start, const Lines& from, const End& end, const Lines& to, Index lines,
                 Way way) const {
  Device& device = *runtime_.device;
  const Index bytes = part_bytes(lines * from.word_bytes);
  const Buffer leaving = allocate_together(runtime_, start.starts.back() * bytes, kRouting);
  const Buffer arriving = allocate_together(runtime_, end.starts.back() * bytes, kRouting);
  for (Index first = 0; first < lines; first += bytes / from.word_bytes) {
    const Index count = std::min(bytes / from.word_bytes, lines - first);
    run(device,
        MoveItems{from.from(0, first), Lines::by_item(leaving.get(), count, from.word_bytes),
                  start.starts.back(), count, data_of<Row>(start.places)});
    all_to_all(start, leaving.get(), end, arriving.get(), count * from.word_bytes);
    run(device, MoveItems{Lines::by_item(arriving.get(), count, from.word_bytes), to.from(0, first),
                          end.starts.back(), count, nullptr, data_of<Row>(end.places), way});
    runtime_.ranks->pulse(kRouting);
  }
  device.wait();
}

}  // namespace pairsum::engine
