#include "pairsum/solve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/remedy.hpp"
#include "engine/points/directions.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
#include "engine/schedule/budget.hpp"
#include "pairsum/operator.hpp"
#include "solver/checks.hpp"
#include "solver/conjugate_gradients.hpp"
#include "solver/process/process.hpp"

namespace pairsum {
namespace solver {
namespace {

using Save = engine::Job::Save;

std::string advice_for(const Solution& solution, const SolveOptions& system, Index points,
                       bool stalled) {
  const std::string fact = fmt::format(
      "the relative residual is {:.2g} after {} iteration{}, and the tolerance is {}{}",
      solution.residual, solution.iterations, solution.iterations == 1 ? "" : "s", system.tolerance,
      solution.residual < 1 ? "" : ". A column of alpha is all 0, since no iteration did better");
  if (stalled) {
    return fact +
           ". Rounding keeps it from falling further; use a larger ridge, a larger tolerance or a "
           "smaller bandwidth";
  }
  Remedy stronger{"use a preconditioner"};
  if (solution.preconditioner == Preconditioner::sparse) {
    stronger = {"try {}", "neighbours",
                std::to_string(std::min<Index>(2 * solution.neighbours, 512))};
  } else if (solution.preconditioner == Preconditioner::low_rank) {
    const bool full = solution.rank == points;
    stronger = full ? Remedy{} : Remedy{"try {}", "rank", std::to_string(2 * solution.rank)};
  }
  return with_remedies(
      fact, {{"allow more with {}", "max-iterations", std::to_string(4 * system.max_iterations)},
             stronger,
             {"use a larger ridge"}});
}

/// The step's values are in this kind of memory, and its offsets follow.
void shift_columns(Device& device, Memory memory, ShiftColumns step,
                   const std::vector<double>& offsets) {
  if (step.values == nullptr || offsets.empty()) return;
  const Buffer uploaded = engine::upload(device, offsets);
  step.offsets = memory == Memory::host ? offsets.data() : data_of<double>(uploaded);
  if (memory == Memory::host) return run_on_host<ShiftColumns>(&step, {0, step.indices()});
  engine::run(device, step);
  device.wait();
}

/// Collective. Places as the vectors whose chords a kernel takes, which `memory` then holds.
MatrixView in_space(const engine::Runtime& runtime, const MatrixView& places,
                    std::vector<double>& memory) {
  memory = engine::vectors_of_places(runtime, copy_to_host(runtime, places, "points"), places);
  MatrixView view = matrix_view(memory.data(), std::ssize(memory) / 3, 3);
  view.name = places.name;
  view.local = places.local;
  return view;
}

/// One call of `solve`, on one rank, once the settings are known.
class Solver {
 public:
  Solver(const Context& context, const MatrixView& points, const MatrixView& values,
         const SolveOptions& request, const Options& options, Index columns, Ledger& ledger)
      : request_(request),
        points_(points),
        ledger_(ledger),
        system_(context, points, request.ridge, columns, with_residual(options)),
        spare_(require_room_for_vectors(system_, system_.engine().prepared().spare())),
        values_(system_.vectors()),
        exponents_(load(values)),
        iteration_(system_, values_, request),
        inverse_(std::make_unique<ApproximateInverse>(system_)) {
    if (has_process()) {
      const Index targets =
          engine::holders_of(system_.runtime(), request.variance_targets.value_or(MatrixView{}))
              .back()
              .end;
      spare_ -= process_bytes(system_, request, targets);
      engine::require_memory(system_.runtime(), -spare_, "the likelihood or the variances");
    }
    if (const auto saved = ledger.keeper().saved_state(iteration_.state_size()))
      iteration_.restore(*saved);
  }

  /// It `rescales` by taking the signal variances that are likeliest for all the values.
  Solution run(bool rescales) {
    iterate();
    Solution solution = conclude();
    // vᵀ·A⁻¹·v for the scaled columns v.
    const std::vector<double> squares = system_.algebra().dots(values_, iteration_.best());
    for (Index c = 0; rescales && solution.converged && c < std::ssize(squares); ++c) {
      solution.signal_variance[c] =
          std::ldexp(squares[c] / static_cast<double>(system_.size()), 2 * exponents_[c]);
    }
    if (has_process()) {
      Options options = system_.options();
      options.bandwidth = system_.engine().bandwidth();
      const Process process{system_, *inverse_, request_, ledger_, options, points_, spare_};
      if (request_.likelihood && solution.converged) {
        add_likelihood(likelihood_terms(process, values_, squares), solution);
      }
      if (request_.variance_targets) {
        const Variances found = bound_variances(process, *request_.variance_targets);
        solution.variance_excess = found.excess;
        for (const double bound : found.bounds) {
          for (const double signal : solution.signal_variance)
            solution.variances.push_back(signal * bound);
        }
      }
    }
    solution.advice = ledger_.advice();
    solution.converged = solution.advice.empty();
    solution.report = system_.job().finish();
    const Report kept = ledger_.keeper().finish();
    solution.report.resumed = kept.resumed;
    solution.report.timings.checkpoints = kept.timings.checkpoints;
    solution.report.timings.preparing += preconditioning_seconds_;
    return solution;
  }

 private:
  [[nodiscard]] bool has_process() const {
    return request_.likelihood || request_.variance_targets;
  }

  void iterate() {
    engine::Job& keeper = ledger_.keeper();
    const auto state = [this] { return iteration_.state(); };
    try {
      if (request_.ridge == 0) refuse_equal_points(system_, points_);
      note_progress();
      // Values of 0 serve a caller who wants only variances.
      const bool idle = iteration_.finished() && iteration_.iterations() == 0;
      if (!idle || !is_exact(system_.size(), request_)) precondition();
      while (!iteration_.finished()) {
        iteration_.advance(*inverse_);
        note_progress();
        keeper.save_state(Save::when_due, state);
      }
    } catch (const Stopped&) {
      keeper.save_state(Save::stopping, state);
    }
    keeper.save_state(Save::finished, state);
  }

  Options with_residual(Options options) {
    if (!options.on_progress) return options;
    options.on_progress = [this, tell = options.on_progress](Progress progress) {
      progress.iterations = iteration_.iterations();
      progress.residual = iteration_.estimate();
      tell(progress);
    };
    return options;
  }

  /// Takes out each column's mean. Then scales it by a power of two to near 1, so that no square
  /// overflows or underflows, and returns the exponents that undo that.
  std::vector<int> load(const MatrixView& values) {
    values_.assign(values);
    std::vector<double> offsets = request_.mean;
    for (double& offset : offsets) offset = -offset;
    shift_columns(system_.device(), values_.view().memory,
                  {values_.data(), system_.held().size(), values_.columns(), 1, values_.stride()},
                  offsets);
    std::vector<int> exponents;
    std::vector<Mix> halves[2];  // One factor may be out of range.
    for (const double largest : system_.algebra().largest(values_)) {
      if (!std::isfinite(largest)) refuse_values(system_, values, values_);
      const int exponent = largest > 0 ? std::ilogb(largest) : 0;
      exponents.push_back(exponent);
      halves[0].push_back({.keep = std::ldexp(1.0, -exponent / 2)});
      halves[1].push_back({.keep = std::ldexp(1.0, exponent / 2 - exponent)});
    }
    for (const std::vector<Mix>& half : halves)
      system_.algebra().mix_columns(half, values_, values_);
    return exponents;
  }

  void precondition() {
    const Stopwatch watch;
    choice_ = choose_preconditioner(system_, request_);
    const Index room = std::exchange(spare_, require_room_for(choice_, system_, spare_));
    if (choice_.kind == Preconditioner::low_rank) {
      inverse_ = low_rank_inverse(system_, choice_.size, request_.rank > 0, room);
    } else if (choice_.kind == Preconditioner::sparse) {
      inverse_ = sparse_inverse(system_, choice_.size);
    }
    preconditioning_seconds_ = watch.seconds();
  }

  /// Expects the residual to go on falling at its mean rate so far.
  void note_progress() {
    constexpr double kFirstGuess = 30;
    const auto done = static_cast<double>(iteration_.iterations());
    const double residual = iteration_.estimate();
    const double left = residual > 0 && residual < 0.5
                            ? done * std::log(request_.tolerance / residual) / std::log(residual)
                            : std::max(kFirstGuess, done);
    const double allowed = std::max(static_cast<double>(request_.max_iterations) - done, 0.0);
    const double products = iteration_.finished() ? 0 : 1 + std::clamp(left, 0.0, allowed);
    system_.job().expect_pairs(products * std::pow(static_cast<double>(system_.size()), 2));
  }

  Solution conclude() {
    const std::optional<Range> given = system_.engine().prepared().sources().given;
    Solution solution{.alpha = iteration_.best().fetch(given.value_or(Range{0, system_.size()})),
                      .iterations = iteration_.iterations(),
                      .float32_iterations = iteration_.float32_iterations(),
                      .residuals = iteration_.residuals(),
                      .preconditioner = choice_.kind,
                      .metric = system_.options().metric,
                      .ridge = request_.ridge,
                      .mean = request_.mean,
                      .signal_variance = request_.signal_variance};
    solution.mean.resize(system_.columns(), 0);
    solution.signal_variance.resize(system_.columns(), 1);
    for (std::size_t i = 0; i < solution.alpha.size(); ++i) {
      solution.alpha[i] = std::ldexp(solution.alpha[i], exponents_[i % exponents_.size()]);
    }
    const bool finite = std::ranges::all_of(solution.alpha, is_finite);
    if (engine::least_of(system_.runtime(), finite ? 1 : 0, "solving") == 0) {
      engine::refuse(system_.runtime(), "alpha overflows float64; scale the values down");
    }
    (choice_.kind == Preconditioner::sparse ? solution.neighbours : solution.rank) =
        inverse_->size();
    solution.residual = std::ranges::max(solution.residuals);
    solution.converged = solution.residual <= request_.tolerance;
    if (!solution.converged)
      ledger_.miss(advice_for(solution, request_, system_.size(), iteration_.stalled()));
    return solution;
  }

  void add_likelihood(const LikelihoodTerms& terms, Solution& solution) {
    if (std::isnan(terms.log_determinant)) return ledger_.miss(kSingularAdvice);
    double sum = 0;
    for (std::size_t c = 0; c < exponents_.size(); ++c) {
      const double signal = solution.signal_variance[c];
      sum += terms.log_determinant + std::ldexp(terms.squares[c], 2 * exponents_[c]) / signal +
             static_cast<double>(system_.size()) * std::log(2 * std::numbers::pi * signal);
    }
    solution.log_likelihood = -sum / 2;
    solution.log_likelihood_error = static_cast<double>(exponents_.size()) * terms.error / 2;
  }

  const SolveOptions& request_;
  MatrixView points_;
  Ledger& ledger_;
  System system_;
  Index spare_;  ///< Bytes for the preconditioner.
  Vectors values_;
  std::vector<int> exponents_;
  ConjugateGradients iteration_;
  Choice choice_;
  std::unique_ptr<ApproximateInverse> inverse_;
  double preconditioning_seconds_ = 0;
};

}  // namespace
}  // namespace solver

Solution solve(const Context& context, const MatrixView& points, const MatrixView& values,
               const SolveOptions& system, const Options& options) {
  if (engine::Team::of(context) != nullptr) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      SolveOptions request = system;
      if (auto& targets = request.variance_targets) targets = own.input(*targets);
      return solve(own.context, own.input(points), own.input(values), request,
                   own.options(options));
    });
  }
  return engine::with_runtime(context, [&](const engine::Runtime& runtime) {
    SolveOptions request = system;
    Options kernel = options;
    std::vector inputs{with_strides(points), with_strides(values)};
    if (auto& targets = request.variance_targets)
      inputs.push_back(*targets = with_strides(*targets));
    const Index columns = solver::check_request(runtime, inputs[0], inputs[1], request, options);
    solver::Ledger ledger(context, options, solver::identity_of(request), inputs);
    std::array<std::vector<double>, 2> vectors;
    if (options.coordinates == Coordinates::latlon) {
      engine::agree_on_shape(runtime, {.points = inputs[0]}, options);
      inputs[0] = solver::in_space(runtime, inputs[0], vectors[0]);
      if (auto& targets = request.variance_targets)
        targets = solver::in_space(runtime, *targets, vectors[1]);
      kernel.coordinates = Coordinates::cartesian;
    }
    const bool rescales =
        system.fit && solver::fit_settings(context, inputs[0], inputs[1], ledger, request, kernel);
    Solution solution =
        solver::Solver(context, inputs[0], inputs[1], request, kernel, columns, ledger)
            .run(rescales);
    solution.coordinates = options.coordinates;
    return solution;
  });
}

Report predict(const Context& context, const MatrixView& targets, const MatrixView& points,
               const Solution& solution, const Output& predictions, const Options& options) {
  Options fitted = options;
  fitted.metric = solution.metric;
  fitted.coordinates = solution.coordinates;
  fitted.bandwidth = solution.report.bandwidth;
  fitted.bandwidths = solution.report.bandwidths;
  fitted.precision = Precision::f64;
  Operator matrix(context, targets, points, fitted);
  const Index columns = std::max<Index>(std::ssize(solution.residuals), 1);
  MatrixView alpha =
      matrix_view(solution.alpha.data(), std::ssize(solution.alpha) / columns, columns);
  alpha.name = "the solution's alpha";
  if (solution.alpha.empty() && solution.residuals.empty())
    throw InputError("the solution is empty; pass one that solve returned");
  matrix.apply(alpha, predictions);
  std::vector<double> mean = solution.mean;
  mean.resize(columns);
  const Index rows = engine::on_threads(context, [&](const engine::Thread& own) {
    return engine::with_runtime(own.context, [&](const engine::Runtime& runtime) {
      if (engine::greatest_of(runtime, predictions.local ? 1 : 0, "adding the mean") != 0)
        return predictions.size / columns;
      return engine::is_local(runtime, targets) ? targets.rows : matrix.targets();
    });
  });
  solver::shift_columns(*engine::Runtime::of(context)->device, predictions.memory,
                        {predictions.data, rows, columns, columns, 1}, mean);
  return matrix.report();
}

}  // namespace pairsum
