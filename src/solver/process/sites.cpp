#include "solver/process/sites.hpp"

#include <bit>
#include <cmath>

#include "core/metric.hpp"
#include "engine/points/shared_nodes.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/staging.hpp"
#include "engine/schedule/grid.hpp"

namespace pairsum::solver {
namespace {

constexpr std::string_view kOrdering = "ordering the points";

/// No difference of such coordinates overflows when it is squared.
constexpr double kFurthestSite = 1e140;

struct Box {
  Index longest_axis = 0;
  double diagonal = 0;
};

template <class Side>
Box box_of(Index dim, const Side& side_along) {
  Box box;
  double longest = 0;
  for (Index f = 0; f < dim; ++f) {
    const double side = side_along(f);
    box.diagonal += side * side;
    if (side > longest) box.longest_axis = f;
    longest = std::max(longest, side);
  }
  box.diagonal = std::sqrt(box.diagonal);
  return box;
}

double greatest(const engine::Runtime& runtime, double value) {
  const auto key = static_cast<Index>(key_of(value) ^ kTopBit);
  return from_key(static_cast<std::uint64_t>(engine::greatest_of(runtime, key, kOrdering)) ^
                  kTopBit);
}

}  // namespace

std::vector<double> copy_to_host(const engine::Runtime& runtime, const MatrixView& view,
                                 const std::string& role) {
  const Range own = engine::holders_of(runtime, view)[runtime.ranks->rank()];
  std::vector<double> values;
  runtime.ranks->agree("reading the input", [&] {
    if (own.size() == 0) return;
    engine::check_elements(runtime, view, role, false, own.begin);
    const Buffer copy = engine::allocate<double>(*runtime.device, view.rows * view.columns);
    engine::Staging staging(runtime);
    staging.send({Elements(view), {0, view.rows}, view.columns, {copy.get()}, view.columns},
                 view.memory);
    values = engine::download<double>(*runtime.device, copy.get(), view.rows * view.columns);
  });
  return values;
}

std::uint64_t nth_key(const engine::Runtime& runtime, const std::vector<std::uint64_t>& keys,
                      Index below) {
  std::uint64_t found = 0;
  for (std::uint64_t bit = kTopBit; bit > 0; bit /= 2) {
    Index count = std::ranges::lower_bound(keys, found | bit) - keys.begin();
    runtime.ranks->allreduce(&count, 1, comm::Reduce::sum, kOrdering);
    if (count <= below) found |= bit;
  }
  return found;
}

Sites::Sites(const engine::Runtime& runtime, const MatrixView& view, const std::string& role,
             Index features, const Options& options)
    : dim(features), count(engine::holders_of(runtime, view).back().end) {
  // Only nodes above this size can lie in several shares.
  const int ranks = runtime.ranks->size();
  const auto block = static_cast<Index>(
      std::bit_floor<std::uint64_t>(std::max(count / (16 * Index{ranks}), kLeastBlock)));
  for (int rank = 0; rank < ranks; ++rank)
    shares.push_back(engine::block_share(count, block, rank, ranks));
  held = shares[runtime.ranks->rank()];
  points = dealt(runtime, copy_to_host(runtime, view, role), {held.begin * dim, held.end * dim});
  scale(runtime, options);

  rows = engine::numbers_in(held);
  diagonals.resize(held.size());
  const auto top = static_cast<Index>(std::bit_floor<std::uint64_t>(count));
  for (Index half = top; half >= block; half /= 2) split_shared(runtime, half);
  std::vector<Row> places = engine::numbers_in({0, held.size()});
  for (Index half = top; half > 0; half /= 2) {
    split_own(half, places, runtime.host_threads());
    runtime.ranks->pulse(kOrdering);
  }
  points = engine::looked_up(runtime, {}, points, places, dim);
  rows = engine::looked_up(runtime, {}, rows, places);
}

void Sites::scale(const engine::Runtime& runtime, const Options& options) {
  const bool by_feature = !options.bandwidths.empty();
  double largest = 0;
  for (const double value : points) largest = std::max(largest, std::abs(value));
  const double length = options.bandwidth.value_or(greatest(runtime, largest));
  if (length > 0 && !by_feature) unit = std::ldexp(1.0, std::ilogb(length));
  kernel = {formula_of(options.metric, options.bandwidth.value_or(unit) / unit), dim};
  // Coordinates are divided only by powers of two, and their differences by the rest.
  std::vector<double> units(dim, unit);
  std::vector<double> factors;
  for (Index f = 0; by_feature && f < dim; ++f) {
    units[f] = std::ldexp(1.0, std::ilogb(options.bandwidths[f]));
    factors.push_back(units[f] / options.bandwidths[f]);
  }
  if (by_feature) stretches = engine::upload(*runtime.device, factors);
  kernel.stretches = data_of<double>(stretches);
  for (Index i = 0; i < std::ssize(points); ++i) {
    // Adding 0 gives both zeros one key.
    points[i] = std::clamp(points[i] / units[i % dim], -kFurthestSite, kFurthestSite) + 0.0;
  }
}

void Sites::split_shared(const engine::Runtime& runtime, Index half) {
  using engine::operator+;
  std::vector<Range> nodes;
  std::vector<std::uint64_t> sides(held.size());  // Of each point's node, and below that its row.
  for (Index middle = half; middle < count; middle += 2 * half) {
    const Range node{middle - half, std::min(middle + half, count)};
    if (node.end <= shares[engine::holder_of(shares, node.begin)].end) continue;
    nodes.push_back(node);
    const std::vector<Row> own = engine::numbers_in(engine::overlap(node, held) + -held.begin);
    const Box box = box_of(dim, [&](Index f) {
      double high = -INFINITY;
      double low = INFINITY;
      for (const Row p : own) high = std::max(high, points[p * dim + f]);
      for (const Row p : own) low = std::min(low, points[p * dim + f]);
      high = greatest(runtime, high);
      return high + greatest(runtime, -low);
    });
    if (middle >= held.begin && middle < held.end) diagonals[middle - held.begin] = box.diagonal;

    const auto key_at = [&](Row p) { return key_of(points[p * dim + box.longest_axis]); };
    std::vector<std::uint64_t> keys(own.size());
    std::ranges::transform(own, keys.begin(), key_at);
    std::ranges::sort(keys);
    const std::uint64_t median = nth_key(runtime, keys, half);
    // Among the points at the median, the lowest rows complete the first half.
    const auto rank_of = [&](Row p) -> std::uint64_t {
      return key_at(p) == median ? 1 + rows[p] : key_at(p) < median ? 0 : kTopBit;
    };
    std::ranges::transform(own, keys.begin(), rank_of);
    std::ranges::sort(keys);
    const std::uint64_t cut = nth_key(runtime, keys, half);
    for (const Row p : own) sides[p] = (rank_of(p) < cut ? 0 : kTopBit) | rows[p];
  }
  if (nodes.empty()) return;
  const engine::Route route(runtime, shares,
                            sort_across_ranks(runtime, shares, nodes, std::move(sides)));
  rows = route.pulled(rows);
  points = route.pulled(points, dim);
}

void Sites::split_own(Index half, std::span<Row> places, int threads) {
  const Index first = round_up(held.begin, 2 * half) + half;
#pragma omp parallel for num_threads(threads)
  for (Index middle = first; middle < held.end; middle += 2 * half) {
    const Index end = std::min(middle + half, count);
    if (end > held.end) continue;
    const auto node = places.subspan(middle - half - held.begin, end - middle + half);
    const Box box = box_of(dim, [&](Index f) {
      const auto [low, high] =
          std::ranges::minmax(node, {}, [&](Row p) { return points[p * dim + f]; });
      return points[high * dim + f] - points[low * dim + f];
    });
    diagonals[middle - held.begin] = box.diagonal;
    std::ranges::nth_element(node, node.begin() + half, [&](Row a, Row b) {
      const double gap = points[a * dim + box.longest_axis] - points[b * dim + box.longest_axis];
      return gap < 0 || (gap == 0 && rows[a] < rows[b]);
    });
  }
}

std::vector<double> Sites::at(const engine::Runtime& runtime, Range places) const {
  std::vector<double> found(places.size() * dim);
  engine::Dealing{runtime, shares, places, engine::kHostPieceBytes}.run(
      Lines::of(points.data(), dim).hosted(), Lines::of(found.data(), dim).hosted(), dim,
      kOrdering);
  return found;
}

}  // namespace pairsum::solver
