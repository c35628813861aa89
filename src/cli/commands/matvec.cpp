#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/verify.hpp"
#include "cli/files.hpp"
#include "cli/outcome.hpp"
#include "cli/settings.hpp"
#include "cli/spread_rows.hpp"
#include "core/double_double.hpp"
#include "core/element.hpp"
#include "core/metric.hpp"
#include "engine/schedule/grid.hpp"
#include "io/message.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::cli {
namespace {

void check_flags(const Session& session) {
  const Arguments& arguments = session.arguments();
  if (arguments.has("log-alpha") && arguments.has("alpha")) {
    throw InputError("give either --alpha or --log-alpha, not both");
  }
  if (arguments.has("log-alpha") && !arguments.has("log")) {
    throw InputError("--log-alpha needs --log, which writes ln y");
  }
  if (arguments.has("log") && !is_kernel(session.options().metric)) {
    throw InputError(fmt::format(
        "--log is for kernels, and {} is a distance, whose sums do not underflow; leave it out, or "
        "give --metric gaussian, laplacian, matern32 or matern52",
        metric_name(session.options().metric)));
  }
}

/// Collective. Of this rank's rows. Only rank 0 has the rows' names, so it words any refusal.
std::vector<double> logarithms_of(const Session& session, const Files& files) {
  struct Fault {
    Index row, column;
    double weight;
  };
  const MatrixView& view = files.alpha();
  const Index first = engine::holders_of(session.runtime(), view)[session.context().rank()].begin;
  const Elements weights(view);
  std::vector<double> logarithms(view.rows * view.columns);
  std::vector<Fault> faults;
  for (Index row = 0; row < view.rows && faults.empty(); ++row) {
    for (Index column = 0; column < view.columns; ++column) {
      const double weight = weights(row, column);
      logarithms[row * view.columns + column] = std::log(weight);
      if (!(weight >= 0 && std::isfinite(weight))) faults.push_back({first + row, column, weight});
    }
  }
  faults = engine::concatenated(session.runtime(), faults);
  session.on_root("checking alpha", [&] {
    if (faults.empty()) return;
    const auto [row, column, weight] = faults.front();
    const io::Strings& names = files.inputs().alpha.value().row_names;
    io::refuse(view.name,
               "row {}{}, column {} (counting from 0) is {}, and under --log a weight is finite "
               "and not negative; correct it, or give logarithms with --log-alpha",
               row, names.empty() ? "" : " (" + io::shown(names[row]) + ")", column, weight);
  });
  return logarithms;
}

/// This rank's rows of y or its logarithm, with or without the gradient. Rank 0 has all, unless the
/// points are sharded.
struct Product {
  SpreadRows rows;
  std::vector<double> y{};
  std::vector<double> gradient{};
  double total = 0;  ///< With --log, its logarithm.
  Report report{};
};

/// Collective. On rank 0, ln Σ exp.
double log_of_total(const Session& session, const Product& product, Index columns) {
  std::vector<double> tops;
  if (!product.y.empty()) tops.push_back(std::ranges::max(product.y));
  const double top = std::ranges::max(engine::concatenated(session.runtime(), tops));
  DoubleDouble sum = 0;
  const auto add = [&](Range /*rows*/, const std::vector<double>& logarithms) {
    for (const double logarithm : logarithms) sum += std::exp(logarithm - top);
  };
  product.rows.stream(columns, add, product.y);
  return std::isinf(top) ? top : top + std::log(double(sum));
}

Product multiply(Session& session, const Files& files, const MatrixView& weights, Index columns) {
  const Context& context = session.context();
  const bool log = session.arguments().has("log");
  const bool has_gradient = session.arguments().has("gradient");
  Operator matrix = session.arguments().has("targets")
                        ? Operator(context, files.other_points(), files.points(), session.options())
                        : Operator(context, files.points(), session.options());
  const bool spread = matrix.report().distribution == Distribution::sharded;
  const Range own = engine::block_share(matrix.targets(), spread ? 1 : matrix.targets(),
                                        context.rank(), context.ranks());
  Product product{SpreadRows(session, own)};
  session.runtime().ranks->agree("making room for y", [&] {
    product.y.resize(own.size() * columns);
    product.gradient.resize(has_gradient ? own.size() * matrix.dim() : 0);
  });
  const auto room = [](std::vector<double>& values) {
    return Output{values.empty() ? nullptr : values.data(), Memory::host, std::ssize(values), true};
  };
  if (log && has_gradient) {
    matrix.apply_log_with_gradient(weights, room(product.y), room(product.gradient));
  } else if (log) {
    matrix.apply_log(weights, room(product.y));
  } else if (has_gradient) {
    product.total = matrix.apply_with_gradient(weights, room(product.y), room(product.gradient));
  } else {
    product.total = matrix.apply(weights, room(product.y));
  }
  product.report = matrix.report();
  if (log) product.total = log_of_total(session, product, columns);
  return product;
}

void stage_results(const Arguments& arguments, Files& files, const Product& product) {
  const io::Inputs& inputs = files.inputs();
  io::Result gradients = result_like(inputs.points, inputs.target_names(), "gradient");
  gradients.one_dimensional = false;
  product.rows.stage<double>(arguments.has("gradient"), files.file("gradient"), product.gradient,
                             gradients);
  const io::Matrix ones{.view = {.columns = 1}, .one_dimensional = true};
  product.rows.stage<double>(arguments.has("output"), files.file("output"), product.y,
                             result_like(inputs.alpha ? *inputs.alpha : ones, inputs.target_names(),
                                         arguments.has("log") ? "log_y" : "y"));
}

ExitStatus run_matvec(Session& session) {
  check_flags(session);
  const Arguments& arguments = session.arguments();
  const bool log = arguments.has("log");
  const bool has_gradient = arguments.has("gradient");
  Files files(session);
  MatrixView weights = files.alpha();  // With --log, their logarithms.
  Index columns = weights.data == nullptr ? 1 : weights.columns;
  session.on_root("checking alpha", [&] {
    if (!has_gradient || columns == 1) return;
    io::refuse(weights.name, "has {} columns, and --gradient takes one; run it for each", columns);
  });
  std::vector<double> logarithms;
  if (log && arguments.has("alpha")) logarithms = logarithms_of(session, files);
  if (!logarithms.empty()) {
    weights = matrix_view(logarithms.data(), weights.rows, columns);
    weights.name = files.alpha().name;
    weights.local = files.alpha().local;
  }
  columns = engine::greatest_of(session.runtime(), columns, "checking alpha");
  const Product product = multiply(session, files, weights, columns);

  stage_results(arguments, files, product);
  return conclude(
      session,
      [&](Outcome& outcome) {
        files.commit();
        outcome.set("total", log ? std::exp(product.total) : product.total);
        if (log) outcome.set("log_total", product.total);
        outcome.line(log ? "ln total" : "total", fmt::format("{}", product.total));
        outcome.product_shape(files.outline().rows, files.outline().columns, product.rows.all(),
                              columns);
        outcome.method(product.report);
      },
      [&] {
        const MatrixView& points = files.points();
        const MatrixView& targets = arguments.has("targets") ? files.other_points() : points;
        const auto& [rows, y, gradient, total, report] = product;
        const analysis::Method method = session.method(report);
        if (log) return analysis::verify_log_sum(targets, points, weights, y, gradient, method);
        if (!has_gradient) return analysis::verify_product(targets, points, weights, y, method);
        return analysis::verify_gradient(targets, points, weights, y, gradient, method);
      });
}

}  // namespace

Command matvec_command() {
  return {
      .name = "matvec",
      .summary = "Compute y = D(targets, points) * alpha, and the sum of y",
      .usage = "pairsum matvec POINTS [--alpha FILE] [--targets FILE] [-o FILE]",
      .flags = with_file_flags(
          {{"alpha", "FILE", "N weights, or N rows of k (default: ones)"},
           {"targets", "FILE", "The points that y has rows for (default: POINTS)"},
           {"output,o", "FILE", "Write y as .npy, .csv or .tsv, shaped like alpha"},
           {"log", "", "Under a kernel, write ln y, which never underflows"},
           {"log-alpha", "FILE", "With --log, the logarithms of the weights, in place of --alpha"},
           {"gradient", "FILE",
            "Also write the gradient of each y, or of each ln y, by its target"}}),
      .examples =
          "  pairsum matvec X.npy --alpha alpha.npy -o y.npy\n"
          "  mpirun -np 8 pairsum matvec X.npy -o y.npy --checkpoint y.ckpt --verify\n"
          "  pairsum matvec train.csv --alpha train.csv:weight --targets test.csv \\\n"
          "      --metric gaussian --bandwidth 2 -o predictions.csv\n"
          "  pairsum matvec X.npy --targets T.npy --metric gaussian --bandwidth 0.1 --log \\\n"
          "      -o log_density.npy --gradient score.npy\n",
      .run = run_matvec};
}

}  // namespace pairsum::cli
