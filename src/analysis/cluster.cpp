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

/// Collective. Clusters are numbered by their first core points. The `firsts` are those of `rows`.
void label_by_cores(const engine::Runtime& runtime, std::vector<std::int64_t> firsts, Range rows,
                    Clustering& result) {
  std::vector<std::int64_t> cores;
  for (Index row = rows.begin; row < rows.end; ++row) {
    if (firsts[row - rows.begin] == row) cores.push_back(row);
  }
  cores = engine::concatenated(runtime, cores);
  result.clusters = std::ssize(cores);
  for (std::int64_t& first : firsts) {
    if (first >= 0) first = std::ranges::lower_bound(cores, first) - cores.begin();
  }
  result.labels = std::move(firsts);
}

/// Collective. The `wanted` of so many items, which rank 0 makes a piece at a time.
template <class Make, class T = std::invoke_result_t<Make, Index>>
std::vector<T> made_on_root(const engine::Runtime& runtime, Index count, Range wanted,
                            const Make& make) {
  using engine::operator+;
  const Index at_once = runtime.ranks->size() == 1 ? count : 1 << 15;
  std::vector<T> items;
  for (Index first = 0; first < count; first += at_once) {
    const Index size = std::min(at_once, count - first);
    std::vector<T> piece(engine::on_first_rank(runtime, size).size());
#pragma omp parallel for num_threads(runtime.host_threads())
    for (Index i = 0; i < std::ssize(piece); ++i) piece[i] = make(first + i);
    if (size == count)
      return engine::dealt(runtime, std::move(piece), engine::overlap(wanted, {0, size}));
    piece = engine::dealt(runtime, std::move(piece), engine::overlap(wanted + -first, {0, size}));
    items.reserve(wanted.size());
    items.insert(items.end(), piece.begin(), piece.end());
  }
  return items;
}

/// Collective. Rank 0 makes the hierarchy, and keeps the branches to itself if the points are
/// `local`.
void label_by_tree(const engine::Runtime& runtime, std::vector<Edge> edges, Index count,
                   const ClusterOptions& kind, bool local, Range wanted, Clustering& result) {
  constexpr std::string_view kSelecting = "selecting the clusters";
  comm::Ranks& ranks = *runtime.ranks;
  edges = engine::dealt(runtime, std::move(edges), engine::on_first_rank(runtime, count - 1));
  std::optional<analysis::Hierarchy> tree;
  ranks.agree(kSelecting, [&] {
    if (ranks.rank() == 0) tree.emplace(std::move(edges), kind, runtime.host_threads(), result);
  });
  ranks.broadcast(&result.clusters, sizeof result.clusters, 0, kSelecting);
  if (!local) comm::broadcast(ranks, result.branches, kSelecting);
  result.labels = made_on_root(runtime, count, wanted, [&](Index row) { return tree->label(row); });
  result.probabilities =
      made_on_root(runtime, count, wanted, [&](Index row) { return tree->probability(row); });
  result.tree =
      made_on_root(runtime, count - 1, wanted, [&](Index row) { return tree->linkage_row(row); });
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
    const MatrixView whole = engine::outline_of(runtime, points, "points");
    engine::require_same(runtime, with_strides(points), "points");
    std::optional<engine::Searcher> searcher(
        std::in_place, context, nullptr, unshared, options, identity,
        [&](Index /*choices*/) { check_clustering(kind, whole, options.metric); });
    analysis::SpanningForest forest = analysis::span(*searcher, samples, kind.radius);
    Clustering result{.report = searcher->job().finish()};
    const Stopwatch watch;
    const Index count = searcher->targets().count;
    const Range own = searcher->own_rows();
    const Range wanted = searcher->targets().given.value_or(Range{0, count});
    searcher.reset();
    if (kind.radius) {
      label_by_cores(runtime, std::move(forest.first_cores), own, result);
      result.labels = engine::dealt(runtime, std::move(result.labels), wanted);
      for (const std::int64_t label : result.labels)
        result.probabilities.push_back(label < 0 ? 0 : 1);
    } else {
      label_by_tree(runtime, std::move(forest.edges), count, kind, whole.local, wanted, result);
    }
    result.core_distances = engine::dealt(runtime, std::move(forest.core_distances), wanted);
    result.report.timings.reduction += watch.seconds();
    return result;
  });
}

}  // namespace pairsum
