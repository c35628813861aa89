#include "engine/engine.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/capacity.hpp"
#include "engine/far_field/far_field.hpp"
#include "engine/pass.hpp"
#include "engine/points/store.hpp"
#include "engine/reductions/weighted_sum.hpp"
#include "engine/runtime/local.hpp"
#include "engine/schedule/cell_schedule.hpp"
#include "engine/strategies/low_rank.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

/// Sums nothing, where nearly every row would need the second pass anyway.
class NoFirstPass final : public Strategy {
 public:
  explicit NoFirstPass(const PreparedPoints& points) : kernel_(*points.kernel) {}

  void describe(Report& report, Index /*total_columns*/) const override {
    report.kernel = kernel_.name(1);
  }
  [[nodiscard]] Index workspace_bytes(Index /*count*/, Index /*total_columns*/) const override {
    return kernel_.workspace_bytes(1, 1);
  }
  void release_workspace() override {}
  [[nodiscard]] double error() const override { return INFINITY; }
  [[nodiscard]] double progress_share() const override { return 0; }
  [[nodiscard]] Intervals all_units() const override { return {}; }
  void accumulate(Job::State& /*job*/, Reduction& /*reduction*/,
                  const std::optional<Partial>& /*saved*/) override {}

 private:
  const Kernel& kernel_;
};

bool is_absent(const MatrixView& alpha) { return alpha.data == nullptr && alpha.rows == 0; }

/// Collective. Local points have a row of a local alpha each, on their own rank.
void check_local(const PreparedPoints& points, const MatrixView& alpha, const std::string& role) {
  const std::optional<Range> own = points.sources().given;
  const Runtime& runtime = *points.runtime;
  if (own && alpha.local && least_of(runtime, is_absent(alpha) ? 1 : 0, "checking alpha") == 0)
    check_own_rows(runtime, alpha, own->size(), role);
}

/// Collective. Checks the caller's alpha, which must outlive the result.
Alpha checked(Job::State& job, Index points, const MatrixView& given, const std::string& role) {
  const Runtime& runtime = *job.runtime;
  const MatrixView alpha = outline_of(runtime, given, role);
  const bool first = runtime.ranks->rank() == 0;
  const bool sound = alpha.data != nullptr && alpha.rows == points && alpha.columns > 0;
  std::array<std::int64_t, 2> found{first && sound ? alpha.columns : 0,
                                    first && is_absent(alpha) ? 1 : 0};
  job.poll(found);
  if (found[1] != 0) return {.columns = 1};
  if (found[0] != 0) return {.columns = found[0], .matrix = &given, .local = alpha.local};
  runtime.ranks->agree("checking alpha", [&] {
    if (first) check_view(alpha, role);
  });
  refuse(runtime, fmt::format("{} has {} rows, but there are {} points; pass one row for each",
                              name_of(alpha, role), alpha.rows, points));
}

}  // namespace

struct Engine::State {
  /// `slice` is as in `Problem`.
  State(Job::State& job, std::shared_ptr<PreparedPoints> prepared,
        std::optional<std::pair<int, int>> slice)
      : shared(std::move(prepared)) {
    if (!points.kernel) {
      usual = std::make_unique<LowRankStrategy>(points);
    } else if (points.all_far() && !slice) {
      usual = std::make_unique<NoFirstPass>(points);
    } else {
      usual = std::make_unique<CellSchedule>(points, pace, job.options.symmetry, slice);
    }
    points.describe(job.report);
    usual->describe(job.report, 1);
  }

  /// Returns the sum of the columns' totals.
  double apply(Job::State& job, const MatrixView& alpha, bool logs, const Output& y,
               const std::optional<Output>& gradient);
  /// Makes one pass for each batch of columns that fits in memory, and returns each column's total.
  std::vector<double> run(Job::State& job, const ProductRequest& request);
  [[nodiscard]] bool interpolates(Job::State& job, const ProductRequest& request);
  Strategy& strategy_for(Job::State& job, const ProductRequest& request);

  std::shared_ptr<PreparedPoints> shared;
  PreparedPoints& points = *shared;
  Pace pace{*points.runtime->device};
  Pace gradient_pace = pace;
  std::unique_ptr<Strategy> usual{};
  std::unique_ptr<Strategy> unmirrored{};  ///< For gradients.
  std::unique_ptr<FarField> far_field{};
  BatchMemory memory{points};
  Weights weights{points, memory};
};

bool Engine::State::interpolates(Job::State& job, const ProductRequest& request) {
  if (request.gradient || !points.kernel) return false;
  // A pass under way goes on by the method that it has begun with.
  const std::string begun = job.journal ? job.journal->name_under_way() : "";
  if (begun.empty() ? !FarField::is_worth_trying(points) : !begun.ends_with(FarField::kMethod))
    return false;
  if (!far_field) far_field = std::make_unique<FarField>(points);
  far_field->aim(request.y_vectors != nullptr);
  return far_field->pays(job, !begun.empty());
}

Strategy& Engine::State::strategy_for(Job::State& job, const ProductRequest& request) {
  if (interpolates(job, request)) return *far_field;
  if (!request.gradient || points.scaling.metric->low_rank() || points.all_far()) return *usual;
  if (!unmirrored) {
    unmirrored = std::make_unique<CellSchedule>(points, gradient_pace, false, std::nullopt);
  }
  return *unmirrored;
}

double Engine::State::apply(Job::State& job, const MatrixView& alpha, bool logs, const Output& y,
                            const std::optional<Output>& gradient) {
  const Runtime& runtime = *points.runtime;
  if (logs && !points.formula.decays()) {
    refuse(runtime,
           fmt::format("log-sums need a kernel, and {} is a distance; choose a kernel such "
                       "as gaussian, or take the logarithm of the plain sums",
                       points.scaling.metric->name));
  }
  // Their second pass sums into two limbs in either precision.
  if (logs && points.sources().count > most_points(Precision::f64)) {
    refuse(runtime, fmt::format("log-sums take at most {} points; split them, and join the results "
                                "with logaddexp",
                                most_points(Precision::f64)));
  }
  if (gradient && points.scaling.metric->transform == Transform::sphere) {
    refuse(runtime,
           "latitudes and longitudes have no gradient here; turn them into vectors of three "
           "features, and give those");
  }
  const std::string role = logs ? "log_alpha" : "alpha";
  check_local(points, alpha, role);
  ProductRequest request{checked(job, points.sources().count, alpha, role)};
  request.alpha.logs = logs;
  const Index columns = request.alpha.columns;
  if (gradient && columns > 1) {
    refuse(runtime, fmt::format("{} has {} columns, but a gradient takes one; pass them one by one",
                                name_of(alpha, role), columns));
  }
  const auto destination = [&](const Output& room, Index width, const std::string& name) {
    return Destination{room.data, room.memory,
                       rows_in(runtime, points.targets(), room.data != nullptr, room.size,
                               room.local, width, name),
                       width};
  };
  request.y = destination(y, columns, "y");
  if (gradient) request.gradient = destination(*gradient, points.input_dim, "the gradient");
  const std::vector<double> totals = run(job, request);
  const auto total = static_cast<double>(std::accumulate(totals.begin(), totals.end(), 0.0L));
  if (!std::isfinite(total)) refuse_overflow(runtime);
  return total;
}

std::vector<double> Engine::State::run(Job::State& job, const ProductRequest& request) {
  Strategy& strategy = strategy_for(job, request);
  const Index total = request.alpha.columns;
  if (total <= 0) return {};
  points.describe(job.report);
  strategy.describe(job.report, total);
  memory.reserve(strategy, total, request.gradient ? points.input_dim + 1 : 1);
  if (!request.forms() && memory.capacity() < total) {
    // A bad value in the last batch must not be found only after all the others are computed.
    for (Index first = 0; first < total; first += memory.capacity()) {
      const ColumnArrays batch = memory.arrays(std::min(memory.capacity(), total - first));
      weights.make(request.alpha, first, batch);
      weights.check(request.alpha, first, batch);
    }
  }
  std::vector<double> totals;
  while (std::ssize(totals) < total) {
    WeightedSumReduction batch(job, points, strategy, memory, weights, request, std::ssize(totals));
    run_pass(job, points, strategy, batch);
    std::ranges::copy(batch.complete(), std::back_inserter(totals));
  }
  return totals;
}

Engine::Engine(Job& job, const Problem& problem) {
  enter(*job.state().runtime, [&] {
    state_ = std::make_unique<State>(job.state(), prepare(job.state(), problem), problem.slice);
  });
}

Engine::Engine(Job& job, std::shared_ptr<PreparedPoints> points)
    : state_(std::make_unique<State>(job.state(), std::move(points), std::nullopt)) {}

Engine::~Engine() = default;

Index Engine::targets() const { return state_->points.targets().count; }
Index Engine::points() const { return state_->points.sources().count; }
Index Engine::dim() const { return state_->points.input_dim; }
Precision Engine::precision() const { return state_->points.precision(); }
std::optional<double> Engine::bandwidth() const { return state_->points.scaling.bandwidth; }

double Engine::apply(Job& job, const MatrixView& alpha, const Output& y,
                     const std::optional<Output>& gradient, bool logs) {
  double total = 0;
  enter(*state_->points.runtime,
        [&] { total = state_->apply(job.state(), alpha, logs, y, gradient); });
  return total;
}

Range Engine::own_rows() const {
  return engine::own_rows(*state_->points.runtime, state_->points.sources());
}

Rows Engine::source_vectors(Index columns) const {
  return {*state_->points.runtime, state_->points.sources(), columns};
}

void Engine::apply(Job& job, const Rows& alpha, Rows& y) {
  if (job.state().journal || &alpha == &y || alpha.columns() != y.columns()) {
    throw std::logic_error("a product of vectors needs two of one width, and no checkpoint");
  }
  enter(*state_->points.runtime, [&] {
    state_->run(job.state(),
                {.alpha = {.columns = alpha.columns(), .vectors = &alpha}, .y_vectors = &y});
  });
}

std::vector<double> Engine::quadratic_forms(Job& job, Index count, const WeightSource& source) {
  std::vector<double> forms;
  enter(*state_->points.runtime,
        [&] { forms = state_->run(job.state(), {{.columns = count, .source = &source}}); });
  return forms;
}

PreparedPoints& Engine::prepared() const { return state_->points; }

}  // namespace pairsum::engine
