#include "pairsum/cluster.hpp"

#include <fmt/format.h>

#include "analysis/verify.hpp"
#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/plot.hpp"
#include "cli/settings.hpp"
#include "cli/spread_rows.hpp"
#include "io/message.hpp"
#include "io/text.hpp"

namespace pairsum::cli {
namespace {

void check_outputs(const Arguments& arguments) {
  if (arguments.has("radius") && (arguments.has("tree") || arguments.has("plot"))) {
    throw InputError("DBSCAN has no tree to write or plot; leave out --radius for HDBSCAN's");
  }
  if (arguments.has("tree") && io::extension_of(arguments.text("tree")) != "npy") {
    io::refuse(arguments.text("tree"), "--tree writes only .npy; end it so");
  }
}

ExitStatus run_cluster(Session& session) {
  const Arguments& arguments = session.arguments();
  ClusterOptions kind{.min_samples = arguments.integer("min-samples", 1),
                      .radius = arguments.number("radius", true)};
  kind.min_cluster_size = arguments.integer("min-cluster-size", 2).value_or(kind.min_cluster_size);
  session.on_root("checking the outputs", [&] { check_outputs(arguments); });
  Files files(session);
  const Clustering result = cluster(session.context(), files.points(), kind, session.options());
  const SpreadRows rows(session, files.points());
  rows.stage<std::int64_t>(arguments.has("output"), files.file("output"), result.labels,
                           {.one_dimensional = true,
                            .column_names = {"cluster"},
                            .row_names = &files.inputs().row_names});
  const Index own_noise = std::ranges::count(std::span(result.labels).first(rows.own().size()), -1);
  const Index noise = engine::in_rank_order(session.runtime(), own_noise).back().end;
  // The tree has a row for each point but the last.
  const Index last = rows.all() - 1;
  const SpreadRows merges(session,
                          Range{std::min(rows.own().begin, last), std::min(rows.own().end, last)});
  const std::span tree(reinterpret_cast<const double*>(result.tree.data()), 4 * result.tree.size());
  merges.stage<double>(arguments.has("tree"), files.file("tree"), tree, {.columns = 4});
  const std::vector<double> top =
      merges.on_root(tree, {merges.all() - (arguments.has("plot") ? 1 : 0), merges.all()}, 4);

  return conclude(
      session,
      [&](Outcome& outcome) {
        if (arguments.has("plot")) files.stage_plot(condensed_tree_svg(result, top[2]));
        files.commit();
        outcome.set("clusters", result.clusters);
        outcome.set("noise", noise);
        outcome.line("clusters",
                     fmt::format("{}, by {}", result.clusters, kind.radius ? "DBSCAN" : "HDBSCAN"));
        outcome.line("noise", fmt::format("{} of {} points", noise, rows.all()));
        outcome.shape(files.outline().rows, files.outline().columns);
        outcome.method(result.report);
      },
      [&] {
        return analysis::verify_clusters(files.points(), kind, result,
                                         session.method(result.report));
      });
}

}  // namespace

Command cluster_command() {
  return {
      .name = "cluster",
      .summary = "Find dense clusters and noise, by exact HDBSCAN or DBSCAN",
      .usage = "pairsum cluster POINTS [--min-cluster-size N | --radius R] [-o FILE]",
      .flags = with_file_flags(
          {{"min-cluster-size", "N", "The fewest points in a cluster (default: 5)"},
           {"min-samples", "M",
            "How many points, itself included, make a point's density (default: N)"},
           {"radius", "R", "Run DBSCAN, whose core points have M points within R"},
           {"output,o", "FILE", "Write each point's cluster, or -1 for noise: .npy, .csv or .tsv"},
           {"tree", "FILE", "Write the hierarchy as a SciPy linkage matrix in .npy"},
           {"plot", "FILE.svg", "Draw the condensed tree"}},
          Metrics::distances),
      .examples =
          "  pairsum cluster cells.h5ad:obsm/X_pca --min-cluster-size 15 -o clusters.csv\n"
          "  pairsum cluster embeddings.npy --metric cosine --tree tree.npy --plot tree.svg\n"
          "  pairsum cluster X.npy --radius 0.1 --min-samples 4 -o labels.npy\n",
      .run = run_cluster};
}

}  // namespace pairsum::cli
