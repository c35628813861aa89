#include "engine/shares/halo.hpp"

#include <bit>

namespace pairsum::engine {

Halo::Halo(const Runtime& runtime, const Shares& shares, std::initializer_list<ItemNumbers> wanted)
    : device_(*runtime.device), places_{shares[is_spread(shares) ? runtime.ranks->rank() : 0]} {
  if (!is_spread(shares)) return;
  const Index items = shares.back().end;
  const Index words = ceil_div(items, 64);
  auto* marks = data_of<std::uint64_t>(arrays_.emplace_back(zeroed<std::uint64_t>(device_, words)));
  for (const ItemNumbers& numbers : wanted)
    run(device_, MarkBorrowed{numbers, places_, items, marks});
  std::vector<Row> before;
  std::vector<Row> borrowed;
  for (std::uint64_t word : download<std::uint64_t>(device_, marks, words)) {
    const Index first = 64 * std::ssize(before);
    before.push_back(static_cast<Row>(borrowed.size()));
    for (; word != 0; word &= word - 1)
      borrowed.push_back(static_cast<Row>(first + std::countr_zero(word)));
  }
  places_.marks = marks;
  places_.marks_before = data_of<Row>(arrays_.emplace_back(upload(device_, before)));
  route_.emplace(runtime, shares, borrowed);
}

}  // namespace pairsum::engine
