#include "engine/column_product.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "engine/pass.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/strategies/known_sums.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

bool is_absent(const MatrixView& alpha) { return alpha.data == nullptr && alpha.rows == 0; }

void check_alpha(const MatrixView& alpha, const std::string& role, Index points) {
  check_view(alpha, role);
  if (alpha.rows != points) {
    throw InputError(fmt::format("{} has {} rows, but there are {} points; pass one row for each",
                                 name_of(alpha, role), alpha.rows, points));
  }
}

}  // namespace

void ColumnProduct::describe(Report& report, Index columns) const {
  points_.describe(report);
  strategy_->describe(report, columns);
}

Index ColumnProduct::columns_of(Job::State& job, const MatrixView& alpha, const std::string& role,
                                bool for_gradient) const {
  const Runtime& runtime = *points_.runtime;
  const bool first = runtime.ranks->rank() == 0;
  const Index points = points_.sources().count;
  const bool sound =
      is_absent(alpha) || (alpha.data != nullptr && alpha.rows == points && alpha.columns > 0);
  std::array<std::int64_t, 1> columns{};
  if (first && sound) columns[0] = is_absent(alpha) ? 1 : alpha.columns;
  job.poll(columns);
  if (columns[0] == 0) {
    runtime.ranks->agree("checking alpha", [&] {
      if (first) check_alpha(alpha, role, points);
    });
  }
  if (for_gradient && columns[0] > 1) {
    refuse(runtime, fmt::format("{} has {} columns, but a gradient takes one; pass them one by one",
                                name_of(alpha, role), columns[0]));
  }
  return columns[0];
}

ScaledWeights ColumnProduct::weigh(Job::State& job, const MatrixView& alpha) {
  const Alpha column{.columns = 1, .matrix = is_absent(alpha) ? nullptr : &alpha};
  memory_.reserve(1, job.journal.has_value());
  const ColumnArrays batch = memory_.arrays(1);
  weights_.make(column, 0, batch);
  return {batch.weights.data, weights_.check(column, 0, batch)[0].exponent};
}

double ColumnProduct::apply(Job::State& job, const MatrixView& alpha, const Output& y) {
  return total_of(job, alpha, columns_of(job, alpha, "alpha", false), y, *strategy_);
}

double ColumnProduct::apply_with_gradient(Job::State& job, Pace& pace, const MatrixView& alpha,
                                          const Output& y, const Output& gradient) {
  columns_of(job, alpha, "alpha", true);
  const Index bytes = gradient_bytes(points_);
  require_memory(*points_.runtime, bytes - points_.spare(bytes), "the gradient");
  // The gradient comes first, since y may take alpha's place.
  const Buffer limbs = write_gradient(
      job, points_, pace, [&] { return weigh(job, alpha); }, gradient);
  KnownSums known(points_, *strategy_, data_of<std::int64_t>(limbs));
  return total_of(job, alpha, 1, y, limbs ? known : *strategy_);
}

double ColumnProduct::total_of(Job::State& job, const MatrixView& alpha, Index columns,
                               const Output& y, Strategy& strategy) {
  const std::vector<double> totals =
      run(job, {{.columns = columns, .matrix = is_absent(alpha) ? nullptr : &alpha}, y}, strategy);
  const auto total = static_cast<double>(std::accumulate(totals.begin(), totals.end(), 0.0L));
  if (!std::isfinite(total)) refuse_overflow(*points_.runtime);
  return total;
}

std::vector<double> ColumnProduct::run(Job::State& job, const ProductRequest& request,
                                       Strategy& strategy) {
  const Index total = request.alpha.columns;
  if (total <= 0) return {};
  points_.describe(job.report);
  strategy.describe(job.report, total);
  memory_.reserve(total, job.journal.has_value());
  if (!request.forms() && memory_.capacity() < total) {
    // A bad value in the last batch must not be found only after all the others are computed.
    for (Index first = 0; first < total; first += memory_.capacity()) {
      const ColumnArrays batch = memory_.arrays(std::min(memory_.capacity(), total - first));
      weights_.make(request.alpha, first, batch);
      weights_.check(request.alpha, first, batch);
    }
  }
  std::vector<double> totals;
  while (std::ssize(totals) < total) {
    WeightedSumReduction batch(job, points_, strategy, memory_, weights_, request, totals);
    run_pass(job, points_, strategy, batch);
  }
  return totals;
}

}  // namespace pairsum::engine
