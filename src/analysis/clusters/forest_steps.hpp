// The steps of Borůvka's rounds (spanning_forest.hpp). An index is a row, unless a step says
// otherwise. A component is named by one of its rows, its *root*.
#pragma once

#include "engine/search/list_steps.hpp"

namespace pairsum {

struct Edge {
  double weight = 0;
  Row first = 0;
  Row second = 0;

  PAIRSUM_HD static Edge between(Index a, Index b, double weight) {
    return {weight, static_cast<Row>(a < b ? a : b), static_cast<Row>(a < b ? b : a)};
  }
  [[nodiscard]] PAIRSUM_HD std::uint64_t rows() const {
    return static_cast<std::uint64_t>(first) << 32 | static_cast<std::uint64_t>(second);
  }
  PAIRSUM_HD bool operator<(const Edge& other) const {
    return weight < other.weight || (weight == other.weight && rows() < other.rows());
  }
};

/// What a round finds out about a component. It starts as zeros.
struct ComponentSurvey {
  std::uint64_t weight;    ///< The complements of its least known edge's bits.
  std::uint64_t rows;      ///< With 0 it has none.
  std::uint64_t doubtful;  ///< Whether it may have a lesser edge that is not known.
};

/// The sums and maxima of a step. They start as zeros.
struct ForestTally {
  std::int64_t doubtful;
  std::int64_t settled;
  std::uint64_t largest;  ///< A component's size, and below that its root.
  std::uint64_t searches;
  std::uint64_t floods;  ///< Whether the limit of a large component's point takes in many others.
  std::uint64_t changed;
};

/// Arrays on the device, by row.
struct Forest {
  static constexpr Row kNoRow = 0x7fffffff;

  Index count = 0;
  Index k = 0;
  double radius = INFINITY;  ///< No edge weighs more.
  bool any_edge = false;     ///< Whether the forest need not be the least.
  std::int64_t* neighbours = nullptr;
  double* distances = nullptr;
  Vertex* vertices = nullptr;
  Edge* known = nullptr;  ///< Each point's least to another component.
  Edge* bounds = nullptr;
  Edge* taken = nullptr;  ///< The one that joined a former root to another component.
  ComponentSurvey* surveys = nullptr;
  std::int64_t* sizes = nullptr;  ///< By root.
  ForestTally* tally = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  /// Above every edge that may be taken.
  [[nodiscard]] PAIRSUM_HD Edge none() const { return {radius, kNoRow, kNoRow}; }
  [[nodiscard]] PAIRSUM_HD Row root(Index row) const { return vertices[row].component; }
  [[nodiscard]] PAIRSUM_HD Edge least(Row component) const {
    const ComponentSurvey& own = surveys[component];
    if (own.rows == 0) return none();
    return {from_bits(~own.weight), static_cast<Row>(~own.rows >> 32), static_cast<Row>(~own.rows)};
  }
  [[nodiscard]] PAIRSUM_HD bool is_settled(Row component) const {
    return surveys[component].rows != 0 && surveys[component].doubtful == 0;
  }
  [[nodiscard]] PAIRSUM_HD bool is_open(Index row) const {
    return bounds[row] < least(root(row)) && !(any_edge && surveys[root(row)].rows != 0);
  }
};

struct PlantForest : Forest {
  Index min_samples = 0;

  PAIRSUM_HD void operator()(Index row) const {
    const auto own = static_cast<Row>(row);
    vertices[row] = {min_samples > 1 ? distances[row * k + min_samples - 2] : 0, -1, own};
    known[row] = {0, own, own};
    bounds[row] = Edge::between(row, neighbours[(row + 1) * k - 1], distances[(row + 1) * k - 1]);
    taken[row] = none();
    sizes[row] = 1;
  }
};
PAIRSUM_STEP(PlantForest);

/// Renews each known edge that has come to lie within a component, and offers its weight to the
/// components at both ends. All then choose from the same edges, which therefore close no cycle.
struct OfferWeights : Forest {
  PAIRSUM_HD void operator()(Index row) const {
    Edge edge = known[row];
    if (edge < none() && root(edge.first) == root(edge.second)) known[row] = edge = listed(row);
    if (!(edge < none())) return;
    atomic_max(&surveys[root(edge.first)].weight, ~bits_of(edge.weight));
    atomic_max(&surveys[root(edge.second)].weight, ~bits_of(edge.weight));
  }

 private:
  [[nodiscard]] PAIRSUM_HD Edge listed(Index row) const {
    Edge best = none();
    for (Index at = row * k; at < (row + 1) * k && distances[at] <= best.weight; ++at) {
      const Vertex& other = vertices[neighbours[at]];
      if (other.component != root(row)) {
        const double weight = fmax(distances[at], fmax(vertices[row].floor, other.floor));
        const Edge edge = Edge::between(row, neighbours[at], weight);
        if (edge < best) best = edge;
      } else if (distances[at] == 0 && neighbours[at] < row) {
        bounds[row] = none();  // That equal point has the same edges, and wins their ties.
      }
    }
    return best;
  }
};
PAIRSUM_STEP(OfferWeights);

struct OfferRows : Forest {
  PAIRSUM_HD void operator()(Index row) const {
    const Edge edge = known[row];
    for (int end = 0; end < 2 && edge < none(); ++end) {
      ComponentSurvey& own = surveys[root(end == 0 ? edge.first : edge.second)];
      if (own.weight == ~bits_of(edge.weight)) atomic_max(&own.rows, ~edge.rows());
    }
  }
};
PAIRSUM_STEP(OfferRows);

struct RaiseDoubts : Forest {
  PAIRSUM_HD void operator()(Index row) const {
    if (is_open(row)) atomic_max(&surveys[root(row)].doubtful, 1);
  }
};
PAIRSUM_STEP(RaiseDoubts);

/// An index is a run of rows.
struct CountComponents : Forest {
  static constexpr Index kRun = 32;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): steps are run by their own type.
  [[nodiscard]] Index indices() const { return ceil_div(count, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Range rows = run_of(i, kRun, count);
    std::int64_t doubtful = 0;
    std::int64_t settled = 0;
    for (auto row = static_cast<Row>(rows.begin); row < rows.end; ++row) {
      if (root(row) != row) continue;
      doubtful += surveys[row].doubtful != 0 ? 1 : 0;
      settled += is_settled(row) ? 1 : 0;
      atomic_max(&tally->largest, static_cast<std::uint64_t>(sizes[row] << 32 | row));
    }
    if (doubtful > 0) atomic_add(&tally->doubtful, doubtful);
    if (settled > 0) atomic_add(&tally->settled, settled);
  }
};
PAIRSUM_STEP(CountComponents);

/// Opens the vertices whose bounds raise a doubt, except in the largest component, whose edges the
/// others find.
struct OpenVertices : Forest {
  /// A search looks this much further than its round needs, so that it bounds later rounds too.
  static constexpr double kForesight = 2;
  /// A radius of this many times a list's length takes in many times the list's points.
  static constexpr double kFlooding = 4;

  Index large = 0;  ///< The least size of a large component.

  PAIRSUM_HD void operator()(Index row) const {
    const bool open = is_open(row) && root(row) != static_cast<Row>(tally->largest);
    const double reach = fmin(known[row].weight, kForesight * least(root(row)).weight);
    vertices[row].radius = open ? reach : -1;
    if (open) atomic_max(&tally->searches, 1);
    if (open && sizes[root(row)] >= large && reach > kFlooding * distances[(row + 1) * k - 1])
      atomic_max(&tally->floods, 1);
  }
};
PAIRSUM_STEP(OpenVertices);

/// Takes in what a search has found.
struct LearnEdges : Forest {
  const std::int64_t* others = nullptr;
  const double* weights = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    if (!vertices[row].is_open()) return;
    bounds[row] = {vertices[row].radius, kNoRow, kNoRow};
    if (others[row] < 0 || weights[row] > vertices[row].radius) return;
    bounds[row] = known[row] = Edge::between(row, others[row], weights[row]);
  }
};
PAIRSUM_STEP(LearnEdges);

/// Each settled root takes its least edge, unless the root at the other end takes the same one.
/// Every row gets a parent, through which it reaches its new root.
struct TakeEdges : Forest {
  Row* parents = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    const Row own = parents[row] = root(row);
    if (own != row || !is_settled(own)) return;
    const Edge edge = least(own);
    const Row other = root(edge.first) == own ? root(edge.second) : root(edge.first);
    if (own < other && is_settled(other) && surveys[other].rows == surveys[own].rows) return;
    parents[row] = other;
    taken[row] = edge;
  }
};
PAIRSUM_STEP(TakeEdges);

/// Takes each row some way towards its new root.
struct ClimbParents : Forest {
  static constexpr int kLinks = 16;

  const Row* parents = nullptr;
  Row* ancestors = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    Row at = parents[row];
    for (int link = 0; link < kLinks && parents[at] != at; ++link) at = parents[at];
    ancestors[row] = at;
    if (parents[at] != at) atomic_max(&tally->changed, 1);
  }
};
PAIRSUM_STEP(ClimbParents);

struct JoinComponents : Forest {
  const Row* roots = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    if (root(row) == row && roots[row] != row) atomic_add(sizes + roots[row], sizes[row]);
    vertices[row].component = roots[row];
  }
};
PAIRSUM_STEP(JoinComponents);

/// Writes each core distance, and the complement of each component's first row to its survey.
struct ReadForest : Forest {
  double* core_distances = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    core_distances[row] = vertices[row].floor;
    atomic_max(&surveys[root(row)].rows, ~static_cast<std::uint64_t>(row));
  }
};
PAIRSUM_STEP(ReadForest);

/// After that, under DBSCAN: the first core point of each point's cluster, or -1. A point that is
/// no core point joins the first cluster that has one within the radius.
struct FindFirstCores : Forest {
  std::int64_t* firsts = nullptr;

  PAIRSUM_HD void operator()(Index row) const {
    std::uint64_t first = of_core(row);
    for (Index at = row * k; vertices[row].floor > radius && distances[at] <= radius; ++at) {
      const std::uint64_t other = of_core(neighbours[at]);
      first = other > first ? other : first;
    }
    firsts[row] = static_cast<std::int64_t>(~first);
  }

 private:
  [[nodiscard]] PAIRSUM_HD std::uint64_t of_core(Index row) const {
    return vertices[row].floor <= radius ? surveys[root(row)].rows : 0;
  }
};
PAIRSUM_STEP(FindFirstCores);

}  // namespace pairsum
