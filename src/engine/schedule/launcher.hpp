// The one place where kernels are launched, for any tasks and any epilogue.
#pragma once

#include "engine/points/prepared_points.hpp"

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

class Launcher {
 public:
  Launcher(Job::State& job, const PreparedPoints& points, Pace& pace, Index columns)
      : job_(job),
        points_(points),
        pace_(pace),
        operations_per_pair_(operations_per_pair(points.sources().dim, columns)) {}

  /// About as many pairs as the device computes in a second.
  [[nodiscard]] double pairs_per_second() const {
    return pace_.operations_per_second / operations_per_pair_;
  }

  /// Takes the part of the tasks whose sources the product holds, and
  /// counts its pairs.
  void multiply(Kernel& kernel, const Product& product, std::span<const Task> tasks) const;
  void multiply(const Product& product, std::span<const Task> tasks) const {
    multiply(*points_.kernel, product, tasks);
  }
  /// The same where the epilogue's arrays have the two sides from these places on, which are
  /// multiples of a strip.
  void multiply_at(Index target_place, Index source_place, Product product,
                   std::span<const Task> tasks) const;

 protected:
  Job::State& job_;
  const PreparedPoints& points_;
  Pace& pace_;
  double operations_per_pair_;
};

}  // namespace pairsum::engine
