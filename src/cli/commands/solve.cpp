#include "pairsum/solve.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/spread_rows.hpp"
#include "cli/text.hpp"
#include "core/metric.hpp"

namespace pairsum::cli {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> kPreconditioners{"auto", "none", "low-rank", "sparse"};

SolveOptions system_of(const Arguments& arguments) {
  if (!arguments.has("values"))
    throw InputError("solve needs --values; see 'pairsum solve --help'");
  if (arguments.has("targets") != (arguments.has("predictions") || arguments.has("variances"))) {
    throw InputError(
        "--targets goes together with --predictions or --variances; give both, or neither");
  }
  SolveOptions system;
  system.fit = !arguments.has("ridge");
  system.likelihood = system.fit || arguments.has("likelihood");
  system.mean = arguments.numbers("mean", true);
  system.signal_variance = arguments.numbers("signal-variance");
  system.variance_tolerance =
      arguments.number("variance-tolerance").value_or(system.variance_tolerance);
  system.ridge = arguments.number("ridge", true).value_or(0);
  system.tolerance = arguments.number("tolerance").value_or(system.tolerance);
  system.max_iterations = arguments.integer("max-iterations", 1).value_or(system.max_iterations);
  system.preconditioner =
      static_cast<Preconditioner>(arguments.choice("preconditioner", kPreconditioners));
  system.rank = arguments.integer("rank", 1).value_or(0);
  system.neighbours = arguments.integer("neighbours", 1).value_or(0);
  return system;
}

void describe_process(Outcome& outcome, const Solution& solution, const SolveOptions& system) {
  const auto by_column = [](const std::vector<double>& numbers) {
    return numbers.size() == 1 ? Json(numbers[0]) : Json(numbers);
  };
  outcome.set("fitted", system.fit);
  outcome.set("mean", by_column(solution.mean));
  outcome.set("signal_variance", by_column(solution.signal_variance));
  if (system.fit) {
    std::vector<double> lengths = solution.report.bandwidths;
    if (solution.report.bandwidth) lengths = {*solution.report.bandwidth};
    outcome.line(
        "fitted",
        fmt::format("{}--metric {} --bandwidth {} --ridge {} --mean {} --signal-variance {}",
                    solution.coordinates == Coordinates::latlon ? "--coordinates latlon " : "",
                    metric_name(solution.metric), fmt::join(lengths, ","), solution.ridge,
                    fmt::join(solution.mean, ","), fmt::join(solution.signal_variance, ",")));
  }
  if (const auto& value = solution.log_likelihood) {
    const double error = solution.log_likelihood_error;
    outcome.set("log_likelihood", value);
    outcome.set("log_likelihood_error", error);
    outcome.line(
        "likelihood",
        fmt::format("its logarithm is {:.10g}{}", *value,
                    error > 0 ? fmt::format(", with a standard error of {:.2g}", error) : ""));
  }
  if (!system.variance_targets) return;
  outcome.set("variance_excess", solution.variance_excess);
  outcome.set("variance_tolerance", system.variance_tolerance);
  outcome.line("variances",
               fmt::format("too high by at most {:.2g}% in a sample; the tolerance is {:g}%",
                           100 * solution.variance_excess, 100 * system.variance_tolerance));
}

void describe(Outcome& outcome, const Solution& solution, const SolveOptions& system) {
  const std::string_view kind = kPreconditioners.at(static_cast<int>(solution.preconditioner));
  outcome.set("converged", solution.converged);
  outcome.set("iterations", solution.iterations);
  outcome.set("float32_iterations", solution.float32_iterations);
  outcome.set("residual", solution.residual);
  outcome.set("residuals", solution.residuals);
  outcome.set("ridge", solution.ridge);
  outcome.set("tolerance", system.tolerance);
  outcome.set("preconditioner", kind);
  outcome.set("rank", solution.rank);
  outcome.set("neighbours", solution.neighbours);

  outcome.line("residual", fmt::format("{:.2g}, {} the tolerance of {}", solution.residual,
                                       solution.residual <= system.tolerance ? "within" : "ABOVE",
                                       system.tolerance));
  std::string text = fmt::format("{}", solution.iterations);
  if (solution.float32_iterations > 0) {
    text += fmt::format(", {} of them in f32", solution.float32_iterations);
  }
  text += fmt::format("; preconditioner {}", kind);
  if (solution.rank > 0) text += fmt::format(", rank {}", solution.rank);
  if (solution.neighbours > 0) text += ", " + counted(solution.neighbours, "neighbour");
  outcome.line("iterations", text);
  if (solution.converged) return;
  outcome.fail("the solve did not converge: " + solution.advice);
  if (solution.iterations >= system.max_iterations) outcome.keep_checkpoint();
}

/// Collective. Checks the product that the residual comes from.
analysis::Verification verify(Session& session, const MatrixView& points, Solution solution,
                              const Options& options) {
  solution.mean.clear();
  const Index columns = std::ssize(solution.residuals);
  std::vector<double> fitted(points.rows * columns);
  const Report report = predict(session.context(), points, points, solution,
                                {fitted.data(), Memory::host, std::ssize(fitted), true}, options);
  return analysis::verify_product(points, points,
                                  matrix_view(solution.alpha.data(), points.rows, columns), fitted,
                                  session.method(report));
}

ExitStatus run_solve(Session& session) {
  const Arguments& arguments = session.arguments();
  SolveOptions system = system_of(arguments);
  const bool predicts = arguments.has("predictions");
  Files files(session);
  const io::Inputs& inputs = files.inputs();
  const SpreadRows rows(session, files.points());
  const SpreadRows targets(session, files.other_points());
  const Index columns =
      engine::greatest_of(session.runtime(), files.alpha().columns, "reading the input");
  if (arguments.has("variances")) system.variance_targets = files.other_points();
  std::vector<double> predictions;
  session.runtime().ranks->agree("making room for the predictions", [&] {
    for (const char* flag : {"predictions", "variances"}) {
      if (streams_to_standard_output(arguments.text(flag))) {
        throw InputError(
            fmt::format("stdout carries the summary; give --{} the name of a file", flag));
      }
    }
    if (!predicts) return;
    // The product would refuse them too, but only after the solve.
    if (session.is_root() && targets.all() == 0)
      engine::check_view(files.other_points(), "targets");
    if (targets.own().size() == 0) return;
    engine::check_elements(session.runtime(), files.other_points(), "targets", false,
                           targets.own().begin);
    predictions.resize(targets.own().size() * columns);
  });

  const Solution solution =
      solve(session.context(), files.points(), files.alpha(), system, session.options());

  // The checkpoint holds the solve, and a stop would promise one for these products too.
  Options options = session.options();
  if (!std::exchange(options.checkpoint, "").empty()) options.should_stop = nullptr;
  if (predicts) {
    predict(session.context(), files.other_points(), files.points(), solution,
            {.data = predictions.data()}, options);
  }

  const auto stage = [&](const SpreadRows& own, const char* flag, const std::vector<double>& values,
                         const io::Strings& names, const char* stem) {
    own.stage<double>(arguments.has(flag), files.file(flag), values,
                      inputs.alpha ? result_like(*inputs.alpha, names, stem) : io::Result{});
  };
  stage(targets, "predictions", predictions, inputs.target_names(), "prediction");
  stage(targets, "variances", solution.variances, inputs.target_names(), "variance");
  stage(rows, "output", solution.alpha, inputs.row_names, "alpha");

  return conclude(
      session,
      [&](Outcome& outcome) {
        files.commit();
        describe_process(outcome, solution, system);
        describe(outcome, solution, system);
        outcome.shape(files.outline().rows, files.outline().columns,
                      fmt::format("; {} of values, ridge {}",
                                  counted(files.alpha().columns, "column"), solution.ridge));
        outcome.set("columns", files.alpha().columns);
        outcome.method(solution.report);
      },
      [&] { return verify(session, files.points(), solution, options); });
}

}  // namespace

Command solve_command() {
  return {
      .name = "solve",
      .summary = "Fit a Gaussian process or solve (K + ridge * I) * alpha = values, and predict",
      .usage = "pairsum solve POINTS --values FILE [--ridge L] [--targets FILE --predictions FILE]",
      .flags = with_file_flags(
          {{"values", "FILE", "N values, or N rows of k"},
           {"ridge", "L",
            "Added to K's diagonal of ones; 0 interpolates (default: fitted, and with it the "
            "bandwidth and the next two)"},
           {"mean", "M", "Of the values, or M1,M2,... for each column (default with --ridge: 0)"},
           {"signal-variance", "S",
            "Likewise; that of the noise is L * S (default with --ridge: 1)"},
           {"likelihood", "", "Report the log marginal likelihood, as a fit does"},
           {"tolerance", "T", "The true relative residual of each column (default: 1e-6)"},
           {"max-iterations", "N", "Then write the best alpha, and exit with 3 (default: 1000)"},
           {"output,o", "FILE", "Write alpha as .npy, .csv or .tsv, shaped like the values"},
           {"targets", "FILE", "The points to predict at"},
           {"predictions", "FILE", "Write mean + K(targets, POINTS) * alpha here"},
           {"variances", "FILE", "Write the function's variance at each target, without the noise"},
           {"variance-tolerance", "T", "How much too high they may be, relatively (default: 0.01)"},
           {"preconditioner", "auto|none|low-rank|sparse", "auto tries both kinds on a sample"},
           {"rank", "R", "Take the low-rank preconditioner, of this rank (default: up to 2048)"},
           {"neighbours", "M", "Take the sparse one, with this many for each point (default: 48)"}},
          Metrics::kernels),
      .examples =
          "  pairsum solve X.npy --values y.npy --targets T.npy --predictions p.npy --variances "
          "v.npy\n"
          "  pairsum solve X.npy --values y.npy --ridge 0.01 -o alpha.npy\n"
          "  pairsum solve wells.csv --values wells.csv:depth --ridge 1e-4 --metric matern32 \\\n"
          "      --bandwidth 800,500 --targets grid.csv --predictions map.csv\n",
      .run = run_solve};
}

}  // namespace pairsum::cli
