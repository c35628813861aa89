#include "engine/runtime/job.hpp"

#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

/// A job may have thousands of short products.
constexpr double kQuietSeconds = 0.1;

constexpr const char* kIterationName = "iteration";

void note_times(Timings& seconds, std::span<const std::int64_t> nanoseconds) {
  const auto slowest = std::max_element(nanoseconds.begin(), nanoseconds.end());
  const auto fastest = std::min_element(nanoseconds.begin(), nanoseconds.end());
  seconds.computing = 1e-9 * static_cast<double>(*slowest);
  seconds.computing_fastest = 1e-9 * static_cast<double>(*fastest);
  seconds.slowest_rank = static_cast<int>(slowest - nanoseconds.begin());
  seconds.fastest_rank = static_cast<int>(fastest - nanoseconds.begin());
}

}  // namespace

void Job::State::synchronise(std::span<std::int64_t> values, std::string_view what) {
  comm::Ranks& ranks = *runtime->ranks;
  std::vector<std::int64_t> message(3 + ranks.size() + values.size());
  const std::span<std::int64_t> times = std::span(message).subspan(3, ranks.size());
  message[0] = options.should_stop && options.should_stop() ? 1 : 0;
  message[1] = ranks.rank() == 0 && journal && journal->due() ? 1 : 0;
  message[2] = pairs_computed;
  times[ranks.rank()] = std::llround(computing_seconds * 1e9);
  std::copy(values.begin(), values.end(), times.end());
  ranks.allreduce(message.data(), std::ssize(message), comm::Reduce::sum, what);
  std::copy_n(times.end(), values.size(), values.begin());
  stop_agreed = stop_agreed || message[0] != 0;
  save_agreed = message[1] != 0;
  report.pairs_computed = message[2];
  note_times(report.timings, times);
}

void Job::State::save_or_stop(const std::function<Snapshot()>& snapshot) {
  if (journal && (save_agreed || stop_agreed)) {
    const Stopwatch watch;
    journal->save(snapshot, stop_agreed);
    report.timings.checkpoints += watch.seconds();
  }
  if (!stop_agreed) return;
  runtime->ranks->agree("stopping", [&] {
    throw Stopped(journal ? "stopped on request; run the same job again to resume from " +
                                options.checkpoint
                          : "stopped on request, with no checkpoint to resume from");
  });
}

void Job::State::poll(std::span<std::int64_t> values) {
  polled = true;
  const bool first = !since_start;
  if (first) since_start.emplace();
  if (first || since_progress.seconds() >= kQuietSeconds) tell_progress(0);
  synchronise(values, "starting a product");
  save_agreed = save_agreed && !first;  // There is nothing new to save.
  save_or_stop();
}

void Job::State::tell_progress(double pairs) {
  since_progress.lap();
  if (!options.on_progress || runtime->ranks->rank() != 0) return;
  const double done = pairs_done + pairs;
  const double seconds = since_start ? since_start->seconds() : 0;
  options.on_progress(
      {.pairs_done = done,
       .pairs_total = std::max(pairs_expected, done),
       .pairs_per_second = seconds > 0 ? std::max(0.0, done - pairs_restored) / seconds : 0});
}

Job::Job(const Context& context, const Options& options, const std::string& identity,
         std::span<const MatrixView> inputs, bool may_replace_checkpoint)
    : state_(std::make_unique<State>(context, options)) {
  enter(*state_->runtime, [&] {
    require_same_options(*state_->runtime, identity + (options.checkpoint.empty() ? "" : " saved"));
    if (options.checkpoint.empty()) return;
    const Stopwatch watch;
    state_->journal.emplace(*state_->runtime, options, identity, inputs, may_replace_checkpoint);
    state_->report.resumed = state_->journal->resumed();
    state_->report.timings.checkpoints += watch.seconds();
  });
}

Job::~Job() = default;

void Job::expect_pairs(double pairs) { state_->pairs_expected = state_->pairs_done + pairs; }

void Job::poll() {
  enter(*state_->runtime, [&] { state_->poll(); });
}

std::optional<Stored<double>> Job::saved_state(Index size) {
  const Entry* entry = state_->replay(kIterationName);
  if (entry == nullptr) return std::nullopt;
  if (entry->values.size() != size) state_->journal->refuse_contents();
  return entry->values;
}

void Job::save_state(Save occasion, const std::function<Stored<double>()>& state) {
  State& job = *state_;
  enter(*job.runtime, [&] {
    if (job.journal) {
      const bool due = job.runtime->ranks->rank() == 0 && job.journal->due();
      job.save_agreed = occasion == Save::when_due &&
                        greatest_of(*job.runtime, due ? 1 : 0, "saving the checkpoint") != 0;
      if (occasion == Save::when_due && !job.save_agreed) return;
      job.journal->amend({.name = kIterationName, .values = state()});
    }
    job.stop_agreed = occasion == Save::stopping;
    job.save_or_stop();
  });
}

Report Job::finish() {
  State& job = *state_;
  if (job.journal || job.options.on_progress) {
    enter(*job.runtime, [&] {
      const Stopwatch watch;
      if (job.journal) {
        job.journal->close();
        job.report.timings.checkpoints += watch.seconds();
      }
      job.pairs_done = std::max(job.pairs_done, job.pairs_expected);
      job.tell_progress(0);
    });
  }
  if (job.runtime->ranks->size() == 1) {
    job.report.pairs_computed = job.pairs_computed;
    job.report.timings.computing = job.computing_seconds;
    job.report.timings.computing_fastest = job.computing_seconds;
  } else {
    job.report.bytes_sent = job.runtime->bytes_sent - job.sent_before;
    enter(*job.runtime, [&] {
      job.report.bytes_sent = greatest_of(*job.runtime, job.report.bytes_sent, "finishing");
    });
  }
  return job.report;
}

}  // namespace pairsum::engine
