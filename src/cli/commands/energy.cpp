#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "analysis/comparisons.hpp"
#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "core/metric.hpp"
#include "io/labels.hpp"
#include "io/message.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

using analysis::Comparisons;
using Names = std::vector<std::string>;

void check_form(const Arguments& arguments) {
  const bool two_files = arguments.files().size() == 2;
  if (two_files == arguments.has("labels")) {
    throw InputError(
        "energy takes either two samples (pairsum energy A B) or one file with labels (pairsum "
        "energy POINTS --labels FILE)");
  }
  if (two_files && arguments.has("control")) {
    throw InputError("--control names one of the groups of --labels; two samples need none");
  }
}

// Collective. Only rank 0 has the groups' names.
std::int64_t find_control(const Session& session, const Names& names) {
  const std::string control = session.arguments().text("control");
  std::int64_t code = 0;
  session.on_root("finding the control", [&] {
    for (const std::string& spelling : {control, io::respelled_label(control)}) {
      code = std::find(names.begin(), names.end(), spelling) - names.begin();
      if (code < std::ssize(names)) return;
    }
    Names choices(names.size());
    std::transform(names.begin(), names.end(), choices.begin(), io::shown);
    io::refuse(session.arguments().text("labels"),
               "no group is called {}; give --control one of {}", io::shown(control),
               io::listed(choices));
  });
  session.runtime().ranks->broadcast(&code, sizeof code, 0, "finding the control");
  return code;
}

// One row for each comparison, made and written a part at a time.
void write(Files& files, const Comparisons& result, const Names& names, bool tested) {
  constexpr Index kRowsInPart = 1 << 16;
  Names columns{"statistic", "edist", "p_value", "q_value"};
  columns.resize(tested ? 4 : 2);
  io::Labels seconds{.codes = {}, .names = names, .source = {}};
  for (Index begin = 0; begin < result.size(); begin += kRowsInPart) {
    const Index end = std::min(begin + kRowsInPart, result.size());
    std::vector<double> values;
    io::Strings firsts;
    seconds.codes.clear();
    for (Index place = begin; place < end; ++place) {
      const Comparison pair = result[place];
      firsts.push_back(names[pair.first]);
      seconds.codes.push_back(static_cast<std::int32_t>(pair.second));
      values.insert(values.end(), {pair.statistic, pair.edist});
      if (pair.p_value && pair.q_value) values.insert(values.end(), {*pair.p_value, *pair.q_value});
    }
    files.write({.values = values.data(),
                 .rows = end - begin,
                 .columns = std::ssize(columns),
                 .column_names = columns,
                 .row_names = &firsts,
                 .labels = &seconds,
                 .row_names_title = "first",
                 .labels_title = "second",
                 .rows_before = begin,
                 .rows_after = result.size() - end});
  }
}

// Groups by groups, or with a control only its row. `result` has to outlive the outcome.
void set_matrices(const Comparisons& result, Outcome& outcome) {
  const Index count = std::ssize(result.groups.sizes);
  // `itself` stands where a group meets itself.
  const auto set = [&](const char* key, double itself, double (*value_of)(const Comparison&)) {
    outcome.set_array(key, result.control ? 1 : count, [=, &result](Index row) {
      const Index group = result.control.value_or(row);
      std::vector<double> values(count, itself);
      for (Index other = 0; other < count; ++other) {
        if (other != group) values[other] = value_of(result.of(group, other));
      }
      return Json(values);
    });
  };
  set("matrix", 0, [](const Comparison& pair) { return pair.statistic; });
  set("edists", 0, [](const Comparison& pair) { return pair.edist; });
  if (result.p_values.empty()) return;
  set("p_values", NAN, [](const Comparison& pair) { return pair.p_value.value_or(NAN); });
  set("q_values", NAN, [](const Comparison& pair) { return pair.q_value.value_or(NAN); });
}

// The first, the middle and the last comparison: as many as are verified.
Energy excerpt_of(const Comparisons& result) {
  Energy excerpt{.groups = result.groups, .report = result.report};
  for (const Index place : std::set<Index>{0, result.size() / 2, result.size() - 1}) {
    excerpt.comparisons.push_back(result[place]);
  }
  return excerpt;
}

std::string table_of(const Comparisons& result, const Names& names, const char* title,
                     bool tested) {
  const auto rounded = [](std::optional<double> value) {
    return value ? fmt::format("{:.4g}", *value) : "";
  };
  Table table({"first", "second", title, "edist", tested ? "p" : "", tested ? "q" : ""}, 2);
  for (Index i = 0; i < std::min(result.size(), Table::kMostRows); ++i) {
    const Comparison pair = result[i];
    table.add({names[pair.first], names[pair.second], fmt::format("{:#.6g}", pair.statistic),
               fmt::format("{:#.6g}", pair.edist), rounded(pair.p_value), rounded(pair.q_value)});
  }
  return table.text(result.size());
}

void describe(const Comparisons& result, const EnergyOptions& test, const Files& files,
              Outcome& outcome) {
  const Names& names = files.labels().names;
  const char* title = is_kernel(result.metric) ? "MMD^2" : "energy";
  if (result.size() == 1) {
    const Comparison pair = result[0];
    outcome.set("statistic", pair.statistic);
    outcome.set("edist", pair.edist);
    outcome.set("p_value", pair.p_value);
  }
  if (names.empty()) {
    const Comparison pair = result[0];
    outcome.set("sizes", result.groups.sizes);
    outcome.line(title, fmt::format("{}", pair.statistic));
    outcome.line("edist", fmt::format("{}", pair.edist));
    if (pair.p_value) outcome.line("p-value", fmt::format("{:.4g}", *pair.p_value));
  } else {
    outcome.groups(names, result.groups);
    outcome.set("control", test.control ? Json(names[*test.control]) : Json());
    set_matrices(result, outcome);
    outcome.block(table_of(result, names, title, test.permutations > 0) + '\n');
  }
  outcome.set("unbiased", test.unbiased);
  outcome.set("permutations", test.permutations);
  outcome.set("seed", test.seed);
  outcome.line("estimate", test.unbiased ? "unbiased: means within a sample divide by n(n-1)"
                                         : "biased: means within a sample divide by n^2");
  if (test.permutations > 0) {
    outcome.line("test",
                 fmt::format("{}, seed {}", counted(test.permutations, "permutation"), test.seed));
  }
  const std::vector<Index>& sizes = result.groups.sizes;
  outcome.shape(std::reduce(sizes.begin(), sizes.end()), files.outline().columns,
                names.empty() ? fmt::format(", in samples of {} and {}", sizes[0], sizes[1])
                              : ", in " + counted(sizes.size(), "group"));
  outcome.method(result.report);
}

ExitStatus run_energy(Session& session) {
  const Arguments& arguments = session.arguments();
  check_form(arguments);
  constexpr std::string_view kCorrections[] = {"benjamini-hochberg", "holm-sidak"};
  EnergyOptions test{
      .unbiased = arguments.has("unbiased"),
      .permutations = arguments.integer("permutations", 0).value_or(0),
      .seed = arguments.seed(),
      .correction = static_cast<Correction>(arguments.choice("correction", kCorrections))};
  if (arguments.has("seed") && !arguments.has("permutations") && session.is_root()) {
    note("--seed has no effect without --permutations; there will be no test");
  }
  Files files(session);
  if (arguments.has("control")) test.control = find_control(session, files.labels().names);

  const Context& context = session.context();
  const Options& options = session.options();
  const bool grouped = arguments.has("labels");
  const Labels labels = files.labels().codes;
  const Comparisons result =
      grouped ? analysis::compare(context, files.points(), labels, test, options)
              : analysis::compare(context, files.points(), files.other_points(), test, options);

  return conclude(
      session,
      [&](Outcome& outcome) {
        if (arguments.has("output")) {
          write(files, result, grouped ? files.labels().names : arguments.files(),
                test.permutations > 0);
        }
        describe(result, test, files, outcome);
      },
      [&] {
        const Energy excerpt = excerpt_of(result);
        return grouped ? analysis::verify_energy(context, files.points(), labels, excerpt, options)
                       : analysis::verify_energy(context, files.points(), files.other_points(),
                                                 excerpt, options);
      });
}

}  // namespace

Command energy_command() {
  return {.name = "energy",
          .summary = "Compare samples by energy distance, or by squared MMD under a kernel",
          .usage =
              "pairsum energy A B [--permutations COUNT]\n"
              "       pairsum energy POINTS --labels FILE [--control NAME] [--permutations COUNT]",
          .most_files = 2,
          .flags = with_file_flags(
              {kLabelsFlag,
               kDropFlag,
               {"control", "NAME", "Compare each group with this one, instead of with every other"},
               {"unbiased", "", "Means within a sample divide by n(n-1) instead of n^2"},
               {"permutations", "COUNT",
                "Test with this many permutations, such as 999 (default: none)"},
               {"seed", "S", "For the permutations (default: 0)"},
               {"correction", "benjamini-hochberg|holm-sidak",
                "What the q-values are (default: benjamini-hochberg)"},
               {"output,o", "FILE", "Write one row for each comparison as .npy, .csv or .tsv"}}),
          .examples =
              "  pairsum energy before.npy after.npy --permutations 999\n"
              "  pairsum energy real.npy generated.npy --metric gaussian --unbiased\n"
              "  pairsum energy cells.h5ad:obsm/X_pca --labels cells.h5ad:obs/perturbation \\\n"
              "      --control untreated --permutations 9999 -o tests.csv\n",
          .run = run_energy};
}

}  // namespace pairsum::cli
