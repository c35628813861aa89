#include "solver/process/ledger.hpp"

#include "engine/runtime/job.hpp"
#include "pairsum/error.hpp"

namespace pairsum::solver {

Ledger::Ledger(const Context& context, const Options& options, const std::string& identity,
               std::span<const MatrixView> inputs)
    : keeper_(context, options, identity, inputs) {
  keeper_.state().options.on_progress = nullptr;
}

std::vector<double> Ledger::take(engine::Job& job, const std::string& name, double pairs,
                                 const std::function<std::vector<double>()>& compute) {
  engine::Job::State& kept = keeper_.state();
  std::vector<double> values;
  if (const engine::Entry* entry = kept.replay(name)) {
    values = entry->values.read(*kept.runtime);
    job.state().restore_pairs(pairs);
  } else {
    try {
      job.poll();
      values = compute();
    } catch (const Stopped&) {
      kept.stop_agreed = true;
      kept.save_or_stop();
    }
    comm::broadcast(*kept.runtime->ranks, values, "solving");
    if (kept.journal && advice_.empty()) {
      engine::Entry part{.name = name};
      part.values.append_once(*kept.runtime, values);
      kept.journal->record(std::move(part));
    }
    kept.poll();
  }
  job.state().pairs_done += pairs;
  return values;
}

}  // namespace pairsum::solver
