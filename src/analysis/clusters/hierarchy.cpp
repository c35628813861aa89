#include "analysis/clusters/hierarchy.hpp"

#include <boost/sort/block_indirect_sort/block_indirect_sort.hpp>
#include <deque>
#include <future>

namespace pairsum::analysis {
namespace {

/// The loops over a large tree wait for memory, and ask for what they need this many edges ahead.
constexpr Index kAhead = 16;

/// For each edge, whether its second end is the nearer to row 0, which Prim's algorithm would name
/// first. It peels off leaves, whose one neighbour is the XOR of those that they have left.
std::vector<bool> point_to_row_0(const std::vector<Edge>& edges) {
  struct Point {
    Row degree = 0;
    Row left = 0;
  };
  std::vector<Point> points(edges.size() + 1);
  const auto change = [&](Row row, Row neighbour, Row by) {
    points[row] = {points[row].degree + by, points[row].left ^ neighbour};
  };
  for (const Edge& edge : edges) {
    change(edge.first, edge.second, 1);
    change(edge.second, edge.first, 1);
  }
  std::vector<Row> leaves;
  for (Row row = 1; row < std::ssize(points); ++row) {
    if (points[row].degree == 1) leaves.push_back(row);
  }
  for (std::size_t next = 0; next < leaves.size(); ++next) {
    const Row parent = points[leaves[next]].left;
    change(parent, leaves[next], -1);
    if (parent != 0 && points[parent].degree == 1) leaves.push_back(parent);
  }
  std::vector<bool> turned;
  turned.reserve(edges.size());
  for (const Edge& edge : edges)
    turned.push_back(edge.first != 0 && points[edge.first].left == edge.second);
  return turned;
}

/// The points are the nodes from 0, and the rows of the linkage matrix those that follow.
Index size_of(const Clustering& result, Index node) {
  const Index row = node - std::ssize(result.tree) - 1;
  return row < 0 ? 1 : static_cast<Index>(result.tree[row][3]);
}

void link(std::vector<Edge> edges, int threads, Clustering& result) {
  boost::sort::block_indirect_sort(edges.begin(), edges.end(), threads);
  auto pointing = std::async(threads > 1 ? std::launch::async : std::launch::deferred,
                             [&] { return point_to_row_0(edges); });
  struct Part {
    Row parent;
    Row size;
    Index node;
  };
  const Index count = std::ssize(edges) + 1;
  std::vector<Part> parts(count);
  for (Row row = 0; row < count; ++row) parts[row] = {row, 1, row};
  const auto part_of = [&](Row row) {
    while (parts[row].parent != row) row = parts[row].parent = parts[parts[row].parent].parent;
    return &parts[row];
  };
  result.tree.reserve(edges.size());
  for (Index i = 0; i < count - 1; ++i) {
    const Edge& coming = edges[std::min(i + kAhead, count - 2)];
    const Edge& sooner = edges[std::min(i + kAhead / 2, count - 2)];
    for (const Row row :
         {coming.first, coming.second, parts[sooner.first].parent, parts[sooner.second].parent})
      __builtin_prefetch(&parts[row]);
    Part* first = part_of(edges[i].first);
    Part* second = part_of(edges[i].second);
    const Row size = first->size + second->size;
    result.tree.push_back({static_cast<double>(first->node), static_cast<double>(second->node),
                           edges[i].weight, static_cast<double>(size)});
    if (first->size < second->size) std::swap(first, second);
    second->parent = first->parent;
    *first = {first->parent, size, count + i};
  }
  const std::vector<bool> turned = pointing.get();
  for (Index i = 0; i < count - 1; ++i) {
    if (turned[i]) std::swap(result.tree[i][0], result.tree[i][1]);
  }
}

/// The last branch that a node is in, and the height at which it leaves that.
struct Exit {
  Index branch = 0;
  double height = 0;
};

/// Makes the branches, breadth first, and returns each node's exit.
std::vector<Exit> condense(Index least, Clustering& result, std::vector<double>& stabilities) {
  const Index count = std::ssize(result.tree) + 1;
  const Index root = 2 * count - 2;
  std::vector<Exit> exits(root + 1);
  result.branches = {{.size = count, .start = INFINITY}};
  stabilities = {0};
  for (std::deque<Index> queue{root}; !queue.empty(); queue.pop_front()) {
    const Index node = queue.front();
    const auto [first, second, height, size] = result.tree[node - count];
    const bool has_left = node != root && size_of(result, node) < least;
    const bool splits = std::min(size_of(result, first), size_of(result, second)) >= least;
    const Index own = exits[node].branch;
    for (const Index child : {static_cast<Index>(first), static_cast<Index>(second)}) {
      if (child >= count) queue.push_back(child);
      exits[child] = has_left ? exits[node] : Exit{own, height};
      const Index points = size_of(result, child);
      if (has_left || (!splits && points >= least)) continue;
      result.branches[own].end = height;
      // Among equal points both densities are infinite.
      const double born = 1 / result.branches[own].start;
      if (1 / height > born) stabilities[own] += (1 / height - born) * static_cast<double>(points);
      if (!splits) continue;
      exits[child].branch = std::ssize(result.branches);
      result.branches.push_back({.parent = own, .size = points, .start = height});
      stabilities.push_back(0);
    }
  }
  return exits;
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

void label_by_hierarchy(std::vector<Edge> edges, const ClusterOptions& kind, int threads,
                        Clustering& result) {
  link(std::move(edges), threads, result);
  std::vector<double> stabilities;
  const std::vector<Exit> exits = condense(kind.min_cluster_size, result, stabilities);
  const std::vector<Index> selected = select(result.branches, stabilities, kind);
  result.clusters = std::ssize(selected);
  // The root holds every point, so as a cluster it keeps only those that stay long enough.
  const Branch& root = result.branches[0];
  const double top = kind.selection_epsilon > 0 ? kind.selection_epsilon : root.end;
  const Index count = std::ssize(result.tree) + 1;
  result.labels.resize(count);
  result.probabilities.resize(count);
#pragma omp parallel for num_threads(threads)
  for (Index row = 0; row < count; ++row) {
    const auto [branch, height] = exits[row];
    const Index label = root.label >= 0 && height > top ? -1 : result.branches[branch].label;
    const double end = label < 0 ? 0 : result.branches[selected[label]].end;
    result.labels[row] = label;
    result.probabilities[row] = label < 0 ? 0 : height <= end ? 1 : end / height;
  }
}

}  // namespace pairsum::analysis
