#include "analysis/clusters/hierarchy.hpp"

#include <boost/sort/block_indirect_sort/block_indirect_sort.hpp>
#include <deque>
#include <future>

namespace pairsum::analysis {
namespace {

/// The loops over a large tree wait for memory, and ask for what they need this many edges ahead.
constexpr Index kAhead = 16;

/// Sorts the edges, and puts the end first that is nearer to row 0, as Prim's algorithm would. It
/// peels off leaves, whose one neighbour is the XOR of those that they have left.
void sort_and_turn(std::vector<Edge>& edges, int threads) {
  struct Neighbours {
    Row degree = 0;
    Row left = 0;
  };
  std::vector<Neighbours> points(edges.size() + 1);
  const auto change = [&](Row row, Row neighbour, Row by) {
    points[row] = {points[row].degree + by, points[row].left ^ neighbour};
  };
  for (const Edge& edge : edges) {
    change(edge.first, edge.second, 1);
    change(edge.second, edge.first, 1);
  }
  auto peeling = std::async(threads > 1 ? std::launch::async : std::launch::deferred, [&] {
    std::deque<Row> leaves;
    for (Row row = 1; row < std::ssize(points); ++row) {
      if (points[row].degree == 1) leaves.push_back(row);
    }
    for (; !leaves.empty(); leaves.pop_front()) {
      const Row parent = points[leaves.front()].left;
      change(parent, leaves.front(), -1);
      if (parent != 0 && points[parent].degree == 1) leaves.push_back(parent);
    }
  });
  boost::sort::block_indirect_sort(edges.begin(), edges.end(), threads);
  peeling.get();
#pragma omp parallel for num_threads(threads)
  for (Edge& edge : edges) {
    if (edge.first != 0 && points[edge.first].left == edge.second)
      std::swap(edge.first, edge.second);
  }
}

/// Labels the branches, and returns the one that each label starts with.
std::vector<Index> select(std::vector<Branch>& branches, const std::vector<double>& stabilities,
                          const ClusterOptions& kind) {
  std::vector<std::optional<double>> below(branches.size());  // The best that descendants give.
  std::vector<bool> worthy(branches.size());
  for (Index i = std::ssize(branches) - 1; i >= 0; --i) {
    const Branch& branch = branches[i];
    const bool wins = kind.leaves ? !below[i] && i > 0
                                  : stabilities[i] >= below[i].value_or(0) &&
                                        branch.size <= kind.max_cluster_size;
    if (wins) worthy[i] = true;
    if (i == 0) break;
    const double best = wins ? stabilities[i] : below[i].value_or(0);
    below[branch.parent] = below[branch.parent].value_or(0) + best;
    if (worthy[i] && branch.start < kind.selection_epsilon) worthy[branch.parent] = true;
  }
  std::vector<Index> selected;
  for (Index i = kind.allow_single_cluster ? 0 : 1; i < std::ssize(branches); ++i) {
    if (i > 0) branches[i].label = branches[branches[i].parent].label;
    if (branches[i].label >= 0 || !worthy[i]) continue;
    branches[i].label = std::ssize(selected);
    selected.push_back(i);
  }
  return selected;
}

}  // namespace

Hierarchy::Hierarchy(std::vector<Edge> edges, const ClusterOptions& kind, int threads,
                     Clustering& result)
    : merges_(std::move(edges)), branches_(result.branches) {
  sort_and_turn(merges_, threads);
  link();
  const std::vector<double> stabilities = condense(kind.min_cluster_size);
  selected_ = select(branches_, stabilities, kind);
  result.clusters = std::ssize(selected_);
  // The root holds every point, so as a cluster it keeps only those that stay long enough.
  top_ = branches_[0].label < 0       ? INFINITY
         : kind.selection_epsilon > 0 ? kind.selection_epsilon
                                      : branches_[0].end;
}

void Hierarchy::link() {
  struct Part {
    Row parent;  ///< At a root, the complement of its size.
    Row node;
  };
  const Index count = std::ssize(merges_);
  std::vector<Part> parts(count + 1);
  for (Row row = 0; row <= count; ++row) parts[row] = {~1, row};
  const auto above = [&](Row row) { return parts[row].parent < 0 ? row : parts[row].parent; };
  const auto root_of = [&](Row row) {
    while (parts[row].parent >= 0) row = parts[row].parent = above(parts[row].parent);
    return row;
  };
  sizes_.reserve(count);
  for (Row i = 0; i < count; ++i) {
    const Edge& coming = merges_[std::min(i + kAhead, count - 1)];
    const Edge& sooner = merges_[std::min(i + kAhead / 2, count - 1)];
    for (const Row row : {coming.first, coming.second, above(sooner.first), above(sooner.second)})
      __builtin_prefetch(&parts[row]);
    Row first = root_of(merges_[i].first);
    Row second = root_of(merges_[i].second);
    merges_[i] = {merges_[i].weight, parts[first].node, parts[second].node};
    sizes_.push_back(~parts[first].parent + ~parts[second].parent);
    if (~parts[first].parent < ~parts[second].parent) std::swap(first, second);
    parts[second].parent = first;
    parts[first] = {~sizes_.back(), ~i};
  }
}

std::vector<double> Hierarchy::condense(Index least) {
  const auto root = static_cast<Row>(merges_.size() - 1);
  exits_.resize(merges_.size() + 1);
  branches_ = {{.size = sizes_[root], .start = INFINITY}};
  std::vector<double> stabilities{0};
  for (std::deque queue{std::pair{root, Exit{}}}; !queue.empty(); queue.pop_front()) {
    const auto [merge, own] = queue.front();
    const auto [height, first, second] = merges_[merge];
    const bool has_left = merge != root && sizes_[merge] < least;
    const bool splits = std::min(size_of(first), size_of(second)) >= least;
    for (const Row child : {first, second}) {
      Exit& exit = child >= 0 ? exits_[child] : queue.emplace_back(~child, Exit{}).second;
      exit = has_left ? own : Exit{own.branch, merge};
      const Index points = size_of(child);
      if (has_left || (!splits && points >= least)) continue;
      branches_[own.branch].end = height;
      // Among equal points both densities are infinite.
      const double born = 1 / branches_[own.branch].start;
      if (1 / height > born)
        stabilities[own.branch] += (1 / height - born) * static_cast<double>(points);
      if (!splits) continue;
      exit.branch = static_cast<Row>(branches_.size());
      branches_.push_back({.parent = own.branch, .size = points, .start = height});
      stabilities.push_back(0);
    }
  }
  return stabilities;
}

std::array<double, 4> Hierarchy::linkage_row(Index merge) const {
  const auto number_of = [&](Row node) {
    return static_cast<double>(node >= 0 ? node : std::ssize(exits_) + ~node);
  };
  const auto [height, first, second] = merges_[merge];
  return {number_of(first), number_of(second), height, static_cast<double>(sizes_[merge])};
}

std::int64_t Hierarchy::label(Index row) const {
  return merges_[exits_[row].merge].weight > top_ ? -1 : branches_[exits_[row].branch].label;
}

double Hierarchy::probability(Index row) const {
  if (label(row) < 0) return 0;
  const double height = merges_[exits_[row].merge].weight;
  const double end = branches_[selected_[label(row)]].end;
  return height <= end ? 1 : end / height;
}

}  // namespace pairsum::analysis
