#include "engine/points/ordering.hpp"

#include <numeric>

#include "core/trace.hpp"
#include "engine/points/ordering_steps.hpp"
#include "engine/points/shared_nodes.hpp"
#include "engine/schedule/grid.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kOrdering = "ordering the points";

/// Up to this many features, cuts along the axes make the tightest boxes.
constexpr Index kMostAxisDim = 4;
constexpr int kPowerSteps = 4;

/// Each node of a level has a boundary of its own, between panels or between ranks.
Index most_nodes(const PointSet& set) {
  return set.most_places() / kPanel + std::ssize(set.shares);
}

Index sample_bytes(const PointSet& set) {
  return (set.dim * (NodeSamples::kSize + 1) + NodeSamples::kSize) * 8;
}

/// The nodes that are sampled at once. It changes no result.
Index nodes_at_once(const PointSet& set) {
  return std::max<Index>(1,
                         std::min(set.most_places() / 1024, (Index{32} << 20) / sample_bytes(set)));
}

/// Those of the nodes' halves that are cut in their turn.
std::vector<Range> halves_of(const std::vector<Range>& nodes, Index strip) {
  std::vector<Range> halves;
  for (const Range node : nodes) {
    const Index cut = cut_of(node, strip).value_or(node.end);
    for (const Range half : {Range{node.begin, cut}, Range{cut, node.end}}) {
      if (cut_of(half, strip)) halves.push_back(half);
    }
  }
  return halves;
}

class Sorter {
 public:
  /// Collective. `source` is that of ordering_steps.hpp, or empty if no point has moved.
  Sorter(const Runtime& runtime, const PointSet& set, const std::vector<Row>& source = {})
      : runtime_(runtime), device_(*runtime.device), set_(set), sorted_(!source.empty()) {
    const auto take = [&](Index bytes) { return allocate_together(runtime, bytes, "the order"); };
    keys_ = take(count() * 8);
    source_ = take(count() * Index{sizeof(Row)});
    nodes_ = take(most_nodes(set) * Index{sizeof(Range)});
    origins_ = take(most_nodes(set) * 8);
    directions_ = take(most_nodes(set) * set.dim * 4);
    samples_ = take(nodes_at_once(set) * sample_bytes(set));
    if (sorted_) upload(device_, source_.get(), source);
  }

  /// Collective. The held points' keys under nodes that several ranks share.
  std::vector<std::uint64_t> shared_keys(const std::vector<Range>& nodes) && {
    find_keys(nodes, true);
    return download<std::uint64_t>(device_, keys_.get(), count());
  }

  /// Collective. Sorts the points of nodes that this rank holds, and of all nodes below them.
  /// Returns the argument of `rearrange`.
  Buffer sort(std::vector<Range> nodes) && {
    const Buffer scratch = allocate_together(runtime_, sort_scratch_bytes(count()), "the order");
    for (; !nodes.empty(); nodes = halves_of(nodes, set_.strip)) {
      find_keys(nodes, false);
      device_.sort(data_of<std::uint64_t>(keys_), data_of<Row>(source_), count(), scratch.get());
      sorted_ = true;
      runtime_.ranks->pulse(kOrdering);
    }
    device_.wait();
    return std::move(source_);
  }

 private:
  [[nodiscard]] Index count() const { return set_.held.size(); }
  [[nodiscard]] const Row* source() const { return sorted_ ? data_of<Row>(source_) : nullptr; }

  /// A key tells how far a point lies along its node's direction.
  void find_keys(const std::vector<Range>& nodes, bool shared) {
    upload(device_, nodes_.get(), nodes);
    const Index all = std::ssize(nodes);
    for (Index first = 0; first < all; first += nodes_at_once(set_)) {
      find_directions(samples_of({first, std::min(first + nodes_at_once(set_), all)}), shared);
    }
    auto* keys = data_of<std::uint64_t>(keys_);
    run(device_, NameNodes{data_of<Range>(nodes_), all, source(), set_.held, keys});
    // Each key comes from one rank, so even unlike devices agree on the order.
    const comm::Ranks& ranks = *runtime_.ranks;
    const Range share = set_.sharded
                            ? Range{0, count()}
                            : block_share(set_.count, set_.block, ranks.rank(), ranks.size());
    run(device_, ProjectPoints{samples_of({0, 0}), set_.reals(), share, count(), keys,
                               data_of<Row>(source_)});
    if (set_.sharded) return;
    runtime_.collectives->allreduce(data_of<std::int64_t>(keys_), set_.count, kOrdering);
  }

  [[nodiscard]] NodeSamples samples_of(Range nodes) const {
    auto* values = data_of<double>(samples_);
    double* means = values + nodes.size() * set_.dim * NodeSamples::kSize;
    return {.nodes = data_of<Range>(nodes_) + nodes.begin,
            .count = nodes.size(),
            .dim = set_.dim,
            .values = values,
            .means = means,
            .sides = reinterpret_cast<float*>(means + nodes.size() * set_.dim),
            .directions = data_of<float>(directions_) + nodes.begin * set_.dim,
            .origins = data_of<double>(origins_) + nodes.begin};
  }

  void find_directions(const NodeSamples& samples, bool shared) {
    const SampleNodes draw{samples, set_.reals(), set_.held, source()};
    run(device_, draw);
    if (shared) {
      runtime_.collectives->allreduce(data_of<std::int64_t>(samples_), draw.indices(), kOrdering);
    }
    const bool by_axis = set_.dim <= kMostAxisDim;
    run(device_, CentreSamples{samples, by_axis});
    for (int step = 0; step < kPowerSteps && !by_axis; ++step) {
      run(device_, FindSides{samples});
      run(device_, TurnDirections{samples});
    }
    run(device_, FinishDirections{samples, by_axis});
    runtime_.ranks->pulse(kOrdering);
  }

  const Runtime& runtime_;
  Device& device_;
  const PointSet& set_;
  bool sorted_;
  Buffer keys_{};
  Buffer source_{};
  Buffer nodes_{};
  Buffer origins_{};
  Buffer directions_{};
  Buffer samples_{};
};

/// Collective. Sorts the nodes that several ranks share, and returns those below them that this
/// rank holds.
std::vector<Range> sort_shared(const Runtime& runtime, PointSet& set, std::vector<Range> nodes) {
  std::vector<Range> own;
  for (;; nodes = halves_of(nodes, set.strip)) {
    std::ranges::copy_if(nodes, std::back_inserter(own),
                         [&](Range node) { return overlap(node, set.held) == node; });
    std::erase_if(nodes, [&](Range node) {
      return node.end <= set.shares[holder_of(set.shares, node.begin)].end;
    });
    if (nodes.empty()) break;
    std::vector<std::uint64_t> keys = Sorter(runtime, set).shared_keys(nodes);
    for (Index p = 0; p < set.held.size(); ++p) keys[p] = keys[p] << kKeyShift | set.order[p];
    rearrange(runtime, set, sort_across_ranks(runtime, set.shares, nodes, std::move(keys)));
  }
  std::ranges::sort(own, {}, &Range::begin);
  return own;
}

/// Collective. Stores the points by rising row, as they were loaded, since ties go by where a point
/// is stored. Returns where the point of each position then is.
std::vector<Row> store_by_row(const Runtime& runtime, PointSet& set) {
  const std::vector<std::uint64_t> rows(set.order.begin(), set.order.end());
  const std::vector<Row> by_row = sorting_order(runtime, rows);
  rearrange(runtime, set, upload(*runtime.device, by_row));
  std::vector<Row> source(by_row.size());
  for (Row place = 0; place < std::ssize(by_row); ++place) source[by_row[place]] = place;
  return source;
}

}  // namespace

std::vector<Index> order_by_label(const Runtime& runtime, PointSet& set,
                                  std::span<const std::int32_t> labels) {
  const Index last = greatest_of(runtime, labels.empty() ? 0 : std::ranges::max(labels), kOrdering);
  std::vector<Index> starts(last + 2);
  for (const std::int32_t label : labels) ++starts[label + 1];
  runtime.ranks->allreduce(starts.data(), std::ssize(starts), comm::Reduce::sum, kOrdering);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  std::vector<Row> positions(labels.size());
  in_turns(runtime, next, [&] {
    std::ranges::transform(labels, positions.begin(),
                           [&](std::int32_t label) { return static_cast<Row>(next[label]++); });
  });
  const std::vector<Row> order = scattered(runtime, set.shares, numbers_in(set.held),
                                           dealt(runtime, std::move(positions), set.held));
  set.districts.reset();
  const bool same = least_of(runtime, order == set.order ? 1 : 0, kOrdering) != 0;
  if (!same) rearrange(runtime, set, positions_of_rows(runtime, set, order));
  return starts;
}

std::optional<Index> cut_of(Range node, Index strip) {
  for (const Index unit : {strip, std::min(strip, kStripUnit), kPanel}) {
    const Index first = node.begin / unit + 1;
    const Index last = (node.end - 1) / unit;
    if (first <= last)
      return std::clamp((node.begin + node.end + unit) / (2 * unit), first, last) * unit;
  }
  return std::nullopt;
}

Index ordering_bytes(const PointSet& set) {
  const Index count = set.most_places();
  const Index moving = Route::kOwnBytes + Route::moving_bytes(set.exact_bytes(kPanel) / kPanel);
  return std::max(12 * count + sort_scratch_bytes(count), set.sharded ? moving * count : 0) +
         most_nodes(set) * (24 + 4 * set.dim) + nodes_at_once(set) * sample_bytes(set);
}

void order_in_space(const Runtime& runtime, PointSet& set, const std::vector<Index>& label_starts) {
  const TraceRange trace("pairsum: order points");
  const std::vector<Index> whole{0, set.count};
  const std::vector<Index>& starts = label_starts.empty() ? whole : label_starts;
  std::vector<Range> roots;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    const Range root{starts[i - 1], starts[i]};
    if (cut_of(root, set.strip)) roots.push_back(root);
  }
  if (roots.empty()) return;
  std::vector<Row> source;
  if (set.sharded) {
    roots = sort_shared(runtime, set, std::move(roots));
    source = store_by_row(runtime, set);
  }
  const Buffer moves = Sorter(runtime, set, source).sort(std::move(roots));
  rearrange(runtime, set, moves);
}

}  // namespace pairsum::engine
