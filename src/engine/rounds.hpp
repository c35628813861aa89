// Runs one batch in rounds of about equal time, between which the ranks meet: to count progress,
// and to save or stop.
#pragma once

#include <functional>
#include <limits>

#include "engine/scene.hpp"

namespace pairsum::engine {

/// How fast this rank's device works. It outlives a batch, so that short products are one launch.
struct Pace {
  explicit Pace(const Device& device) : operations_per_second(device.is_host() ? 2e9 : 4e12) {}

  double operations_per_second;
  bool measured = false;
};

/// Roughly what a pair costs.
inline double operations_per_pair(Index dim, Index columns) {
  return static_cast<double>(dim + 2 * columns + 10);
}

struct Batch {
  WorkBefore work_before{};
  Index work = 0;    ///< Of all ranks, the restored part included.
  double pairs = 0;  ///< What it counts for in `Progress`.
  double operations_per_pair = 1;
  std::int64_t* words = nullptr;  ///< The accumulators, which the ranks add up in the end.
  Index word_count = 0;
  std::function<std::vector<std::int64_t>()> unit_exponents{};

  /// If not 0, a launch is one range of at most this many units.
  Index most_units = 0;
  /// Launches are collective: every rank makes one in each round, with no units if it has none.
  bool lockstep = false;
};

class Rounds {
 public:
  using Launch = std::function<void(const Units&)>;

  /// Loads the accumulators of a `saved` batch; they are zero before.
  Rounds(Job::State& job, const Scene& scene, Pace& pace, Batch batch,
         const std::optional<Partial>& saved);

  /// The units that were done before this run.
  [[nodiscard]] const Units& restored() const { return restored_; }

  /// Collective. Launches all of this rank's `units`. A process alone does not wait for a short
  /// product, and leaves its time to the caller.
  void run(const Units& units, const Launch& launch);

 private:
  [[nodiscard]] double round_seconds() const;
  [[nodiscard]] Units next_units(const Units& left, double seconds) const;
  void work_a_round(Units& left, const Launch& launch);
  [[nodiscard]] Snapshot snapshot();

  Job::State& job_;
  const Scene& scene_;
  Pace& pace_;
  Batch batch_;
  Units restored_{};
  Index restored_work_ = 0;
  std::vector<Range> done_{};  ///< By this rank.
  Index done_work_ = 0;
};

}  // namespace pairsum::engine
