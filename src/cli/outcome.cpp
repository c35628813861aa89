#include "cli/outcome.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/files.hpp"
#include "cli/run.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "core/metric.hpp"

namespace pairsum::cli {

void Outcome::line(std::string_view title, std::string_view text) {
  text_ += fmt::format("{:<11} {}\n", title, text);
}

void Outcome::groups(const std::vector<std::string>& names, const Groups& groups) {
  set("groups", names);
  set("sizes", groups.sizes);
}

void Outcome::shape(Index points, Index dim, std::string_view more) {
  set("points", points);
  set("dim", dim);
  line("data", fmt::format("{} of {}{}", counted(points, "point"), counted(dim, "feature"), more));
}

void Outcome::product_shape(Index points, Index dim, Index targets, Index columns) {
  shape(points, dim, fmt::format("; y is {} x {}", targets, columns));
  set("targets", targets);
  set("columns", columns);
}

void Outcome::method(const Report& report) {
  const Context& context = session_.context();
  const std::string_view metric = metric_name(session_.options().metric);
  precision_ = report.precision;
  set("metric", metric);
  const bool by_feature = !report.bandwidths.empty();
  set("bandwidth", by_feature ? Json(report.bandwidths) : Json(report.bandwidth));
  if (by_feature) set("added_tolerance", report.added_tolerance);
  set("kernel", report.kernel);
  set("symmetry", report.symmetry);
  set("distribution", name_of(report.distribution));
  set("accumulator_floor", report.accumulator_floor);
  set("resumed", report.resumed);
  set("pairs_computed", report.pairs_computed);
  set("bytes_sent", session_.reading_bytes() + report.bytes_sent);

  std::string lengths = fmt::format("{}", fmt::join(report.bandwidths, ","));
  if (report.bandwidth) lengths = fmt::format("{}", *report.bandwidth);
  line("metric", fmt::format("{}{}{}", metric, lengths.empty() ? "" : ", bandwidth ", lengths));
  line("method",
       fmt::format("{}, kernel {}, symmetry {}, {}{}", name_of(report.precision), report.kernel,
                   report.symmetry ? "on" : "off", name_of(report.distribution),
                   report.resumed ? ", resumed from the checkpoint" : ""));
  line("ranks", fmt::format("{} on {} ({})", context.ranks(), name_of(context.backend()),
                            session_.runtime().members.front().device.model));
  timings_ = report.timings;
}

void Outcome::timings(const Timings& seconds, double total) {
  std::vector<std::pair<const char*, double>> phases{
      {"reading", session_.reading_seconds() + seconds.reading},
      {"broadcast", seconds.broadcast},
      {"preparing", seconds.preparing},
      {"computing", seconds.computing},
      {"reduction", seconds.reduction},
      {"checkpoints", seconds.checkpoints},
      {"writing", total - computed_seconds_}};
  for (const auto& phase : phases) total -= phase.second;
  phases.emplace_back("other", std::max(total, 0.0));
  phases.emplace(phases.begin(), "starting", session_.starting_seconds());
  Json json;
  std::string text;
  for (const auto& [phase, time] : phases) {
    json[phase] = time;
    if (phase == std::string_view("checkpoints") && session_.options().checkpoint.empty()) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", phase, duration_text(time));
  }
  json["computing_fastest"] = seconds.computing_fastest;
  json["slowest_rank"] = seconds.slowest_rank;
  json["fastest_rank"] = seconds.fastest_rank;
  set("timings", json);
  line("time", text);
  if (session_.context().ranks() > 1) {
    line("balance", fmt::format("slowest rank {} computed for {}, fastest rank {} for {}",
                                seconds.slowest_rank, duration_text(seconds.computing),
                                seconds.fastest_rank, duration_text(seconds.computing_fastest)));
  }
}

void Outcome::verification(const analysis::Verification& verification) {
  set("verify", {{"passed", verification.passed()},
                 {"rows", verification.rows},
                 {"worst_error", verification.worst_error},
                 {"tolerance", verification.tolerance}});
  const std::string text =
      fmt::format("worst error {:.2g} in {}; the tolerance is {}", verification.worst_error,
                  counted(verification.rows, "sampled row"), verification.tolerance);
  line("verify", (verification.passed() ? "passed: " : "FAILED: ") + text);
  if (!verification.passed()) fail("--verify failed: " + text + "; run 'pairsum selftest'");
}

void Outcome::fail(std::string_view message) {
  failed_ = true;
  note(fmt::format("error: {}", message));
}

ExitStatus Outcome::print() {
  const Context& context = session_.context();
  const bool single = precision_.value_or(session_.options().precision) == Precision::f32;
  const double seconds = session_.seconds();
  if (timings_) timings(*timings_, seconds);
  if (!json_.has("ranks")) set("ranks", context.ranks());
  set("backend", name_of(context.backend()));
  set("precision", name_of(single ? Precision::f32 : Precision::f64));
  set("seconds", seconds);
  set("version", version());
  if (has_result_on_stdout(session_.arguments())) {
    print_aside(text_);
  } else if (session_.arguments().has("json")) {
    json_.write(cli::print);
  } else {
    cli::print(text_);
  }
  return failed_ ? kCheckFailed : kDone;
}

io::Result result_like(const io::Matrix& model, const io::Strings& row_names,
                       const std::string& stem) {
  io::Result result{.columns = model.view.columns,
                    .one_dimensional = model.one_dimensional,
                    .row_names = &row_names};
  for (Index c = 0; c < result.columns; ++c) {
    if (result.columns == 1) {
      result.column_names.push_back(stem);
    } else if (c < model.column_names.size()) {
      result.column_names.emplace_back(model.column_names[c]);
    } else {
      result.column_names.push_back(stem + std::to_string(c + 1));
    }
  }
  return result;
}

ExitStatus conclude(const Session& session, const std::function<void(Outcome&)>& fill,
                    const std::function<analysis::Verification()>& verify) {
  ExitStatus status = kDone;
  Outcome outcome(session);
  session.on_root("writing the result", [&] { fill(outcome); });
  std::optional<analysis::Verification> found;
  if (verify && session.arguments().has("verify"))
    engine::enter(session.runtime(), [&] { found = verify(); });
  session.on_root("writing the result", [&] {
    if (found) outcome.verification(*found);
    status = outcome.print();
    if (!outcome.keeps_checkpoint()) remove_checkpoint(session.options().checkpoint);
  });
  return status;
}

}  // namespace pairsum::cli
