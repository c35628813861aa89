// The steps of Borůvka's rounds (spanning_forest.hpp). An index is one of this rank's rows, unless
// a step says otherwise. A component is named by one of its rows, its *root*.
#pragma once

#include "engine/search/list_steps.hpp"
#include "engine/shares/halo_steps.hpp"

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
  std::uint64_t other;     ///< The component that the edge leads to.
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

/// Arrays on the device. The plain ones are by index, and the others take rows.
struct Forest {
  static constexpr Row kNoRow = 0x7fffffff;

  Range rows{};
  Index k = 0;
  double radius = INFINITY;  ///< No edge weighs more.
  bool any_edge = false;     ///< Whether the forest need not be the least.
  std::int64_t* neighbours = nullptr;
  double* distances = nullptr;
  Borrowing<Vertex> vertices{};
  Edge* known = nullptr;  ///< Each point's least to another component.
  Row* across = nullptr;  ///< During a survey, that component or -1.
  Edge* bounds = nullptr;
  Edge* taken = nullptr;  ///< The one that joined a former root to another component.
  Borrowing<ComponentSurvey> surveys{};
  Borrowing<std::int64_t> sizes{};  ///< Of a root's component.
  ForestTally* tally = nullptr;

  [[nodiscard]] Index indices() const { return rows.size(); }

  /// Above every edge that may be taken.
  [[nodiscard]] PAIRSUM_HD Edge none() const { return {radius, kNoRow, kNoRow}; }
  [[nodiscard]] PAIRSUM_HD Row row_at(Index i) const { return static_cast<Row>(rows.begin + i); }
  [[nodiscard]] PAIRSUM_HD Row root(Index i) const { return vertices.own[i].component; }
  [[nodiscard]] PAIRSUM_HD Row component_across(Index i) const {
    const Edge edge = known[i];
    if (!(edge < none())) return -1;
    return vertices[edge.first == row_at(i) ? edge.second : edge.first].component;
  }
  [[nodiscard]] PAIRSUM_HD Edge least(const ComponentSurvey& survey) const {
    if (survey.rows == 0) return none();
    return {from_bits(~survey.weight), static_cast<Row>(~survey.rows >> 32),
            static_cast<Row>(~survey.rows)};
  }
  [[nodiscard]] PAIRSUM_HD static bool is_settled(const ComponentSurvey& survey) {
    return survey.rows != 0 && survey.doubtful == 0;
  }
  [[nodiscard]] PAIRSUM_HD bool is_open(Index i) const {
    const ComponentSurvey& survey = surveys[root(i)];
    return bounds[i] < least(survey) && !(any_edge && survey.rows != 0);
  }
};

struct PlantForest : Forest {
  Index min_samples = 0;

  PAIRSUM_HD void operator()(Index i) const {
    const Row row = row_at(i);
    vertices.own[i] = {min_samples > 1 ? distances[i * k + min_samples - 2] : 0, -1, row};
    known[i] = {0, row, row};
    bounds[i] = Edge::between(row, neighbours[(i + 1) * k - 1], distances[(i + 1) * k - 1]);
    taken[i] = none();
    sizes.own[i] = 1;
  }
};
PAIRSUM_STEP(PlantForest);

/// Finds the component that each known edge leads to.
struct FollowEdges : Forest {
  PAIRSUM_HD void operator()(Index i) const { across[i] = component_across(i); }
};
PAIRSUM_STEP(FollowEdges);

/// For steps that look at the neighbours of a part of the rows. An index is one of that part.
struct ForestPart : Forest {
  Range part{};

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): steps are run by their own type.
  [[nodiscard]] Index indices() const { return part.size(); }
};

/// Lists the neighbours of the rows whose known edges have come to lie within a component, or of
/// `all`, and -1 for the others.
struct ListNeighbours : ForestPart {
  bool all = false;
  Row* listed = nullptr;

  PAIRSUM_HD void operator()(Index j) const {
    const Index i = part.begin + j;
    const bool wanted = all || across[i] == root(i);
    for (Index n = 0; n < k; ++n)
      listed[j * k + n] = wanted ? static_cast<Row>(neighbours[i * k + n]) : -1;
  }
};
PAIRSUM_STEP(ListNeighbours);

/// Renews those edges.
struct RenewEdges : ForestPart {
  PAIRSUM_HD void operator()(Index j) const {
    const Index i = part.begin + j;
    if (across[i] != root(i)) return;
    known[i] = listed(i);
    across[i] = component_across(i);
  }

 private:
  [[nodiscard]] PAIRSUM_HD Edge listed(Index i) const {
    Edge best = none();
    for (Index at = i * k; at < (i + 1) * k && distances[at] <= best.weight; ++at) {
      const Vertex& other = vertices[neighbours[at]];
      if (other.component != root(i)) {
        const double weight = fmax(distances[at], fmax(vertices.own[i].floor, other.floor));
        const Edge edge = Edge::between(row_at(i), neighbours[at], weight);
        if (edge < best) best = edge;
      } else if (distances[at] == 0 && neighbours[at] < row_at(i)) {
        bounds[i] = none();  // That equal point has the same edges, and wins their ties.
      }
    }
    return best;
  }
};
PAIRSUM_STEP(RenewEdges);

/// Offers each known edge's weight to the components at both ends. All then choose from the same
/// edges, which therefore close no cycle.
struct OfferWeights : Forest {
  PAIRSUM_HD void operator()(Index i) const {
    if (across[i] < 0) return;
    atomic_max(&surveys[root(i)].weight, ~bits_of(known[i].weight));
    atomic_max(&surveys[across[i]].weight, ~bits_of(known[i].weight));
  }
};
PAIRSUM_STEP(OfferWeights);

struct OfferRows : Forest {
  PAIRSUM_HD void operator()(Index i) const {
    for (int end = 0; end < 2 && across[i] >= 0; ++end) {
      ComponentSurvey& own = surveys[end == 0 ? root(i) : across[i]];
      if (own.weight == ~bits_of(known[i].weight)) atomic_max(&own.rows, ~known[i].rows());
    }
  }
};
PAIRSUM_STEP(OfferRows);

/// It also tells each component where its least edge leads.
struct RaiseDoubts : Forest {
  PAIRSUM_HD void operator()(Index i) const {
    if (is_open(i)) atomic_max(&surveys[root(i)].doubtful, 1);
    for (int end = 0; end < 2 && across[i] >= 0; ++end) {
      ComponentSurvey& own = surveys[end == 0 ? root(i) : across[i]];
      if (own.rows == ~known[i].rows()) atomic_max(&own.other, end == 0 ? across[i] : root(i));
    }
  }
};
PAIRSUM_STEP(RaiseDoubts);

/// An index is a run of rows.
struct CountComponents : Forest {
  static constexpr Index kRun = 32;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): steps are run by their own type.
  [[nodiscard]] Index indices() const { return ceil_div(rows.size(), kRun); }

  PAIRSUM_HD void operator()(Index number) const {
    const Range run = run_of(number, kRun, rows.size());
    std::int64_t doubtful = 0;
    std::int64_t settled = 0;
    for (Index i = run.begin; i < run.end; ++i) {
      if (root(i) != row_at(i)) continue;
      doubtful += surveys.own[i].doubtful != 0 ? 1 : 0;
      settled += is_settled(surveys.own[i]) ? 1 : 0;
      atomic_max(&tally->largest, static_cast<std::uint64_t>(sizes.own[i] << 32 | row_at(i)));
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
  Row largest = 0;

  PAIRSUM_HD void operator()(Index i) const {
    const ComponentSurvey& survey = surveys[root(i)];
    const bool searches = survey.doubtful != 0 && root(i) != largest;
    const bool open = searches && is_open(i);
    const double reach = fmin(known[i].weight, kForesight * least(survey).weight);
    Vertex& vertex = vertices.own[i];
    vertex.radius = open ? reach : -1;
    vertex.apart = searches && sizes[root(i)] >= large;
    if (open) atomic_max(&tally->searches, 1);
    if (open && vertex.apart && reach > kFlooding * distances[(i + 1) * k - 1])
      atomic_max(&tally->floods, 1);
  }
};
PAIRSUM_STEP(OpenVertices);

/// Takes in what a search has found.
struct LearnEdges : Forest {
  const std::int64_t* others = nullptr;
  const double* weights = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    const Vertex& vertex = vertices.own[i];
    if (!vertex.is_open()) return;
    bounds[i] = {vertex.radius, kNoRow, kNoRow};
    if (others[i] < 0 || weights[i] > vertex.radius) return;
    bounds[i] = known[i] = Edge::between(row_at(i), others[i], weights[i]);
  }
};
PAIRSUM_STEP(LearnEdges);

/// Each settled root takes its least edge, unless the root at the other end takes the same one.
/// Every row gets a parent, through which it reaches its new root.
struct TakeEdges : Forest {
  Borrowing<ComponentSurvey> partners{};  ///< The surveys, with those that the edges lead to.
  Row* parents = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    const ComponentSurvey& own = surveys.own[i];
    parents[i] = root(i);
    if (root(i) != row_at(i) || !is_settled(own)) return;
    const auto other = static_cast<Row>(own.other);
    if (root(i) < other && is_settled(partners[other]) && partners[other].rows == own.rows) return;
    parents[i] = other;
    taken[i] = least(own);
  }
};
PAIRSUM_STEP(TakeEdges);

/// Takes each row some way towards its new root.
struct ClimbParents : Forest {
  static constexpr int kLinks = 16;

  Borrowing<Row> parents{};
  Row* ancestors = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    Row at = parents.own[i];
    for (int link = 0; link < kLinks && parents.places.has(at) && parents[at] != at; ++link)
      at = parents[at];
    ancestors[i] = at;
    if (!parents.places.has(at) || parents[at] != at) atomic_max(&tally->changed, 1);
  }
};
PAIRSUM_STEP(ClimbParents);

struct JoinComponents : Forest {
  const Row* roots = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    if (root(i) == row_at(i) && roots[i] != row_at(i)) atomic_add(&sizes[roots[i]], sizes.own[i]);
    vertices.own[i].component = roots[i];
  }
};
PAIRSUM_STEP(JoinComponents);

/// Writes each core distance, and the complement of each component's first row to its survey.
struct ReadForest : Forest {
  double* core_distances = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    core_distances[i] = vertices.own[i].floor;
    atomic_max(&surveys[root(i)].rows, ~static_cast<std::uint64_t>(row_at(i)));
  }
};
PAIRSUM_STEP(ReadForest);

/// After that, under DBSCAN: that complement for each core point, and 0 for the others.
struct NameClusters : Forest {
  std::uint64_t* names = nullptr;

  PAIRSUM_HD void operator()(Index i) const {
    names[i] = vertices.own[i].floor <= radius ? surveys[root(i)].rows : 0;
  }
};
PAIRSUM_STEP(NameClusters);

/// The first core point of each point's cluster, or -1. A point that is no core point joins the
/// first cluster that has one within the radius.
struct FindFirstCores : ForestPart {
  Borrowing<std::uint64_t> names{};
  std::int64_t* firsts = nullptr;

  PAIRSUM_HD void operator()(Index j) const {
    const Index i = part.begin + j;
    std::uint64_t first = names.own[i];
    for (Index at = i * k; vertices.own[i].floor > radius && distances[at] <= radius; ++at) {
      const std::uint64_t other = names[neighbours[at]];
      first = other > first ? other : first;
    }
    firsts[i] = static_cast<std::int64_t>(~first);
  }
};
PAIRSUM_STEP(FindFirstCores);

}  // namespace pairsum
