#include "engine/rounds.hpp"

#include <array>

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

Rounds::Rounds(Job::State& job, const Scene& scene, Pace& pace, Batch batch,
               const std::optional<Partial>& saved)
    : job_(job), scene_(scene), pace_(pace), batch_(std::move(batch)) {
  if (!saved) return;
  restored_ = saved->done;
  restored_work_ = work_in(restored_, batch_.work_before);
  job.restore_pairs(batch_.pairs * static_cast<double>(restored_work_) /
                    static_cast<double>(batch_.work));
  if (scene.team->group->rank() == 0) upload(*scene.team->device, batch_.words, saved->words);
}

double Rounds::round_seconds() const {
  double seconds = scene_.team->device->is_host() ? kCpuRoundSeconds : kGpuRoundSeconds;
  if (batch_.lockstep) seconds = kLockstepRoundSeconds;
  if (!pace_.measured) seconds = kFirstLaunchSeconds;
  return job_.journal ? std::min(seconds, job_.journal->interval()) : seconds;
}

Units Rounds::next_units(const Units& left, double seconds) const {
  const double work = seconds * pace_.operations_per_second / batch_.operations_per_pair;
  // A small remainder would make a launch too short to fill a GPU.
  const bool all = static_cast<double>(work_in(left, batch_.work_before)) <= 1.5 * work;
  Units units = all ? left : front_of(left, batch_.work_before, work);
  if (batch_.most_units == 0 || units.empty()) return units;
  return {overlap(units[0], {units[0].begin, units[0].begin + batch_.most_units})};
}

void Rounds::work_a_round(Units& left, const Launch& launch) {
  const TraceRange trace("pairsum: round");
  const double length = round_seconds();
  const Stopwatch round;
  // Each rank goes by its own clock, so all reach the meeting at about the same time.
  while (!left.empty() || batch_.lockstep) {
    const double allowed = std::max(0.0, length - round.seconds());
    const Units units = next_units(left, allowed);
    const Stopwatch watch;
    launch(units);
    scene_.team->device->wait();
    const double seconds = watch.seconds();
    const Index work = work_in(units, batch_.work_before);
    if (work > 0) {
      const double pace = static_cast<double>(work) * batch_.operations_per_pair / seconds;
      // A launch that ends early may have been too small to show the device's pace.
      if (pace > pace_.operations_per_second || seconds > allowed || !pace_.measured) {
        pace_.operations_per_second = pace;
      }
      pace_.measured = true;
    }
    left = without(left, units);
    for (const Range range : units) done_.push_back(range);
    done_work_ += work;
    if (batch_.lockstep || round.seconds() >= 0.8 * length) break;
    scene_.team->group->pulse("computing");
  }
  job_.computing_seconds += round.seconds();
}

void Rounds::run(const Units& units, const Launch& launch) {
  if (scene_.team->group->size() == 1 && !job_.journal &&
      next_units(units, round_seconds()) == units) {
    const Stopwatch watch;
    launch(units);
    job_.computing_seconds += watch.seconds();
    return;
  }
  for (Units left = units;;) {
    work_a_round(left, launch);
    std::array<std::int64_t, 2> sums{done_work_, left.empty() ? 0 : 1};
    job_.meet(sums, "computing");
    const Index work = restored_work_ + sums[0];
    if (work == batch_.work) return;
    job_.tell_progress(batch_.pairs * static_cast<double>(work) / static_cast<double>(batch_.work));
    if (scene_.visitors && (job_.save_agreed || job_.stop_agreed)) scene_.visitors->settle();
    job_.obey([this] { return snapshot(); });
    if (sums[1] == 0) return;
  }
}

Snapshot Rounds::snapshot() {
  const Team& team = *scene_.team;
  done_ = united(std::move(done_));
  const std::string own(reinterpret_cast<const char*>(done_.data()), done_.size() * sizeof(Range));
  std::vector<Range> done = restored_;
  for (const std::string& theirs : team.group->allgather(own, "saving the checkpoint")) {
    const std::size_t before = done.size();
    done.resize(before + theirs.size() / sizeof(Range));
    theirs.copy(reinterpret_cast<char*>(done.data() + before), theirs.size());
  }
  // Rank 0 carries the sum from here on.
  team.collectives->allreduce(batch_.words, batch_.word_count, "saving the checkpoint");
  if (team.group->rank() != 0) {
    team.device->zero(batch_.words, batch_.word_count * 8);
    return {};
  }
  Snapshot now{.grain = scene_.grain,
               .partial = {united(std::move(done)), batch_.unit_exponents(),
                           download<std::int64_t>(*team.device, batch_.words, batch_.word_count)}};
  for (const PointSet& set : scene_.sets) now.orders.push_back(set.order);
  return now;
}

}  // namespace pairsum::engine
