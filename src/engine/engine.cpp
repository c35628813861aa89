#include "engine/engine.hpp"

#include "engine/columns.hpp"
#include "engine/groups.hpp"

namespace pairsum::engine {

struct Engine::State {
  State(Job::State& job, const Problem& problem)
      : scene(job, problem),
        columns(scene, job.options.symmetry, problem.slice),
        group_pace(*scene.team->device) {
    columns.describe(job.report, 1);
  }

  /// `share` is the part of one product that it counts for in `Progress`.
  std::vector<double> by_group(Job& job, Fold fold, double share = 1, Index chosen = 0) {
    std::vector<double> values;
    enter(*scene.team, [&] {
      values = sum_by_group(job.state(), scene, group_pace, fold, share * scene.pairs(), chosen);
    });
    return values;
  }

  /// Adds up each group's values in the input's order, which is the same on any device.
  [[nodiscard]] std::vector<double> totals_of(const std::vector<double>& by_point) const {
    std::vector<double> totals;
    std::vector<Row> rows = scene.sources().order;
    for (std::size_t group = 0; group + 1 < scene.group_starts.size(); ++group) {
      const auto begin = rows.begin() + scene.group_starts[group];
      const auto end = rows.begin() + scene.group_starts[group + 1];
      std::sort(begin, end);
      long double total = 0;
      for (auto row = begin; row != end; ++row) total += by_point[*row];
      totals.push_back(static_cast<double>(total));
      if (!is_finite(totals.back())) refuse_overflow(*scene.team);
    }
    return totals;
  }

  Scene scene;
  Columns columns;
  Pace group_pace;
};

Engine::Engine(Job& job, const Problem& problem) {
  enter(*job.state().team, [&] { state_ = std::make_unique<State>(job.state(), problem); });
}

Engine::~Engine() = default;

Index Engine::targets() const { return state_->scene.targets().count; }
Index Engine::points() const { return state_->scene.sources().count; }
Index Engine::dim() const { return state_->scene.input_dim; }
Precision Engine::precision() const { return state_->scene.precision(); }
std::optional<double> Engine::bandwidth() const { return state_->scene.frame.bandwidth; }

double Engine::apply(Job& job, const MatrixView& alpha, const Output& y) {
  double total = 0;
  enter(*state_->scene.team, [&] { total = state_->columns.apply(job.state(), alpha, y); });
  return total;
}

std::vector<double> Engine::quadratic_forms(Job& job, Index count, const WeightSource& source) {
  std::vector<double> forms;
  enter(*state_->scene.team,
        [&] { forms = state_->columns.quadratic_forms(job.state(), count, source); });
  return forms;
}

GroupDistances Engine::group_distances(Job& job) {
  const std::vector<double> values = state_->by_group(job, Fold::nearest);
  const auto middle = values.begin() + points();
  return {{values.begin(), middle}, {middle, values.end()}};
}

std::vector<double> Engine::own_group_sums(Job& job) { return state_->by_group(job, Fold::own); }

std::vector<double> Engine::group_pair_sums(Job& job) { return state_->by_group(job, Fold::pairs); }

Engine::GroupTotals Engine::group_totals(Job& job, std::int32_t chosen) {
  GroupTotals totals;
  enter(*state_->scene.team, [&] {
    totals.against = state_->totals_of(state_->by_group(job, Fold::chosen, 0.5, chosen));
    totals.within = state_->totals_of(state_->by_group(job, Fold::own, 0.5));
  });
  return totals;
}

}  // namespace pairsum::engine
