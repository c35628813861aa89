#include "analysis/comparisons.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/bounds.hpp"

namespace pairsum::analysis {
namespace {

/// How many pairs of `count` groups start with a group below `first`.
Index pairs_before(Index first, Index count) { return first * (2 * count - first - 1) / 2; }

}  // namespace

Index Comparisons::size() const {
  const Index count = std::ssize(groups.sizes);
  return control ? count - 1 : pairs_before(count, count);
}

std::pair<Index, Index> Comparisons::pair_at(Index place) const {
  if (control) return {*control, place < *control ? place : place + 1};
  const Index count = std::ssize(groups.sizes);
  // Counted from the end, the runs of pairs with one first group are 1, 2, 3... long.
  const auto from_end = static_cast<double>(size() - 1 - place);
  const Index first = count - 1 - static_cast<Index>((1 + std::sqrt(8 * from_end + 1)) / 2);
  return {first, first + 1 + place - pairs_before(first, count)};
}

Comparison Comparisons::operator[](Index place) const {
  const auto [first, second] = pair_at(place);
  return of(first, second);
}

Comparison Comparisons::of(Index a, Index b) const {
  if (!control && a > b) std::swap(a, b);
  const auto size_a = static_cast<double>(groups.sizes[a]);
  const auto size_b = static_cast<double>(groups.sizes[b]);
  const double sign = farness_sign(metric);
  const double diagonal = is_kernel(metric) ? 1 : 0;
  const double between = 2 * across[control ? b : b * (b + 1) / 2 + a] / (size_a * size_b);
  // Every metric here is of negative type, so only rounding can make this negative.
  const double biased = std::max(
      0.0, sign * (between - within[a] / (size_a * size_a) - within[b] / (size_b * size_b)));
  Comparison pair{.first = a,
                  .second = b,
                  .statistic = biased,
                  .edist = biased * size_a * size_b / (size_a + size_b)};
  if (unbiased) {
    pair.statistic = sign * (between - (within[a] / size_a - diagonal) / (size_a - 1) -
                             (within[b] / size_b - diagonal) / (size_b - 1));
  }
  if (p_values.empty()) return pair;
  const Index place =
      control ? (b < a ? b : b - 1) : pairs_before(a, std::ssize(groups.sizes)) + b - a - 1;
  pair.p_value = p_values[place];
  pair.q_value = q_values[place];
  return pair;
}

}  // namespace pairsum::analysis
