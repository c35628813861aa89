// The second pass under a kernel, through the tuned kernels. Some targets are gathered, and a few
// sources give each a first scale. One launch then sums its terms in that scale, and finds the
// largest. The targets whose largest term did not fit go round once more, with that as their scale.
#pragma once

#include "engine/rows.hpp"
#include "engine/schedule/launcher.hpp"
#include "engine/second_pass/by_tiles_steps.hpp"

namespace pairsum::engine {

/// For one column of weights. Every call is collective.
class ByTiles {
 public:
  /// It stores into `y`, or into `gradient` if that is not null.
  ByTiles(Job::State& job, const PreparedPoints& points, const ExactWeights& weights, Index column,
          double* y, const Rows* gradient);

  /// Whether the kernels can serve these points.
  static bool serves(const PreparedPoints& points, bool gradient);

  /// Returns the targets that it could not settle.
  std::vector<Row> settle(std::vector<Row> positions);

 private:
  /// Returns the slots' new scales. Without `scales`, it finds some first.
  std::vector<double> go_round(const std::vector<Row>& positions,
                               const std::vector<double>& scales);
  void measure(const PointSet& targets, const Slots& slots, std::span<const Task> tasks);
  void add_slopes(const PointSet& targets, const Slots& slots, std::span<const Task> tasks);

  /// This rank's tasks: those that are likely to hold large terms, or all that can matter beside
  /// the scales.
  [[nodiscard]] std::vector<Task> likely_tasks(const Tree* bands, Index slots) const;
  [[nodiscard]] std::vector<Task> needed_tasks(const Tree* bands, const Slots& slots) const;
  [[nodiscard]] std::vector<Task> whole_cells(Index slots, Index spacing) const;
  /// `runs_of(band)` are the sources that the band of slots meets.
  [[nodiscard]] std::vector<Task> by_bands(
      Index slots, const std::function<Intervals(Range band)>& runs_of) const;
  [[nodiscard]] bool owns(Index source) const;
  /// The largest logarithm of a weight in a node of the sources' tree.
  [[nodiscard]] double heaviest(int level, Index position) const {
    return heaviest_[level][position / kPanel / panels_at(level)];
  }

  const PreparedPoints& points_;
  const Runtime& runtime_;
  Pace pace_;
  Launcher launcher_;
  bool logs_;
  ScaledSum::Terms terms_;
  double* y_;
  const Rows* gradient_;
  Derivative derivative_;
  Buffer memory_;
  FactorWeights weights_{};
  std::vector<std::vector<double>> heaviest_{};
};

}  // namespace pairsum::engine
