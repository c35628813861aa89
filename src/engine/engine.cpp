#include "engine/engine.hpp"

#include "engine/column_product.hpp"
#include "engine/log_product.hpp"
#include "engine/reductions/by_moments.hpp"
#include "engine/reductions/label_folds.hpp"
#include "engine/reductions/splits.hpp"
#include "engine/schedule/cell_schedule.hpp"
#include "engine/strategies/low_rank.hpp"
#include "engine/strategies/tiles.hpp"

namespace pairsum::engine {
namespace {

GroupDistances halves_of(const std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  return {{values.begin(), middle}, {middle, values.end()}};
}

}  // namespace

struct Engine::State {
  State(Job::State& job, const Problem& problem)
      : points(job, problem),
        pace(*points.runtime->device),
        label_pace(pace),
        slope_pace(pace),
        product(points, choose_strategy(job.options, problem)) {
    product.describe(job.report, 1);
  }

  std::unique_ptr<Strategy> choose_strategy(const Options& options, const Problem& problem) {
    if (!points.kernel) return std::make_unique<LowRankStrategy>(points);
    return std::make_unique<TileStrategy>(
        points, pace, std::make_unique<CellSchedule>(points, options.symmetry, problem.slice));
  }

  /// `share` is the part of one product that the pass counts for in `Progress`.
  template <class Fold, class... Arguments>
  std::vector<double> by_label(Job& job, double share, Arguments... arguments) {
    std::vector<double> values;
    enter(*points.runtime, [&] {
      Fold(job.state(), points, share * points.pairs(), arguments...).run(label_pace, values);
    });
    return values;
  }

  std::vector<double> by_moments(Job& job, LabelGoal goal) {
    std::vector<double> values;
    enter(*points.runtime,
          [&] { values = sums_by_moments(job.state(), points, label_pace, goal); });
    return values;
  }

  /// Adds up each group's values in the input's order, which is the same on any device.
  [[nodiscard]] std::vector<double> totals_of(const std::vector<double>& by_point) const {
    std::vector<double> totals;
    std::vector<Row> rows = points.sources().order;
    for (std::size_t group = 0; group + 1 < points.label_starts.size(); ++group) {
      const auto begin = rows.begin() + points.label_starts[group];
      const auto end = rows.begin() + points.label_starts[group + 1];
      std::sort(begin, end);
      long double total = 0;
      for (auto row = begin; row != end; ++row) total += by_point[*row];
      totals.push_back(static_cast<double>(total));
      if (!is_finite(totals.back())) refuse_overflow(*points.runtime);
    }
    return totals;
  }

  PreparedPoints points;
  Pace pace;
  Pace label_pace;
  Pace slope_pace;  ///< Of the passes that skip less than a product does, or cost more.
  ColumnProduct product;
};

Engine::Engine(Job& job, const Problem& problem) {
  enter(*job.state().runtime, [&] { state_ = std::make_unique<State>(job.state(), problem); });
}

Engine::~Engine() = default;

Index Engine::targets() const { return state_->points.targets().count; }
Index Engine::points() const { return state_->points.sources().count; }
Index Engine::dim() const { return state_->points.input_dim; }
Precision Engine::precision() const { return state_->points.precision(); }
std::optional<double> Engine::bandwidth() const { return state_->points.scaling.bandwidth; }

double Engine::apply(Job& job, const MatrixView& alpha, const Output& y) {
  double total = 0;
  enter(*state_->points.runtime, [&] { total = state_->product.apply(job.state(), alpha, y); });
  return total;
}

const std::vector<Row>& Engine::order() const { return state_->points.sources().order; }
Formula<double> Engine::formula() const { return state_->points.formula; }
bool Engine::sharded() const { return state_->points.sharded(); }
Index Engine::spare_bytes() const { return state_->points.spare(); }

Buffer Engine::points_at(const std::vector<Row>& positions) const {
  const PointSet& set = state_->points.sources();
  return gather(*state_->points.runtime, set, set.reals(), positions);
}

DeviceVectors Engine::source_vectors(Index columns) const {
  return {*state_->points.runtime, state_->points.sources(), columns};
}

void Engine::apply(Job& job, const DeviceVectors& alpha, DeviceVectors& y) {
  if (job.state().journal || &alpha == &y || alpha.columns() != y.columns()) {
    throw std::logic_error("a product of vectors needs two of one width, and no checkpoint");
  }
  job.state().warned_of_floor = true;  // These sums are no results.
  enter(*state_->points.runtime, [&] {
    state_->product.run(
        job.state(), {.alpha = {.columns = alpha.columns(), .vectors = &alpha}, .y_vectors = &y});
  });
}

double Engine::apply_with_gradient(Job& job, const MatrixView& alpha, const Output& y,
                                   const Output& gradient) {
  double total = 0;
  enter(*state_->points.runtime, [&] {
    total =
        state_->product.apply_with_gradient(job.state(), state_->slope_pace, alpha, y, gradient);
  });
  return total;
}

void Engine::apply_log(Job& job, const MatrixView& log_alpha, const Output& log_y,
                       const std::optional<Output>& gradient) {
  enter(*state_->points.runtime, [&] {
    engine::apply_log(job.state(), state_->points, state_->product, state_->slope_pace, log_alpha,
                      log_y, gradient);
  });
}

std::vector<double> Engine::quadratic_forms(Job& job, Index count, const WeightSource& source) {
  std::vector<double> forms;
  enter(*state_->points.runtime,
        [&] { forms = state_->product.run(job.state(), {{.columns = count, .source = &source}}); });
  return forms;
}

void Engine::regroup(Job& job, std::span<const std::int32_t> groups) {
  enter(*state_->points.runtime, [&] { state_->points.regroup(job.state(), groups); });
}

GroupDistances Engine::group_distances(Job& job) {
  std::vector<double> values = state_->by_moments(job, LabelGoal::silhouette);
  if (values.empty()) values = state_->by_label<NearestLabelMeans>(job, 1);
  return halves_of(values);
}

GroupDistances Engine::distances_to_the_rest(Job& job) {
  return halves_of(state_->by_label<OtherLabelsMeans>(job, 1));
}

std::vector<double> Engine::own_group_sums(Job& job) {
  return state_->by_label<OneLabelSums>(job, 1);
}

std::vector<double> Engine::least_own_group_sums(Job& job) {
  return state_->by_moments(job, LabelGoal::least_own);
}

std::vector<double> Engine::group_pair_sums(Job& job) {
  std::vector<double> totals;
  enter(*state_->points.runtime,
        [&] { totals = LabelPairTotals::of_all(job.state(), state_->points, state_->label_pace); });
  return totals;
}

Engine::GroupTotals Engine::group_totals(Job& job, std::int32_t chosen) {
  GroupTotals totals;
  enter(*state_->points.runtime, [&] {
    totals.against = state_->totals_of(state_->by_label<OneLabelSums>(job, 0.5, chosen));
    totals.within = state_->totals_of(state_->by_label<OneLabelSums>(job, 0.5));
  });
  return totals;
}

std::vector<SplitCounts> Engine::count_splits(Job& job, const SplitRequest& request) {
  std::vector<SplitCounts> counts;
  enter(*state_->points.runtime,
        [&] { counts = engine::count_splits(job.state(), state_->points, request); });
  return counts;
}

}  // namespace pairsum::engine
