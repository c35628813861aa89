#include <fmt/format.h>

#include <algorithm>

#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/plot.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "io/text.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

std::string table_of(const Silhouette& result, const std::vector<std::string>& names) {
  Table table({"cluster", "points", "silhouette"}, 1);
  for (Index group = 0; group < std::min(std::ssize(names), Table::kMostRows); ++group) {
    table.add({names[group], std::to_string(result.groups.sizes[group]),
               fmt::format("{:.6f}", result.group_scores[group])});
  }
  return table.text(std::ssize(names));
}

ExitStatus run_silhouette(Session& session) {
  const Arguments& arguments = session.arguments();
  if (!arguments.has("labels")) {
    throw InputError("silhouette needs --labels FILE, as in --labels table.csv:species");
  }
  if (arguments.has("plot") && io::extension_of(arguments.text("plot")) != "svg") {
    arguments.refuse("plot", "a name that ends in .svg");
  }
  Files files(session);
  const Silhouette result =
      silhouette(session.context(), files.points(), files.labels(), session.options());

  return conclude(session, [&](Outcome& outcome) {
    files.write_by_point({.values = result.samples.data(),
                          .rows = std::ssize(result.samples),
                          .one_dimensional = true,
                          .column_names = {"silhouette"}});
    if (AtomicFile* plot = files.plot()) {
      plot->write(silhouette_svg(result, files.labels(), files.label_names()));
      plot->commit();
    }
    outcome.set("score", result.score);
    outcome.groups(files.label_names(), result.groups);
    outcome.set("scores", result.group_scores);
    outcome.block(table_of(result, files.label_names()) + '\n');
    outcome.line("silhouette", fmt::format("{}", result.score));
    outcome.shape(files.points().rows, files.points().columns,
                  ", in " + counted(std::ssize(result.group_scores), "cluster"));
    outcome.method(result.report);
    if (!arguments.has("verify")) return;
    outcome.verification(analysis::verify_silhouette(files.points(), files.labels(), result,
                                                     session.method(result.report)));
  });
}

}  // namespace

Command silhouette_command() {
  return {
      .name = "silhouette",
      .summary = "Compute the exact silhouette: overall, per cluster and per point",
      .usage = "pairsum silhouette POINTS --labels FILE [-o FILE] [--plot FILE.svg]",
      .fewest_files = 1,
      .most_files = 1,
      .flags = with_file_flags(
          {kLabelsFlag,
           kDropFlag,
           {"output,o", "FILE", "Write each point's silhouette as .npy, .csv or .tsv"},
           {"plot", "FILE.svg", "Draw the silhouette plot"}},
          Metrics::distances),
      .examples =
          "  pairsum silhouette iris.csv --labels iris.csv:species --plot iris.svg\n"
          "  pairsum silhouette cells.h5ad:obsm/X_pca --labels cells.h5ad:obs/leiden -o s.csv\n",
      .run = run_silhouette};
}

}  // namespace pairsum::cli
