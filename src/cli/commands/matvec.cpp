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

/// y or its logarithm, with or without the gradient. Rank 0 has them, unless the points are
/// sharded.
class Product {
 public:
  Product(Session& session, Files& files)
      : session_(session),
        files_(files),
        targets_(session.arguments().has("targets") ? files.other_points() : files.points()),
        log_(session.arguments().has("log")),
        has_gradient_(session.arguments().has("gradient")),
        weights_(files.alpha()),
        columns_(weights_.data == nullptr ? 1 : weights_.columns) {
    session.on_root("checking alpha", [&] {
      if (!has_gradient_ || columns_ == 1) return;
      io::refuse(weights_.name, "has {} columns, and --gradient takes one; run it for each",
                 columns_);
    });
    if (log_ && session.arguments().has("alpha")) take_logarithms();
    columns_ = engine::greatest_of(session.runtime(), columns_, "checking alpha");
  }

  void compute() {
    const Context& context = session_.context();
    Operator matrix = session_.arguments().has("targets")
                          ? Operator(context, targets_, files_.points(), session_.options())
                          : Operator(context, files_.points(), session_.options());
    make_room(matrix);
    if (log_ && has_gradient_) {
      matrix.apply_log_with_gradient(weights_, room(y_), room(gradient_));
    } else if (log_) {
      matrix.apply_log(weights_, room(y_));
    } else if (has_gradient_) {
      total_ = matrix.apply_with_gradient(weights_, room(y_), room(gradient_));
    } else {
      total_ = matrix.apply(weights_, room(y_));
    }
    report_ = matrix.report();
    if (log_) total_ = log_of_total();
  }

  /// The files appear with `Files::commit`.
  void stage() const {
    const io::Inputs& inputs = files_.inputs();
    const io::Matrix ones{.view = {.columns = 1}, .one_dimensional = true};
    io::Matrix features = inputs.points;
    features.one_dimensional = false;
    stage("gradient", gradient_, features, "gradient");
    stage("output", y_, inputs.alpha ? *inputs.alpha : ones, log_ ? "log_y" : "y");
  }

  void describe(Outcome& outcome) const {
    if (log_) {
      outcome.set("total", std::exp(total_));
      outcome.set("log_total", total_);
      outcome.line("ln total", fmt::format("{}", total_));
    } else {
      outcome.set("total", total_);
      outcome.line("total", fmt::format("{}", total_));
    }
    outcome.product_shape(files_.outline().rows, files_.outline().columns, rows_->all(), columns_);
    outcome.method(report_);
  }

  [[nodiscard]] analysis::Verification verify() const {
    const MatrixView& points = files_.points();
    const analysis::Method method = session_.method(report_);
    if (log_) return analysis::verify_log_sum(targets_, points, weights_, y_, gradient_, method);
    if (!has_gradient_) return analysis::verify_product(targets_, points, weights_, y_, method);
    return analysis::verify_gradient(targets_, points, weights_, y_, gradient_, method);
  }

 private:
  void take_logarithms() {
    logarithms_ = logarithms_of(session_, files_);
    if (logarithms_.empty()) return;
    weights_ = matrix_view(logarithms_.data(), weights_.rows, columns_);
    weights_.name = files_.alpha().name;
    weights_.local = files_.alpha().local;
  }

  /// `model` counts on rank 0.
  void stage(const std::string& flag, const std::vector<double>& values, const io::Matrix& model,
             const std::string& stem) const {
    rows_->stage<double>(session_.arguments().has(flag), files_.file(flag), values,
                         result_like(model, files_.inputs().target_names(), stem));
  }

  void make_room(const Operator& matrix) {
    const Context& context = session_.context();
    const bool spread = matrix.report().distribution == Distribution::sharded;
    rows_.emplace(session_, engine::block_share(matrix.targets(), spread ? 1 : matrix.targets(),
                                                context.rank(), context.ranks()));
    dim_ = matrix.dim();
    session_.runtime().ranks->agree("making room for y", [&] {
      y_.resize(rows_->own().size() * columns_);
      gradient_.resize(has_gradient_ ? rows_->own().size() * dim_ : 0);
    });
  }

  [[nodiscard]] Output room(std::vector<double>& values) const {
    return {values.empty() ? nullptr : values.data(), Memory::host, std::ssize(values), true};
  }

  /// On rank 0, ln Σ exp.
  [[nodiscard]] double log_of_total() const {
    std::vector<double> tops;
    if (!y_.empty()) tops.push_back(std::ranges::max(y_));
    const double top = std::ranges::max(engine::concatenated(session_.runtime(), tops));
    DoubleDouble sum = 0;
    const auto add = [&](Range /*rows*/, const std::vector<double>& logarithms) {
      for (const double logarithm : logarithms) sum += std::exp(logarithm - top);
    };
    rows_->stream(columns_, add, y_);
    return std::isinf(top) ? top : top + std::log(double(sum));
  }

  Session& session_;
  Files& files_;
  const MatrixView& targets_;
  bool log_;
  bool has_gradient_;
  MatrixView weights_;  ///< With --log, their logarithms.
  Index columns_;
  Index dim_ = 0;
  std::vector<double> logarithms_;
  std::optional<SpreadRows> rows_;
  std::vector<double> y_;
  std::vector<double> gradient_;
  double total_ = 0;  ///< With --log, its logarithm.
  Report report_{};
};

ExitStatus run_matvec(Session& session) {
  check_flags(session);
  Files files(session);
  Product product(session, files);
  product.compute();
  product.stage();
  return conclude(
      session,
      [&](Outcome& outcome) {
        files.commit();
        product.describe(outcome);
      },
      [&] { return product.verify(); });
}

}  // namespace

Command matvec_command() {
  return {
      .name = "matvec",
      .summary = "Compute y = D(targets, points) * alpha, and the sum of y",
      .usage = "pairsum matvec POINTS [--alpha FILE] [--targets FILE] [-o FILE]",
      .fewest_files = 1,
      .most_files = 1,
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
