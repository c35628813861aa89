#include "engine/pass.hpp"

#include <utility>

#include "core/trace.hpp"

namespace pairsum::engine {
namespace {

/// Collective. The saved state of the job's next pass, if it was under way.
std::optional<Partial> resume(Job::State& job, PreparedPoints& points, const Strategy& strategy,
                              const Reduction& reduction) {
  if (!job.journal) return std::nullopt;
  Journal& journal = *job.journal;
  take_saved_order(job, points);
  std::optional<Partial> saved = journal.take_partial(reduction.columns());
  if (!saved) return saved;
  const Intervals units = strategy.all_units();
  if (saved->name != reduction.name() + reduction.method() ||
      saved->words.size() != std::ssize(saved->unit_exponents) * reduction.column_words() ||
      (!units.empty() && !without(saved->done, units).empty())) {
    journal.refuse_contents();
  }
  return saved;
}

}  // namespace

void take_saved_order(Job::State& job, PreparedPoints& points) {
  if (!job.journal || !job.journal->resumes_next()) return;
  const Checkpoint& saved = job.journal->contents();
  if (saved.sizes != points.sizes || !points.adopt_orders(saved.orders))
    job.journal->refuse_contents();
}

void run_pass(Job::State& job, PreparedPoints& points, Strategy& strategy, Reduction& reduction) {
  const TraceRange trace("pairsum: pass");
  if (const Entry* finished = job.replay(reduction.name(), reduction.columns())) {
    if (!reduction.restore(*finished)) job.journal->refuse_contents();
    job.restore_pairs(reduction.pairs(reduction.columns()));
  } else {
    if (!job.polled) job.poll();
    std::optional<Partial> saved = resume(job, points, strategy, reduction);
    reduction.start(saved);
    strategy.accumulate(job, reduction, saved);
    saved.reset();
    reduction.finish();
    const Stopwatch watch;
    if (job.journal) job.journal->record(reduction.entry());
    if (job.journal) job.report.timings.checkpoints += watch.seconds();
  }
  job.pairs_done += reduction.pairs(reduction.columns());
  job.polled = false;
}

}  // namespace pairsum::engine
