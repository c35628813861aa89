#include "analysis/clusters/spanning_forest.hpp"

#include <fmt/format.h>

#include "engine/search/components.hpp"
#include "engine/shares/halo.hpp"

namespace pairsum::analysis {
namespace {

using engine::Halo;
using Way = MoveItems::Way;

/// Lists reach this far beyond the core distance, so that they settle most early rounds.
constexpr Index kSpareNeighbours = 8;

/// A search waits while a round can settle one component for this many doubtful ones.
constexpr Index kMostDoubtful = 2;

/// What a point takes of the host's memory, on the way from the forest to the result.
constexpr Index kHostBytes = 128;
/// The same for HDBSCAN's hierarchy, which rank 0 makes.
constexpr Index kHierarchyBytes = 48;

/// A halo of fewer neighbours would save little memory, and cost as many messages.
constexpr Index kLeastListed = 1 << 16;

constexpr std::string_view kGrowing = "joining components";

/// A field of each of some structures, which holds a row.
template <class T>
ItemNumbers rows_in(const T* items, Index count, std::size_t offset = 0) {
  return {reinterpret_cast<const char*>(items) + offset, count, sizeof(T)};
}

/// Every call is collective.
class Boruvka {
 public:
  Boruvka(engine::Searcher& searcher, Index min_samples, std::optional<double> radius)
      : searcher_(searcher),
        job_(searcher.job().state()),
        runtime_(*job_.runtime),
        device_(*runtime_.device),
        set_(searcher.targets()),
        shares_(set_.sharded ? set_.shares : engine::Shares{set_.held}) {
    const Index count = set_.count;
    const Index k = std::min<Index>(min_samples - 1 + kSpareNeighbours, count - 1);
    const Remedy fewer{"lower {}", "min-samples"};
    // How many searches will follow the first is unknown, so they share as much progress again.
    searcher.job().expect_pairs(2 * static_cast<double>(count) * static_cast<double>(count));
    const bool spread = set_.given && set_.sharded;
    const Index room = searcher.host_room(set_.given && !spread);
    if ((spread ? set_.most_places() : count) * kHostBytes > room ||
        (!radius && count * kHierarchyBytes > searcher.host_room(true))) {
      engine::refuse(runtime_,
                     fmt::format("the clusters of {} points do not fit in the {} of memory that a "
                                 "rank has free; give each rank more of its host's memory",
                                 count, engine::describe_bytes(room)));
    }
    const Index words =
        2 * k + (sizeof(Vertex) + 3 * sizeof(Edge) + sizeof(ComponentSurvey)) / 8 + 3;
    memory_ = searcher.hold(set_.most_places() * words * 8 + Index{sizeof(ForestTally)},
                            fmt::format("{} neighbours of each of {} points", k, count), fewer);
    std::byte* next = memory_.get();
    const auto take = [&]<class T>(T*& array, Index each) {
      array = reinterpret_cast<T*>(std::exchange(next, next + own() * each * sizeof(T)));
    };
    forest_ = {set_.held, k, radius.value_or(INFINITY), radius.has_value()};
    take(forest_.neighbours, k);
    take(forest_.distances, k);
    take(forest_.vertices.own, 1);
    take(forest_.known, 1);
    take(forest_.bounds, 1);
    take(forest_.taken, 1);
    take(forest_.surveys.own, 1);
    take(forest_.sizes.own, 1);
    take(integers_, 1);
    take(reals_, 1);
    take(forest_.tally, 0);
    forest_.across = reinterpret_cast<Row*>(reals_);
    searcher.nearest(k, room_for(forest_.neighbours, forest_.distances, k), fewer);
    engine::run(device_, PlantForest{forest_, min_samples});
  }

  /// Whether any component took an edge.
  bool grow() {
    searcher_.job().poll();
    ForestTally found = survey();
    if (found.doubtful > kMostDoubtful * found.settled && search(found)) found = survey();
    if (found.settled == 0) return false;
    const Stopwatch watch;
    Row* parents = reinterpret_cast<Row*>(integers_);
    Row* ancestors = parents + own();
    Halo partners(runtime_, shares_,
                  {rows_in(forest_.surveys.own, own(), offsetof(ComponentSurvey, other))});
    engine::run(device_,
                TakeEdges{forest_, partners.fetch(partners.extend(forest_.surveys.own)), parents});
    do {
      device_.zero(forest_.tally, sizeof(ForestTally));
      Halo above(runtime_, shares_, {rows_in(parents, own())});
      engine::run(device_, ClimbParents{forest_, above.fetch(above.extend(parents)), ancestors});
      std::swap(parents, ancestors);
      found = tally();
    } while (found.changed != 0);
    Halo roots(runtime_, shares_, {rows_in(parents, own())});
    forest_.sizes = roots.extend(forest_.sizes.own);
    engine::run(device_, JoinComponents{forest_, parents});
    roots.give_back(forest_.sizes, Way::add);
    job_.report.timings.reduction += watch.seconds();
    return true;
  }

  SpanningForest result() {
    const Stopwatch watch;
    const Index rows = engine::own_rows(runtime_, set_).size();
    borrow_components();
    engine::run(device_, ReadForest{forest_, reals_});
    SpanningForest part{engine::download<double>(device_, reals_, rows)};
    if (forest_.any_edge) {
      merge_surveys();
      auto* names = reinterpret_cast<std::uint64_t*>(reals_);
      engine::run(device_, NameClusters{forest_, names});
      with_neighbours(true, [&](Range some, Halo& halo) {
        engine::run(device_,
                    FindFirstCores{{forest_, some}, halo.fetch(halo.extend(names)), integers_});
      });
      part.first_cores = engine::download<std::int64_t>(device_, integers_, rows);
    } else {
      part.edges = engine::download<Edge>(device_, forest_.taken, rows);
      std::erase_if(part.edges, [](const Edge& edge) { return edge.first == Forest::kNoRow; });
    }
    job_.report.timings.reduction += watch.seconds();
    return part;
  }

 private:
  [[nodiscard]] Index own() const { return set_.held.size(); }

  [[nodiscard]] NeighbourOutput room_for(std::int64_t* rows, double* distances, Index k) const {
    return {rows, distances, Memory::device, own() * k};
  }

  ForestTally tally() {
    ForestTally found = engine::download<ForestTally>(device_, forest_.tally, 1)[0];
    if (!set_.sharded) return found;
    runtime_.ranks->allreduce(&found.doubtful, 2, comm::Reduce::sum, kGrowing);
    runtime_.ranks->allreduce(reinterpret_cast<std::int64_t*>(&found.largest), 4, comm::Reduce::max,
                              kGrowing);
    return found;
  }

  /// Calls `work` for parts of the rows, each with a halo of what `ListNeighbours` lists. One halo
  /// of all lists would be many times a rank's share, since neighbours may have any rows.
  void with_neighbours(bool all, const std::function<void(Range, Halo&)>& work) {
    const Index k = engine::is_spread(shares_) ? forest_.k : 0;
    const Index at_once = k > 0 ? ceil_div(std::max(set_.most_places(), kLeastListed), k) : own();
    const Buffer listed = engine::allocate_together(runtime_, at_once * k * 4, "the neighbours");
    for (Index first = 0; first < (k > 0 ? set_.most_places() : own()); first += at_once) {
      const Range part = engine::overlap({first, first + at_once}, {0, own()});
      if (k > 0) engine::run(device_, ListNeighbours{{forest_, part}, all, data_of<Row>(listed)});
      Halo halo(runtime_, shares_, {rows_in(data_of<Row>(listed), part.size() * k)});
      work(part, halo);
    }
  }

  /// Gives each point its least known edge to another component.
  void renew_edges() {
    {
      Halo ends(runtime_, shares_,
                {rows_in(forest_.known, own(), offsetof(Edge, first)),
                 rows_in(forest_.known, own(), offsetof(Edge, second))});
      forest_.vertices = ends.fetch(ends.extend(forest_.vertices.own));
      engine::run(device_, FollowEdges{forest_});
    }
    with_neighbours(false, [&](Range part, Halo& halo) {
      forest_.vertices = halo.fetch(halo.extend(forest_.vertices.own));
      engine::run(device_, RenewEdges{{forest_, part}});
    });
  }

  /// Blank surveys, for the rows' components and for those across their known edges.
  void borrow_components() {
    components_.emplace(runtime_, shares_,
                        std::initializer_list<ItemNumbers>{
                            rows_in(forest_.vertices.own, own(), offsetof(Vertex, component)),
                            rows_in(forest_.across, own())});
    forest_.surveys = components_->extend(forest_.surveys.own);
    device_.zero(forest_.surveys.own, own() * Index{sizeof(ComponentSurvey)});
  }

  void merge_surveys() {
    components_->give_back(forest_.surveys, Way::greatest);
    components_->fetch(forest_.surveys);
  }

  /// Finds each component's least known edge, and whether a bound puts that in doubt.
  ForestTally survey() {
    const Stopwatch watch;
    components_.reset();
    renew_edges();
    borrow_components();
    device_.zero(forest_.tally, sizeof(ForestTally));
    engine::run(device_, OfferWeights{forest_});
    merge_surveys();
    engine::run(device_, OfferRows{forest_});
    merge_surveys();
    engine::run(device_, RaiseDoubts{forest_});
    merge_surveys();
    engine::run(device_, CountComponents{forest_});
    const ForestTally found = tally();
    job_.report.timings.reduction += watch.seconds();
    return found;
  }

  /// Searches from the doubtful components but the largest, or returns false if none is.
  bool search(const ForestTally& surveyed) {
    forest_.sizes = components_->fetch(components_->extend(forest_.sizes.own));
    engine::run(device_,
                OpenVertices{forest_, engine::kLeastGrouped, static_cast<Row>(surveyed.largest)});
    const ForestTally found = tally();
    if (found.searches == 0) return false;
    components_.reset();
    searcher_.least_edges(forest_.vertices.own, found.floods != 0,
                          (job_.pairs_expected - job_.pairs_done) / 4,
                          room_for(integers_, reals_, 1));
    engine::run(device_, LearnEdges{forest_, integers_, reals_});
    return true;
  }

  engine::Searcher& searcher_;
  engine::Job::State& job_;
  const engine::Runtime& runtime_;
  Device& device_;
  const engine::PointSet& set_;
  engine::Shares shares_;  ///< Of the rows.
  Buffer memory_{};
  Forest forest_{};
  std::optional<Halo> components_{};
  std::int64_t* integers_ = nullptr;  ///< Scratch memory, with a word for each row.
  double* reals_ = nullptr;
};

}  // namespace

SpanningForest span(engine::Searcher& searcher, Index min_samples, std::optional<double> radius) {
  Boruvka forest(searcher, min_samples, radius);
  while (forest.grow()) {
  }
  return forest.result();
}

}  // namespace pairsum::analysis
