#include "pairsum/cluster.hpp"

#include <fmt/format.h>

#include "analysis/clusters/hierarchy.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"

namespace pairsum {
namespace {

void check_clustering(const ClusterOptions& kind, const MatrixView& points, Metric metric) {
  const auto refuse_if = [](bool bad, const char* option, auto value, const std::string& remedy) {
    const std::string spelled = option_text(option);
    const std::string bare = spelled.substr(0, spelled.find('='));
    if (bad) throw InputError(fmt::format("{} is {}; {}", bare, value, remedy));
  };
  const Index samples = kind.min_samples.value_or(kind.min_cluster_size);
  const std::string name = engine::name_of(points, "the input");
  if (points.rows < 2) throw InputError(name + " has only one point; clusters need more");
  refuse_if(metric == kDotProduct, "metric", "dot", "clusters need a distance, such as cosine");
  refuse_if(kind.min_cluster_size < 2, "min-cluster-size", kind.min_cluster_size,
            "a cluster has at least 2 points, so give 2 or more");
  refuse_if(samples < 1, "min-samples", samples, "it counts the point itself, so give 1 or more");
  refuse_if(
      samples > points.rows, "min-samples", samples,
      fmt::format("it must be at most the {} points of {}, so give less{}", points.rows, name,
                  kind.min_samples ? "" : " than the default, which is the least cluster's size"));
  refuse_if(!(kind.selection_epsilon >= 0), "selection-epsilon", kind.selection_epsilon,
            "give 0 or a positive distance");
  refuse_if(kind.max_cluster_size < 1, "max-cluster-size", kind.max_cluster_size, "give 1 or more");
  if (!kind.radius) return;
  refuse_if(!(*kind.radius >= 0), "radius", *kind.radius, "give 0 or a positive distance");
  const ClusterOptions plain;
  refuse_if(kind.min_cluster_size != plain.min_cluster_size || kind.leaves ||
                kind.allow_single_cluster || kind.selection_epsilon > 0 ||
                kind.max_cluster_size != plain.max_cluster_size,
            "radius", *kind.radius,
            "that asks for DBSCAN, which has no tree to select clusters from, so give only " +
                option_text("min-samples") + " beside it");
}

/// Clusters are numbered by their first core points.
void label_by_cores(const std::vector<std::int64_t>& firsts, Clustering& result) {
  result.labels.assign(firsts.size(), -1);
  for (Index row = 0; row < std::ssize(firsts); ++row) {
    if (firsts[row] == row) result.labels[row] = result.clusters++;
  }
  for (Index row = 0; row < std::ssize(firsts); ++row) {
    if (firsts[row] >= 0) result.labels[row] = result.labels[firsts[row]];
    result.probabilities.push_back(firsts[row] < 0 ? 0 : 1);
  }
}

}  // namespace

Clustering cluster(const Context& context, const MatrixView& points, const ClusterOptions& kind,
                   const Options& options) {
  if (engine::Team::of(context) != nullptr) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      return cluster(own.context, own.input(points), kind, own.options(options));
    });
  }
  MatrixView unshared = points;
  unshared.store.reset();
  const Index samples = kind.min_samples.value_or(kind.min_cluster_size);
  // The rest of the settings only choose from the tree, so a checkpoint serves them all.
  const std::string identity = fmt::format("forest {} {}", samples, kind.radius.value_or(-1));
  return engine::with_runtime(context, [&](const engine::Runtime& runtime) {
    engine::refuse_local(runtime, points, "points");
    engine::Searcher searcher(
        context, nullptr, unshared, options, identity,
        [&](Index /*choices*/) { check_clustering(kind, points, options.metric); });
    analysis::SpanningForest forest = analysis::span(searcher, samples, kind.radius);
    Clustering result{.report = searcher.job().finish()};
    const Stopwatch watch;
    if (kind.radius) {
      label_by_cores(forest.first_cores, result);
    } else {
      analysis::label_by_hierarchy(std::move(forest.edges), kind, runtime.host_threads(), result);
    }
    result.core_distances = std::move(forest.core_distances);
    result.report.timings.reduction += watch.seconds();
    return result;
  });
}

}  // namespace pairsum
