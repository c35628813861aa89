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

  /// One job of about this many passes. Its `kind` joins the checkpoint's fingerprint.
  void run(const std::string& kind, const MatrixView& alpha, double passes,
           const std::function<void(engine::Engine&, engine::Job&, const MatrixView&)>& work) {
    const MatrixView view = with_strides(alpha);
    // An unfinished product's checkpoint is never replaced by another's.
    const bool may_replace = std::exchange(finished_one, false);
    engine::Job job(context, options, kind + identity, {&view, 1}, may_replace);
    if (!claim && !options.checkpoint.empty() && context.rank() == 0) {
      claim.emplace(options.checkpoint, CheckpointClaim::Purpose::keep);
    }
    job.expect_pairs(passes * static_cast<double>(driver->targets()) *
                     static_cast<double>(driver->points()));
    try {
      work(*driver, job, view);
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
  double total = 0;
  state_->run("", alpha, 1, [&](engine::Engine& driver, engine::Job& job, const MatrixView& view) {
    total = driver.apply(job, view, y);
  });
  return total;
}

double Operator::apply_with_gradient(const MatrixView& alpha, const Output& y,
                                     const Output& gradient) {
  double total = 0;
  state_->run("gradient ", alpha, 1,
              [&](engine::Engine& driver, engine::Job& job, const MatrixView& view) {
                total = driver.apply_with_gradient(job, view, y, gradient);
              });
  return total;
}

void Operator::apply_log(const MatrixView& log_alpha, const Output& log_y) {
  state_->run("log ", log_alpha, 1,
              [&](engine::Engine& driver, engine::Job& job, const MatrixView& view) {
                driver.apply_log(job, view, log_y, std::nullopt);
              });
}

void Operator::apply_log_with_gradient(const MatrixView& log_alpha, const Output& log_y,
                                       const Output& gradient) {
  state_->run("log gradient ", log_alpha, 2,
              [&](engine::Engine& driver, engine::Job& job, const MatrixView& view) {
                driver.apply_log(job, view, log_y, gradient);
              });
}

std::int64_t Operator::targets() const { return state_->driver->targets(); }
std::int64_t Operator::points() const { return state_->driver->points(); }
std::int64_t Operator::dim() const { return state_->driver->dim(); }
Report Operator::report() const { return state_->report; }

}  // namespace pairsum
