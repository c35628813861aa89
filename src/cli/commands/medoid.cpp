#include <fmt/format.h>

#include <algorithm>

#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "pairsum/analysis.hpp"

namespace pairsum::cli {
namespace {

// The medoids as the file has them: rows count dropped ones too.
struct Found {
  std::vector<Index> rows{};
  std::vector<std::string> names{};  // empty if the rows have none
};

Found locate(const Medoids& result, const io::Inputs& inputs) {
  Found found;
  for (const Index point : result.indices) {
    found.rows.push_back(inputs.file_row(point));
    if (!inputs.row_names.empty()) found.names.emplace_back(inputs.row_names[found.rows.back()]);
  }
  return found;
}

void write_medoids(Files& files, const Medoids& result, const Found& found) {
  std::vector<double> values;
  io::Labels groups{.codes = {}, .names = files.labels().names, .source = {}};
  for (std::int32_t group = 0; group < std::ssize(found.rows); ++group) {
    values.push_back(static_cast<double>(found.rows[group]));
    values.push_back(result.sums[group]);
    groups.codes.push_back(group);
  }
  io::Strings row_names;
  for (const std::string& name : found.names) row_names.push_back(name);
  files.write({.values = values.data(),
               .rows = std::ssize(found.rows),
               .columns = 2,
               .column_names = {"index", "sum"},
               .row_names = &row_names,
               .labels = groups.names.empty() ? nullptr : &groups});
}

void describe_one(const Medoids& result, const Found& found, Outcome& outcome) {
  outcome.set("index", found.rows.front());
  outcome.set("sum", result.sums.front());
  outcome.line("medoid", fmt::format("{} (rows count from 0)", found.rows.front()));
  if (!found.names.empty()) {
    outcome.set("name", found.names.front());
    outcome.line("name", printable(found.names.front()));
  }
  outcome.line("sum", fmt::format("{}", result.sums.front()));
}

void describe_groups(const Medoids& result, const Found& found,
                     const std::vector<std::string>& labels, Outcome& outcome) {
  outcome.groups(labels, result.groups);
  outcome.set("indices", found.rows);
  outcome.set("sums", result.sums);
  const bool named = !found.names.empty();
  if (named) outcome.set("names", found.names);

  Table table({"group", "points", "row (from 0)", "sum", named ? "name" : ""}, 1);
  for (Index group = 0; group < std::min(std::ssize(labels), Table::kMostRows); ++group) {
    table.add({labels[group], std::to_string(result.groups.sizes[group]),
               std::to_string(found.rows[group]), fmt::format("{:.8g}", result.sums[group]),
               named ? found.names[group] : ""});
  }
  outcome.block(table.text(std::ssize(labels)) + '\n');
}

ExitStatus run_medoid(Session& session) {
  Files files(session);
  const std::vector<std::int64_t>& labels = files.labels().codes;
  const Medoids result = medoid(session.context(), files.points(), labels, session.options());

  return conclude(
      session,
      [&](Outcome& outcome) {
        const Found found = locate(result, files.inputs());
        write_medoids(files, result, found);
        if (files.labels().names.empty()) {
          describe_one(result, found, outcome);
        } else {
          describe_groups(result, found, files.labels().names, outcome);
        }
        outcome.shape(files.outline().rows, files.outline().columns);
        outcome.method(result.report);
      },
      [&] {
        return analysis::verify_medoids(files.points(), labels, result,
                                        session.method(result.report));
      });
}

}  // namespace

Command medoid_command() {
  return {.name = "medoid",
          .summary = "Find the most central point, overall or in each group",
          .usage = "pairsum medoid POINTS [--labels FILE] [-o FILE]",
          .flags = with_file_flags(
              {kLabelsFlag,
               kDropFlag,
               {"output,o", "FILE", "Write each medoid's row and sum as .npy, .csv or .tsv"}}),
          .examples =
              "  pairsum medoid X.npy\n"
              "  pairsum medoid iris.csv --labels iris.csv:species --metric manhattan\n",
          .run = run_medoid};
}

}  // namespace pairsum::cli
