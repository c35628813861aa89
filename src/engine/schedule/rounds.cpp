#include "engine/schedule/rounds.hpp"

#include <array>
#include <utility>

#include "core/trace.hpp"

namespace pairsum::engine {
namespace {

constexpr double kGpuRoundSeconds = 0.5;
constexpr double kCpuRoundSeconds = 0.25;
/// A collective launch passes all points through every rank, which takes a long round to pay for.
constexpr double kLockstepRoundSeconds = 10;
/// The guessed pace may be 100 times too fast.
constexpr double kFirstLaunchSeconds = 0.04;

}  // namespace

Rounds::Rounds(Job::State& job, const PreparedPoints& points, Pace& pace, Workload load,
               Reduction& reduction, const std::optional<Partial>& saved)
    : Launcher(job, points, pace, reduction.columns()),
      load_(std::move(load)),
      reduction_(reduction) {
  if (!saved) return;
  restored_ = saved->done;
  restored_work_ = work_in(restored_, load_.work_before);
  job.restore_pairs(pairs_in(restored_work_));
  load_.error = std::max(load_.error, saved->error);
  Stored<std::int64_t> words = saved->words;
  for (const StatePart& part : reduction.parts()) part.restore(*points.runtime, words, false);
}

double Rounds::pairs_in(Index work) const {
  return reduction_.pairs(reduction_.columns()) * static_cast<double>(work) /
         static_cast<double>(std::max<Index>(load_.work, 1));
}

double Rounds::round_seconds() const {
  double seconds = points_.runtime->device->is_host() ? kCpuRoundSeconds : kGpuRoundSeconds;
  if (load_.lockstep) seconds = kLockstepRoundSeconds;
  if (!pace_.measured) seconds = kFirstLaunchSeconds;
  return job_.journal ? std::min(seconds, job_.journal->interval()) : seconds;
}

Intervals Rounds::next_units(const Intervals& left, double seconds) const {
  const double work = seconds * pairs_per_second();
  // A small remainder would make a launch too short to fill a GPU.
  const bool all = static_cast<double>(work_in(left, load_.work_before)) <= 1.5 * work;
  Intervals units = all ? left : front_of(left, load_.work_before, work);
  if (load_.most_units == 0 || units.empty()) return units;
  return {overlap(units[0], {units[0].begin, units[0].begin + load_.most_units})};
}

void Rounds::work_a_round(Intervals& left, const Launch& launch) {
  const TraceRange trace("pairsum: round");
  const double length = round_seconds();
  const bool guessed = !pace_.measured;  // Such a round only measures the pace.
  const Stopwatch round;
  // Each rank goes by its own clock, so all reach the meeting at about the same time.
  while (!left.empty() || load_.lockstep) {
    const double allowed = std::max(0.0, length - round.seconds());
    const Intervals units = next_units(left, allowed);
    const Stopwatch watch;
    launch(units);
    points_.runtime->device->wait();
    const double seconds = watch.seconds();
    const Index work = work_in(units, load_.work_before);
    if (work > 0) {
      const double pace = static_cast<double>(work) * operations_per_pair_ / seconds;
      // A launch that ends early may have been too small to show the device's pace.
      if (pace > pace_.operations_per_second || seconds > allowed || !pace_.measured) {
        pace_.operations_per_second = pace;
      }
      pace_.measured = true;
    }
    left = without(left, units);
    for (const Range range : units) done_.push_back(range);
    done_work_ += work;
    if (load_.lockstep || guessed || round.seconds() >= 0.8 * length) break;
    points_.runtime->ranks->pulse("computing");
  }
  job_.computing_seconds += round.seconds();
}

void Rounds::run(const Intervals& units, const Launch& launch) {
  if (points_.runtime->ranks->size() == 1 && !job_.journal &&
      next_units(units, round_seconds()) == units) {
    const Stopwatch watch;
    launch(units);
    job_.computing_seconds += watch.seconds();
    return;
  }
  for (Intervals left = units;;) {
    work_a_round(left, launch);
    std::array<std::int64_t, 2> sums{done_work_, left.empty() ? 0 : 1};
    job_.synchronise(sums, "computing");
    const Index work = restored_work_ + sums[0];
    if (work == load_.work) return;
    job_.tell_progress(pairs_in(work));
    if (job_.save_agreed || job_.stop_agreed) points_.settle();
    job_.save_or_stop([this] { return snapshot(); });
    if (sums[1] == 0) return;
  }
}

Snapshot Rounds::snapshot() {
  const Runtime& runtime = *points_.runtime;
  done_ = united(std::move(done_));
  std::vector<Range> done = concatenated(runtime, done_);
  done.insert(done.end(), restored_.begin(), restored_.end());
  reduction_.merge(*runtime.collectives, "saving the checkpoint");
  Snapshot now = snapshot_of(points_, reduction_, united(std::move(done)), load_.error);
  // Rank 0 carries the merged state from here on.
  for (const StatePart& part : reduction_.parts()) {
    if (!part.held && runtime.ranks->rank() != 0)
      runtime.device->zero(part.words.data(), std::ssize(part.words) * 8);
  }
  return now;
}

Snapshot snapshot_of(const PreparedPoints& points, const Reduction& reduction, Intervals done,
                     double error) {
  const Runtime& runtime = *points.runtime;
  Snapshot now{.sizes = points.sizes,
               .partial = {reduction.name() + reduction.method(), std::move(done),
                           reduction.unit_exponents(), error}};
  for (const StatePart& part : reduction.parts()) part.save(runtime, now.partial.words);
  for (const auto& set : points.sets) {
    const auto own = set->order.begin() + own_rows(runtime, *set).size();
    now.orders.emplace_back().append(runtime, {set->order.begin(), own});
  }
  return now;
}

}  // namespace pairsum::engine
