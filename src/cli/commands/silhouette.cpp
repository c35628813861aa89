#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/plot.hpp"
#include "cli/settings.hpp"
#include "cli/spread_rows.hpp"
#include "cli/text.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

using Names = std::vector<std::string>;

using Labeling = Files::Labeling;

// Dropped rows may leave some names unused.
Names names_of(const Labeling& labeling, const Groups& groups) {
  Names names;
  for (const std::int64_t label : groups.labels) names.push_back(labeling.names[label]);
  return names;
}

struct Request {
  Request(const Arguments& arguments, const Files& files)
      : plots(arguments.has("plot")),
        sources(arguments.later("labels")),
        labelings(files.labelings().data(), sources.size() + 1),
        within(arguments.has("within") ? &files.labelings().back() : nullptr) {
    sources.insert(sources.begin(), arguments.text("labels"));
  }

  // Without the file and the folder, where those are all the same.
  [[nodiscard]] Names short_names() const {
    std::size_t shared = sources[0].size();
    for (const std::string& source : sources) {
      const auto differs = std::ranges::mismatch(source, sources[0]).in1;
      shared = std::min<std::size_t>(shared, differs - source.begin());
    }
    const std::size_t start = sources[0].substr(0, shared).find_last_of(":/") + 1;
    Names names;
    for (const std::string& source : sources) names.push_back(source.substr(start));
    return names;
  }

  bool plots;
  Names sources;
  std::span<const Labeling> labelings;
  const Labeling* within;
};

std::string table_of(const char* title, const Names& names, const Groups& groups,
                     const std::vector<double>& scores) {
  Table table({title, "points", "silhouette"}, 1);
  for (Index group = 0; group < std::min(std::ssize(names), Table::kMostRows); ++group) {
    table.add({names[group], std::to_string(groups.sizes[group]),
               std::isnan(scores[group]) ? "left out" : fmt::format("{:.6f}", scores[group])});
  }
  return table.text(std::ssize(names)) + '\n';
}

Json json_of(const Silhouette& result, const Labeling& labeling, const Request& request) {
  Json json{{"score", result.score},
            {"groups", names_of(labeling, result.groups)},
            {"sizes", result.groups.sizes},
            {"scores", result.group_scores}};
  if (request.within == nullptr) return json;
  json["parts"] = names_of(*request.within, result.parts);
  json["part_sizes"] = result.parts.sizes;
  json["part_scores"] = result.part_scores;
  json["mixing"] = result.mixing;
  return json;
}

// `codes` are those of all rows, for a plot.
void show_one(const Silhouette& result, const std::vector<std::int64_t>& codes,
              const Request& request, Files& files, Outcome& outcome) {
  const Labeling& labeling = request.labelings[0];
  const Names names = names_of(labeling, result.groups);
  if (request.plots) {
    std::vector<Index> places;
    places.reserve(codes.size());
    for (const std::int64_t code : codes)
      places.push_back(std::ranges::lower_bound(result.groups.labels, code) -
                       result.groups.labels.begin());
    files.stage_plot(silhouette_svg(result, places, names));
  }
  const Json keys = json_of(result, labeling, request);
  for (const auto& item : keys.items()) outcome.set(item.key(), item.value());
  outcome.block(table_of("cluster", names, result.groups, result.group_scores));
  if (request.within != nullptr) {
    outcome.block(table_of("within", names_of(*request.within, result.parts), result.parts,
                           result.part_scores));
  }
  outcome.line("silhouette", fmt::format("{}", result.score));
  if (result.mixing) outcome.line("mixing", fmt::format("{}", *result.mixing));
  outcome.shape(files.outline().rows, files.outline().columns,
                ", in " + counted(std::ssize(names), "cluster"));
}

void show_several(const std::vector<Silhouette>& results, const Request& request, Files& files,
                  Outcome& outcome) {
  const Names names = request.short_names();
  if (request.plots) files.stage_plot(labelings_svg(results, names));
  Json list = Json::array();
  Table table({"labeling", "clusters", "silhouette", request.within != nullptr ? "mixing" : ""}, 1);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Silhouette& result = results[i];
    list.push_back({{"labels", request.sources[i]}});
    list.back().update(json_of(result, request.labelings[i], request));
    table.add({names[i], std::to_string(result.group_scores.size()),
               fmt::format("{:.6f}", result.score),
               result.mixing ? fmt::format("{:.6f}", *result.mixing) : ""});
  }
  outcome.set("labelings", list);
  outcome.block(table.text(std::ssize(results)) + '\n');
  const auto best = std::ranges::max_element(results, {}, &Silhouette::score);
  outcome.line("highest", printable(names[best - results.begin()], 80));
  outcome.shape(files.outline().rows, files.outline().columns);
}

// Collective. Afterwards rank 0 has all samples if it plots them, and then it returns all rows'
// labels.
std::vector<std::int64_t> stage_samples(Session& session, const Request& request, Files& files,
                                        std::vector<Silhouette>& results) {
  const SpreadRows rows(session, files.points());
  const io::Inputs& inputs = files.inputs();
  const bool one = results.size() == 1;
  std::vector<double> samples;
  samples.reserve(rows.own().size() * results.size());
  for (Index row = 0; row < rows.own().size(); ++row) {
    for (const Silhouette& result : results) samples.push_back(result.samples[row]);
  }
  rows.stage<double>(session.arguments().has("output"), files.file("output"), samples,
                     {.columns = std::ssize(results),
                      .one_dimensional = one,
                      .column_names = one ? Names{"silhouette"} : request.short_names(),
                      .row_names = &inputs.row_names,
                      .kept_rows = inputs.kept_rows,
                      .file_rows = inputs.file_rows},
                     one ? &files.labels() : nullptr);
  if (!request.plots) return {};
  for (Silhouette& result : results) {
    std::vector<double> all = rows.on_root(result.samples, {0, rows.all()}, 1);
    if (session.is_root()) result.samples = std::move(all);
  }
  return rows.on_root(files.labels().codes, {0, rows.all()}, 1);
}

ExitStatus run_silhouette(Session& session) {
  const Arguments& arguments = session.arguments();
  if (!arguments.has("labels")) {
    throw InputError("silhouette needs --labels FILE, as in --labels table.csv:species");
  }
  constexpr std::string_view kBetween[] = {"nearest", "others"};
  SilhouetteOptions kind{.between = static_cast<Between>(arguments.choice("between", kBetween))};
  Files files(session);
  const Request request(arguments, files);
  if (request.within != nullptr) kind.within = request.within->codes;
  std::vector<Labels> labelings;
  labelings.reserve(request.labelings.size());
  for (const Labeling& labeling : request.labelings) labelings.emplace_back(labeling.codes);
  std::vector<Silhouette> results =
      silhouettes(session.context(), files.points(), labelings, kind, session.options());
  const std::vector<std::int64_t> codes = stage_samples(session, request, files, results);

  return conclude(
      session,
      [&](Outcome& outcome) {
        if (results.size() == 1) {
          show_one(results[0], codes, request, files, outcome);
        } else {
          show_several(results, request, files, outcome);
        }
        files.commit();
        outcome.method(results[0].report);
      },
      [&] {
        analysis::Verification worst;
        for (std::size_t i = 0; i < results.size(); ++i) {
          const analysis::Verification found = analysis::verify_silhouette(
              files.points(), labelings[i], results[i], session.method(results[i].report), kind);
          if (i == 0 || !found.passed() || found.worst_error > worst.worst_error) worst = found;
        }
        return worst;
      });
}

}  // namespace

Command silhouette_command() {
  return {
      .name = "silhouette",
      .summary = "Compute the exact silhouette: overall, per cluster and per point",
      .usage = "pairsum silhouette POINTS --labels FILE [-o FILE] [--plot FILE.svg]",
      .flags = with_file_flags(
          {{"labels", "FILE",
            "Each point's cluster, as in table.csv:species. Repeat it to compare labelings", true},
           {"within", "FILE", "Score the points of each of these groups on their own"},
           {"between", "nearest|others",
            "Compare with the nearest other cluster, or with all other clusters' points (default: "
            "nearest)"},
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
