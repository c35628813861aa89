// Sums of distances have no floor. The accumulator's unit follows from the largest possible sum, so
// an extreme outlier or weight can leave other sums with too few digits. Those are made again here,
// from the input's own coordinates and weights. Ordinary data has none, or only sums that are 0.
#pragma once

#include "engine/reductions/small_sums_steps.hpp"
#include "engine/schedule/rounds.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

class SmallSums {
 public:
  /// Callers list no more than this many requests at a time.
  static constexpr std::size_t kRequestsAtOnce = 1 << 17;

  /// For a pass whose states are merged. A job that stops meanwhile saves that pass as computed.
  SmallSums(Job::State& job, const PreparedPoints& points, const Strategy& strategy,
            const Reduction& reduction)
      : job_(job), points_(points), strategy_(strategy), reduction_(reduction) {}

  /// A sum over this many sources can be trusted if Σ|weight|·D is at least this many units of the
  /// first limb. It is 0 where the promise allows for the floor.
  [[nodiscard]] double least_trusted(Index sources) const;

  /// Collective. The sums, in the input's units. `weights` are as in `SumByDifferences`.
  std::vector<double> compute(std::span<const SumRequest> requests, const double* weights = nullptr,
                              Index columns = 0);

  /// The memory that a caller may spend on requests and weights at a time.
  [[nodiscard]] Index scratch_bytes() const;

 private:
  [[nodiscard]] Index strips_in(const SumRequest& request) const;
  [[nodiscard]] double cost_of(const SumRequest& request) const;
  void compute_round(std::span<const SumRequest> requests, SumByDifferences step,
                     std::vector<double>& sums);

  Job::State& job_;
  const PreparedPoints& points_;
  const Strategy& strategy_;
  const Reduction& reduction_;
  double spent_ = 0;  ///< Operations.
};

}  // namespace pairsum::engine
