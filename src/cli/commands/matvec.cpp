#include <fmt/format.h>

#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/text.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::cli {
namespace {

void write(Files& files, const std::vector<double>& y, Index rows) {
  const io::Inputs& inputs = files.inputs();
  io::Result result{.values = y.data(),
                    .rows = rows,
                    .columns = std::ssize(y) / rows,
                    .one_dimensional = !inputs.alpha || inputs.alpha->one_dimensional};
  if (inputs.alpha && result.columns > 1) {
    const io::Strings& names = inputs.alpha->column_names;
    for (Index i = 0; i < names.size(); ++i) result.column_names.emplace_back(names[i]);
  }
  result.row_names = inputs.other_points ? &inputs.other_points->row_names : &inputs.row_names;
  files.write(result);
}

ExitStatus run_matvec(Session& session) {
  Files files(session);
  const bool rectangular = session.arguments().has("targets");
  const MatrixView& targets = rectangular ? files.other_points() : files.points();
  const Index columns = files.alpha().data == nullptr ? 1 : files.alpha().columns;
  std::vector<double> y;
  session.on_root("making room for y", [&] { y.resize(targets.rows * columns); });

  Operator matrix = rectangular
                        ? Operator(session.context(), targets, files.points(), session.options())
                        : Operator(session.context(), files.points(), session.options());
  const double total = matrix.apply(files.alpha(), {.data = y.empty() ? nullptr : y.data()});
  const Report report = matrix.report();

  return conclude(session, [&](Outcome& outcome) {
    write(files, y, matrix.targets());
    outcome.set("total", total);
    outcome.line("total", fmt::format("{}", total));
    outcome.product_shape(matrix.points(), matrix.dim(), matrix.targets(), columns);
    outcome.method(report);
    if (!session.arguments().has("verify")) return;
    outcome.verification(analysis::verify_product(targets, files.points(), files.alpha(), y,
                                                  session.method(report)));
  });
}

}  // namespace

Command matvec_command() {
  return {.name = "matvec",
          .summary = "Compute y = D(targets, points) * alpha, and the sum of y",
          .usage = "pairsum matvec POINTS [--alpha FILE] [--targets FILE] [-o FILE]",
          .fewest_files = 1,
          .most_files = 1,
          .flags = with_file_flags(
              {{"alpha", "FILE", "N weights, or N rows of k (default: ones)"},
               {"targets", "FILE", "The points that y has rows for (default: POINTS)"},
               {"output,o", "FILE", "Write y as .npy, .csv or .tsv, shaped like alpha"}}),
          .examples =
              "  pairsum matvec X.npy --alpha alpha.npy -o y.npy\n"
              "  mpirun -np 8 pairsum matvec X.npy -o y.npy --checkpoint y.ckpt --verify\n"
              "  pairsum matvec train.csv --alpha train.csv:weight --targets test.csv \\\n"
              "      --metric gaussian --bandwidth 2 -o predictions.csv\n",
          .run = run_matvec};
}

}  // namespace pairsum::cli
