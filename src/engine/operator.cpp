#include "pairsum/operator.hpp"

#include <utility>
#include <vector>

#include "core/element.hpp"
#include "engine/points/prepared_points.hpp"
#include "engine/runtime/team.hpp"
#include "pairsum/error.hpp"

namespace pairsum {

/// What one rank has of an operator.
struct RankOperator {
  RankOperator(const Context& operator_context, engine::Problem problem, Options operator_options)
      : context(operator_context), options(std::move(operator_options)) {
    Options set_up_options = options;
    set_up_options.checkpoint.clear();
    if (!options.checkpoint.empty()) {  // Resuming may reorder the points, so they are not shared.
      problem.points.store.reset();
      if (problem.targets) problem.targets->store.reset();
    }
    engine::Job job(context, set_up_options,
                    options.checkpoint.empty() ? "set up" : "set up to save", {});
    driver.emplace(job, problem);
    report = job.state().report;
    set_up = report.timings;
    set_up_bytes = job.state().runtime->bytes_sent - job.state().sent_before;
    if (options.checkpoint.empty()) return;
    // The views are gone by the time of a product, so its fingerprint takes their digests.
    const engine::Runtime& runtime = *engine::Runtime::of(context);
    const Stopwatch watch;
    engine::enter(runtime, [&] {
      identity += engine::describe_input(runtime, problem.points, options.precision);
      identity += engine::describe_input(runtime, problem.targets.value_or(MatrixView{}),
                                         options.precision);
    });
    set_up.checkpoints = watch.seconds();
  }

  RankOperator(const RankOperator& other, std::shared_ptr<engine::PreparedPoints> points)
      : context(other.context), options(other.options) {
    engine::Job job(context, options, identity, {});
    driver.emplace(job, std::move(points));
    report = job.state().report;
  }

  /// Collective. Whether rank 0 has a row for every point, and no other rank has any.
  [[nodiscard]] bool is_on_first_rank(const MatrixView& alpha) const {
    const bool fits = !alpha.local && alpha.rows == (context.rank() == 0 ? driver->points() : 0);
    return engine::with_runtime(context, [&](const engine::Runtime& runtime) {
      return engine::least_of(runtime, fits ? 1 : 0, "checking alpha") != 0;
    });
  }

  /// One job.
  double run(const MatrixView& alpha, const Output& y, const std::optional<Output>& gradient,
             bool logs) {
    const engine::Runtime& runtime = *engine::Runtime::of(context);
    engine::enter(runtime, [&] {
      if (engine::all_equal(runtime, number, "checking the operator")) return;
      engine::refuse(runtime, "the ranks called different operators; call them in one order");
    });
    const std::string kind = std::string(logs ? "log " : "") + (gradient ? "gradient " : "");
    MatrixView view = with_strides(alpha);
    if (driver->prepared().sources().given) view.local = !is_on_first_rank(view);
    // An unfinished product's checkpoint is never replaced by another's.
    const bool may_replace = std::exchange(finished_one, false);
    engine::Job job(context, options, kind + identity, {&view, 1}, may_replace);
    if (!claim && !options.checkpoint.empty() && context.rank() == 0) {
      claim.emplace(options.checkpoint, CheckpointClaim::Purpose::keep);
    }
    if (engine::Job::State& state = job.state(); state.journal) {
      engine::enter(runtime, [&] {
        state.journal->begin_product({driver->prepared(), view, logs, gradient.has_value()});
      });
      state.report.resumed = state.journal->resumed();
    }
    job.state().sent_before -= set_up_bytes;
    job.expect_pairs(static_cast<double>(driver->targets()) *
                     static_cast<double>(driver->points()));
    double total = 0;
    try {
      total = driver->apply(job, view, y, gradient, logs);
    } catch (const InputError&) {
      finished_one = may_replace;
      throw;
    }
    report = job.finish();
    report.timings.reading += set_up.reading;
    report.timings.broadcast += set_up.broadcast;
    report.timings.preparing += set_up.preparing;
    report.timings.checkpoints += set_up.checkpoints;
    finished_one = true;
    return total;
  }

  Context context;
  Options options;
  Index number = ++engine::Runtime::of(context)->made;
  std::string identity = "apply";
  std::optional<engine::Engine> driver{};
  Timings set_up{};
  Index set_up_bytes = 0;
  Report report{};
  bool finished_one = false;
  std::optional<CheckpointClaim> claim{};  ///< On rank 0, so that the file stays ours between jobs.
};

struct __attribute__((visibility("hidden"))) Operator::State {
  /// `make` returns the part of one thread.
  template <class Make>
  State(const Context& whole, const Make& make) : context(whole), parts(engine::threads_of(whole)) {
    engine::on_threads(
        context, [&](const engine::Thread& own) { return (parts[own.number] = make(own)).get(); });
  }

  State(const Context& whole, const MatrixView* targets, const MatrixView& points,
        const Options& options)
      : State(whole, [&](const engine::Thread& own) {
          engine::Problem problem{.points = with_strides(own.input(points))};
          if (targets != nullptr) problem.targets = with_strides(own.input(*targets));
          return std::make_unique<RankOperator>(own.context, problem, own.options(options));
        }) {}

  double run(const MatrixView& alpha, const Output& y, const std::optional<Output>& gradient,
             bool logs) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      const auto own_gradient = gradient ? std::optional(own.output(*gradient)) : std::nullopt;
      return parts[own.number]->run(own.input(alpha), own.output(y), own_gradient, logs);
    });
  }

  Context context;
  std::vector<std::unique_ptr<RankOperator>> parts;  ///< By thread.
};

Operator::Operator(const Context& context, const MatrixView& points, const Options& options)
    : state_(std::make_unique<State>(context, nullptr, points, options)) {}

Operator::Operator(const Context& context, const MatrixView& targets, const MatrixView& points,
                   const Options& options)
    : state_(std::make_unique<State>(context, &targets, points, options)) {}

Operator::Operator(std::unique_ptr<State> state) : state_(std::move(state)) {}

Operator Operator::transposed() const {
  if (!state_->parts[0]->options.checkpoint.empty()) {
    throw InputError("an operator with a checkpoint has no transpose; make a second operator");
  }
  return Operator(std::make_unique<State>(state_->context, [&](const engine::Thread& own) {
    RankOperator& part = *state_->parts[own.number];
    std::shared_ptr<engine::PreparedPoints> turned;
    engine::enter(*engine::Runtime::of(own.context),
                  [&] { turned = part.driver->prepared().transposed(); });
    return std::make_unique<RankOperator>(part, std::move(turned));
  }));
}

Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

double Operator::apply(const MatrixView& alpha, const Output& y) {
  return state_->run(alpha, y, std::nullopt, false);
}

double Operator::apply_with_gradient(const MatrixView& alpha, const Output& y,
                                     const Output& gradient) {
  return state_->run(alpha, y, gradient, false);
}

void Operator::apply_log(const MatrixView& log_alpha, const Output& log_y) {
  state_->run(log_alpha, log_y, std::nullopt, true);
}

void Operator::apply_log_with_gradient(const MatrixView& log_alpha, const Output& log_y,
                                       const Output& gradient) {
  state_->run(log_alpha, log_y, gradient, true);
}

std::int64_t Operator::targets() const { return state_->parts[0]->driver->targets(); }
std::int64_t Operator::points() const { return state_->parts[0]->driver->points(); }
std::int64_t Operator::dim() const { return state_->parts[0]->driver->dim(); }
Report Operator::report() const { return state_->parts[0]->report; }

}  // namespace pairsum
