// The permutation test of two samples.
//
// Let u mark sample A, less its mean, and r = D·1. Up to a constant and a positive factor, the
// statistic of a split is ∓(uᵀ·D·u - κ·uᵀ·r), with κ = 0 for the biased form. Weights that sum to 0
// cancel the bulk of D inside the kernels, before anything is rounded; 0/1 weights would leave the
// statistic as a difference of sums that are N times its size. So each split is one column of the
// small integers nearest in proportion to u, and r corrects for what they fail to cancel.
//
// Beside a large control, the small second sample is cheaper: both forms follow from r and from the
// sum within that sample, which splits/ finds in float64.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/engine.hpp"
#include "pairsum/analysis.hpp"

namespace pairsum::analysis {

/// The splits of `first` + `second` points into samples of those sizes.
class Splits {
 public:
  Splits(Index first, Index second, std::uint64_t seed);

  [[nodiscard]] std::int8_t first_weight() const { return first_weight_; }
  [[nodiscard]] std::int8_t second_weight() const { return second_weight_; }
  [[nodiscard]] int step() const { return first_weight_ - second_weight_; }

  /// Split 0 is the observed one: the first sample, then the second. Each other is uniformly random
  /// and depends on the sizes, the seed and `split` alone. The weights start at the point `from`.
  void fill(Index split, std::span<std::int8_t> weights, Index from = 0) const;
  /// The rising places of the second sample in a random split.
  void list_second(Index split, std::span<std::int32_t> places) const;

 private:
  Index first_;
  Index second_;
  std::uint64_t seed_;
  std::int8_t first_weight_ = 1;
  std::int8_t second_weight_ = 0;
};

struct PermutationTest {
  Index first = 0;  ///< The engine's points start with the first sample, which has this many.
  EnergyOptions options{};
  Metric metric = Metric::euclidean;
};

struct PValue {
  double value = 1;
  /// So many splits are within rounding of the observed one that they may have raised it by a
  /// tenth.
  bool blurred = false;
};

/// Collective. It makes two products over the engine's points.
PValue p_value(const engine::Runtime& runtime, engine::Job& job, engine::Engine& engine,
               const PermutationTest& test);

/// What the test of this many pooled points counts for in `Progress`.
inline double pairs_in_test(Index points) {
  return 2 * static_cast<double>(points) * static_cast<double>(points);
}

/// The groups for which `p_values` is cheaper than `p_value`. They depend on the problem alone.
std::vector<std::int32_t> small_groups(const Groups& groups, Index control, Index dim,
                                       Index permutations);

/// Collective. Tests groups of the engine's points against its control, which is the first sample.
/// It returns none where `count_splits` does.
std::vector<PValue> p_values(const engine::Runtime& runtime, engine::Job& job,
                             engine::Engine& engine, const PermutationTest& test,
                             std::int32_t control, std::vector<std::int32_t> groups);

}  // namespace pairsum::analysis
