#include "engine/schedule/block_exchange.hpp"

#include <set>
#include <utility>

#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

constexpr const char* kPassing = "passing blocks of points";

Index places_in(Range block) { return round_up(block.size(), kPanel); }

}  // namespace

BlockExchange::BlockExchange(const Runtime& runtime, const PointSet& set, Kernel& kernel,
                             int visitors)
    : runtime_(runtime),
      set_(set),
      kernel_(kernel),
      visitors_(visitors),
      visitor_(round_up(set.held.size(), set.strip)),
      longest_(std::min(set.block, set.padded())) {
  for (Buffer* buffer : {&leaving_, &arriving_[0], &arriving_[1]}) {
    *buffer = allocate_together(runtime, message_bytes({0, longest_}), "a travelling block");
  }
  packed_ = allocate_together(runtime, visitors * longest_ / kPanel * kernel.packed_bytes(),
                              "a travelling block");
}

Index BlockExchange::message_bytes(Range block) const {
  return set_.exact_bytes(block.size()) * (set_.unscaled ? 2 : 1) +
         block.size() * Index{sizeof(Row)};
}

void BlockExchange::write(Range block, std::byte* message) const {
  if (block.size() == 0) return;
  const Index bytes = set_.exact_bytes(block.size());
  for (const Buffer* array : {&set_.exact, &set_.unscaled}) {
    if (!*array) continue;
    runtime_.device->copy(std::exchange(message, message + bytes),
                          array->get() + set_.exact_bytes(place_of(block)), bytes);
  }
  runtime_.device->copy(message, set_.rows() + place_of(block), block.size() * Index{sizeof(Row)});
}

std::shared_ptr<BlockExchange::Journey> BlockExchange::begin(const Cargo& cargo, bool by_ring) {
  auto journey = std::make_shared<Journey>(Journey{cargo, by_ring});
  const Index bytes = std::max(cargo.weight_lines * cargo.weights.word_bytes, cargo.sum_lines * 8);
  for (Buffer& hold : journey->hold) {
    if (bytes > 0) hold = allocate_together(runtime_, longest_ * bytes, "a travelling block");
  }
  journey_ = journey;
  return journey;
}

Panels BlockExchange::receive(Journey& journey, const Step& step, std::byte* message) {
  journey.present.push_back(step);
  const Cargo& cargo = journey.cargo;
  const Index lines = cargo.weight_lines;
  const Index bytes = lines * cargo.weights.word_bytes;
  const Index sent = places_in(step.sent);
  const Index received = places_in(step.received);
  if (lines > 0) {
    std::byte* leaving = journey.hold[0].get();
    std::byte* arriving = journey.by_ring ? journey.hold[1].get() : leaving;
    const auto dense = [&](std::byte* data, Index places) {
      return Lines::by_line(Reals{data, cargo.weights.word_bytes == 4}, places);
    };
    run(*runtime_.device,
        MoveItems{cargo.weights.from(place_of(step.sent)), dense(leaving, sent), sent, lines});
    if (journey.by_ring) {
      exchange(runtime_, {leaving, sent * bytes, step.receiver},
               {arriving, received * bytes, step.sender}, kPassing);
    } else {
      runtime_.collectives->broadcast(leaving, received * bytes, step.sender, kPassing);
    }
    run(*runtime_.device, MoveItems{dense(arriving, received),
                                    cargo.weights.from(place_in(step.slot)), received, lines});
  }
  const Index exact_bytes = set_.exact_bytes(step.received.size());
  const std::byte* unscaled = set_.unscaled ? message + exact_bytes : nullptr;
  const Panels points{
      step.received,
      message,
      packed_.get() + step.slot * longest_ / kPanel * kernel_.packed_bytes(),
      data_of<double>(set_.centres),
      unscaled,
      reinterpret_cast<const Row*>(message + exact_bytes * (set_.unscaled ? 2 : 1))};
  if (received > 0) kernel_.pack(points);
  return points;
}

void BlockExchange::settle() {
  if (std::exchange(in_flight_, false)) runtime_.collectives->finish_exchange(kPassing);
  const std::shared_ptr<Journey> journey = journey_.lock();
  if (!journey || journey->cargo.sum_lines == 0) return;
  for (const Step& step : journey->present) return_sums(*journey, step);
}

void BlockExchange::return_sums(const Journey& journey, const Step& step) {
  const Cargo& cargo = journey.cargo;
  const Index lines = cargo.sum_lines;
  const Index visiting = places_in(step.received);
  const Index returning = places_in(step.sent);
  auto* leaving = data_of<std::int64_t>(journey.hold[0]);
  auto* arriving = journey.by_ring ? data_of<std::int64_t>(journey.hold[1]) : leaving;
  run(*runtime_.device, MoveItems{.from = cargo.sums.from(place_in(step.slot)),
                                  .to = Lines::by_line(leaving, visiting),
                                  .count = visiting,
                                  .lines = lines,
                                  .way = MoveItems::Way::take});
  if (journey.by_ring) {
    exchange(runtime_, {leaving, visiting * lines * 8, step.sender},
             {arriving, returning * lines * 8, step.receiver}, kPassing);
  } else {
    runtime_.collectives->allreduce(leaving, visiting * lines, kPassing);
  }
  run(*runtime_.device, MoveItems{.from = Lines::by_line(arriving, returning),
                                  .to = cargo.sums.from(place_of(step.sent)),
                                  .count = returning,
                                  .lines = lines,
                                  .way = MoveItems::Way::add});
}

void BlockExchange::ring(const Wants& wants, const Visit& visit, const Cargo& cargo) {
  const int rank = runtime_.ranks->rank();
  const int ranks = runtime_.ranks->size();
  const auto journey = begin(cargo, true);
  Panels present = set_.points();
  std::size_t turn = 0;
  for (int shift = 1; shift < ranks; ++shift) {
    for (Index offset = 0; offset < set_.most_places(); offset += set_.block) {
      const auto moving_to = [&](int receiver) {
        const Range share = set_.shares[(receiver + shift) % ranks];
        const Range block =
            overlap({share.begin + offset, share.begin + offset + set_.block}, share);
        return block.size() > 0 && wants(receiver, block) ? block : Range{};
      };
      int first = 0;
      while (first < ranks && moving_to(first).size() == 0) ++first;
      if (first == ranks) continue;
      const int receiver = (rank + ranks - shift) % ranks;
      const Step step{moving_to(receiver), receiver, moving_to(rank), (rank + shift) % ranks};
      std::byte* message = arriving_.at(turn++ % 2).get();
      write(step.sent, leaving_.get());
      in_flight_ = true;
      runtime_.collectives->start_exchange(
          {leaving_.get(), message_bytes(step.sent), step.receiver},
          {message, message_bytes(step.received), step.sender});
      visit(present);
      settle();
      journey->present.clear();
      present = receive(*journey, step, message);
    }
  }
  visit(present);
  settle();
  runtime_.device->wait();
}

void BlockExchange::broadcast(Range positions, const Visit& visit, const Cargo& cargo) {
  const auto journey = begin(cargo, false);
  const Range blocks = strips_of(positions, set_.block);
  for (Index number = blocks.begin; number < blocks.end; ++number) {
    const Range block = run_of(number, set_.block, set_.count);
    const int owner = holder_of(set_.shares, block.begin);
    const Step step{overlap(block, set_.held), owner, block, owner};
    write(step.sent, leaving_.get());
    runtime_.collectives->broadcast(leaving_.get(), message_bytes(block), owner, kPassing);
    visit(receive(*journey, step, leaving_.get()));
    settle();
    journey->present.clear();
  }
  runtime_.device->wait();
}

Panels BlockExchange::fetch(Journey& journey, int slot, Range wanted) {
  const int rank = runtime_.ranks->rank();
  const int ranks = runtime_.ranks->size();
  const Shares all = shares_of(runtime_, wanted);
  const auto shift_of = [&](int receiver) {
    if (all[receiver].size() == 0) return 0;
    return (holder_of(set_.shares, all[receiver].begin) + ranks - receiver) % ranks;
  };
  std::set<int> shifts;
  for (int receiver = 0; receiver < ranks; ++receiver) shifts.insert(shift_of(receiver));
  shifts.erase(0);
  Panels points = set_.points();
  for (const int shift : shifts) {
    const auto moving_to = [&](int to) { return shift_of(to) == shift ? all[to] : Range{}; };
    const int receiver = (rank + ranks - shift) % ranks;
    const Step step{moving_to(receiver), receiver, moving_to(rank), (rank + shift) % ranks, slot};
    std::byte* message = arriving_.at(slot).get();
    write(step.sent, leaving_.get());
    exchange(runtime_, {leaving_.get(), message_bytes(step.sent), step.receiver},
             {message, message_bytes(step.received), step.sender}, kPassing);
    const Panels arrived = receive(journey, step, message);
    if (step.received.size() > 0) points = arrived;
  }
  return points;
}

void BlockExchange::bring_together(BlockExchange& targets, std::span<const Pair> pairs,
                                   const Meet& meet, const Cargo& cargo) {
  const bool one_set = &targets == this;
  const auto journey = begin(one_set ? cargo : Cargo{cargo.weights, cargo.weight_lines}, true);
  const auto targets_journey =
      one_set ? journey : targets.begin({.sums = cargo.sums, .sum_lines = cargo.sum_lines}, true);
  const int slot = one_set ? 1 : 0;
  const Index turns = greatest_of(runtime_, std::ssize(pairs), kPassing);
  for (Index turn = 0; turn < turns; ++turn) {
    const auto [first, second] = turn < std::ssize(pairs) ? pairs[turn] : Pair{};
    const bool same = one_set && first == second;
    std::array sides{targets.fetch(*targets_journey, 0, first),
                     fetch(*journey, slot, same ? Range{} : second)};
    std::array places{sides[0].positions == targets.set_.held ? 0 : targets.place_in(0),
                      sides[1].positions == set_.held ? 0 : place_in(slot)};
    if (same) std::tie(sides[1], places[1]) = std::pair(sides[0], places[0]);
    meet(turn, sides, places);
    targets.settle();
    journey->present.clear();
    targets_journey->present.clear();
  }
  runtime_.device->wait();
}

}  // namespace pairsum::engine
