#include "pairsum/operator.hpp"

#include <utility>

#include "core/element.hpp"
#include "engine/runtime/job.hpp"
#include "pairsum/error.hpp"

namespace pairsum {

struct Operator::State {
  State(const Context& operator_context, const engine::Problem& problem, Options operator_options)
      : context(operator_context), options(std::move(operator_options)) {
    Options set_up_options = options;
    set_up_options.checkpoint.clear();
    engine::Job job(context, set_up_options, identity, {});
    driver.emplace(job, problem);
    report = job.state().report;
    set_up = report.timings;
    if (options.checkpoint.empty()) return;
    // The views are gone by the time of a product, so its fingerprint takes their digests.
    const engine::Runtime& runtime = *engine::Runtime::of(context);
    const Stopwatch watch;
    engine::enter(runtime, [&] {
      if (context.rank() != 0) return;
      identity += engine::describe_input(runtime, problem.points, options.precision);
      identity += engine::describe_input(runtime, problem.targets.value_or(MatrixView{}),
                                         options.precision);
    });
    set_up.checkpoints = watch.seconds();
  }

  Context context;
  Options options;
  std::string identity = "apply";
  std::optional<engine::Engine> driver{};
  Timings set_up{};
  Report report{};
  bool finished_one = false;
  std::optional<CheckpointClaim> claim{};  ///< On rank 0, so that the file stays ours between jobs.
};

Operator::Operator(const Context& context, const MatrixView& points, const Options& options)
    : state_(std::make_unique<State>(context, engine::Problem{.points = with_strides(points)},
                                     options)) {}

Operator::Operator(const Context& context, const MatrixView& targets, const MatrixView& points,
                   const Options& options)
    : state_(std::make_unique<State>(
          context,
          engine::Problem{.points = with_strides(points), .targets = with_strides(targets)},
          options)) {}

Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

double Operator::apply(const MatrixView& alpha, const Output& y) {
  const MatrixView view = with_strides(alpha);
  State& state = *state_;
  // An unfinished product's checkpoint is never replaced by another's.
  const bool may_replace = std::exchange(state.finished_one, false);
  engine::Job job(state.context, state.options, state.identity, {&view, 1}, may_replace);
  if (!state.claim && !state.options.checkpoint.empty() && state.context.rank() == 0) {
    state.claim.emplace(state.options.checkpoint, CheckpointClaim::Purpose::keep);
  }
  job.expect_pairs(static_cast<double>(targets()) * static_cast<double>(points()));
  double total = 0;
  try {
    total = state.driver->apply(job, view, y);
  } catch (const InputError&) {
    state.finished_one = may_replace;
    throw;
  }
  state.report = job.finish();
  state.report.timings.reading += state.set_up.reading;
  state.report.timings.broadcast += state.set_up.broadcast;
  state.report.timings.preparing += state.set_up.preparing;
  state.report.timings.checkpoints += state.set_up.checkpoints;
  state.finished_one = true;
  return total;
}

std::int64_t Operator::targets() const { return state_->driver->targets(); }
std::int64_t Operator::points() const { return state_->driver->points(); }
std::int64_t Operator::dim() const { return state_->driver->dim(); }
Report Operator::report() const { return state_->report; }

}  // namespace pairsum
