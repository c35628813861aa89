#include "analysis/clusters/spanning_forest.hpp"

#include <fmt/format.h>

#include "engine/runtime/job.hpp"
#include "engine/search/components.hpp"

namespace pairsum::analysis {
namespace {

/// Lists reach this far beyond the core distance, so that they settle most early rounds.
constexpr Index kSpareNeighbours = 8;

/// A search waits while a round can settle one component for this many doubtful ones.
constexpr Index kMostDoubtful = 2;

/// What a point takes of the host's memory, on the way from the forest to the result.
constexpr Index kHostBytes = 128;

class Boruvka {
 public:
  Boruvka(engine::Searcher& searcher, Index min_samples, std::optional<double> radius)
      : searcher_(searcher), job_(searcher.job().state()), device_(*job_.runtime->device) {
    const Index count = searcher.points();
    const Index k = std::min<Index>(min_samples - 1 + kSpareNeighbours, count - 1);
    const Remedy fewer{"lower {}", "min-samples"};
    // How many searches will follow the first is unknown, so they share as much progress again.
    searcher.job().expect_pairs(2 * static_cast<double>(count) * static_cast<double>(count));
    if (const Index room = searcher.host_room(); count * kHostBytes > room) {
      engine::refuse(*job_.runtime,
                     fmt::format("the clusters of {} points do not fit in the {} of memory that a "
                                 "rank has free; run fewer ranks on each host",
                                 count, engine::describe_bytes(room)));
    }
    const Index words =
        2 * k + (sizeof(Vertex) + 3 * sizeof(Edge) + sizeof(ComponentSurvey)) / 8 + 3;
    memory_ = searcher.hold(count * words * 8 + Index{sizeof(ForestTally)},
                            fmt::format("{} neighbours of each of {} points", k, count), fewer);
    std::byte* next = memory_.get();
    const auto take = [&]<class T>(T*& array, Index each) {
      array = reinterpret_cast<T*>(std::exchange(next, next + count * each * sizeof(T)));
    };
    forest_ = {count, k, radius.value_or(INFINITY), radius.has_value()};
    take(forest_.neighbours, k);
    take(forest_.distances, k);
    take(forest_.vertices, 1);
    take(forest_.known, 1);
    take(forest_.bounds, 1);
    take(forest_.taken, 1);
    take(forest_.surveys, 1);
    take(forest_.sizes, 1);
    take(integers_, 1);
    take(reals_, 1);
    take(forest_.tally, 0);
    searcher.nearest(k, {forest_.neighbours, forest_.distances, Memory::device}, fewer);
    engine::run(device_, PlantForest{forest_, min_samples});
  }

  /// Whether any component took an edge.
  bool grow() {
    searcher_.job().poll();
    ForestTally found = survey();
    if (found.doubtful > kMostDoubtful * found.settled && search()) found = survey();
    if (found.settled == 0) return false;
    const Stopwatch watch;
    Row* parents = reinterpret_cast<Row*>(integers_);
    Row* ancestors = parents + forest_.count;
    engine::run(device_, TakeEdges{forest_, parents});
    do {
      device_.zero(forest_.tally, sizeof(ForestTally));
      engine::run(device_, ClimbParents{forest_, parents, ancestors});
      std::swap(parents, ancestors);
    } while (tally().changed != 0);
    engine::run(device_, JoinComponents{forest_, parents});
    job_.report.timings.reduction += watch.seconds();
    return true;
  }

  SpanningForest result() {
    const Stopwatch watch;
    const Index count = forest_.count;
    device_.zero(forest_.surveys, count * Index{sizeof(ComponentSurvey)});
    engine::run(device_, ReadForest{forest_, reals_});
    SpanningForest whole{engine::download<double>(device_, reals_, count)};
    if (forest_.any_edge) {
      engine::run(device_, FindFirstCores{forest_, integers_});
      whole.first_cores = engine::download<std::int64_t>(device_, integers_, count);
    } else {
      whole.edges = engine::download<Edge>(device_, forest_.taken, count);
      std::erase_if(whole.edges, [](const Edge& edge) { return edge.first == Forest::kNoRow; });
    }
    job_.report.timings.reduction += watch.seconds();
    return whole;
  }

 private:
  ForestTally tally() { return engine::download<ForestTally>(device_, forest_.tally, 1)[0]; }

  /// Finds each component's least known edge, and whether a bound puts that in doubt.
  ForestTally survey() {
    const Stopwatch watch;
    device_.zero(forest_.surveys, forest_.count * Index{sizeof(ComponentSurvey)});
    device_.zero(forest_.tally, sizeof(ForestTally));
    engine::run(device_, OfferWeights{forest_});
    engine::run(device_, OfferRows{forest_});
    engine::run(device_, RaiseDoubts{forest_});
    engine::run(device_, CountComponents{forest_});
    const ForestTally found = tally();
    job_.report.timings.reduction += watch.seconds();
    return found;
  }

  /// Collective. Searches from the doubtful components but the largest, or returns false if none
  /// is.
  bool search() {
    engine::run(device_, OpenVertices{forest_, engine::kLeastGrouped});
    const ForestTally found = tally();
    if (found.searches == 0) return false;
    searcher_.least_edges(forest_.vertices, found.floods != 0,
                          (job_.pairs_expected - job_.pairs_done) / 4,
                          {integers_, reals_, Memory::device});
    engine::run(device_, LearnEdges{forest_, integers_, reals_});
    return true;
  }

  engine::Searcher& searcher_;
  engine::Job::State& job_;
  Device& device_;
  Buffer memory_{};
  Forest forest_{};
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
