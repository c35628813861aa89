// Which preconditioner a problem gets. Seen as a Gaussian process, each kind predicts a point from
// some others: from landmarks all over the cloud, or from its neighbours. The one that leaves less
// variance at a sample of points is the closer to A.
#include <cmath>

#include "solver/neighbour_rows.hpp"
#include "solver/preconditioner.hpp"
#include "solver/process/cholesky.hpp"

namespace pairsum::solver {
namespace {

constexpr Index kRank = 2048;
constexpr Index kNeighbours = 48;
constexpr Index kSample = 256;
constexpr double kLandmarkJitter = 1e-10;

/// Without the ridge. The first `rank` of the shuffled points stand in for pivots.
std::vector<double> variances_after_landmarks(System& system, Index rank, Range sample) {
  Device& device = system.device();
  const Buffer landmarks = system.points_at(shuffled_positions(system, {0, rank}));
  const Buffer sampled = system.points_at(shuffled_positions(system, sample));
  const Buffer explained = engine::zeroed<double>(device, sample.size());
  Cholesky cholesky(system.runtime(), system.dense(), rank);
  cholesky.factor(system.entries(), data_of<double>(landmarks), single_cells({0, rank}),
                  kLandmarkJitter);
  cholesky.explain(data_of<double>(sampled), {0, sample.size()}, data_of<double>(explained));
  auto variances = engine::download<double>(device, explained.get(), sample.size());
  for (double& variance : variances) variance = 1 - variance;
  return variances;
}

/// On rank 0.
std::vector<double> variances_after_neighbours(System& system, Index neighbours, Range sample) {
  const Index count = engine::on_first_rank(system.runtime(), sample.size()).size();
  const NeighbourRows rows = neighbour_rows(
      system, neighbours, sample, shuffled_positions(system, {sample.begin, sample.begin + count}));
  const Index width = neighbours + 1;
  const auto values = engine::download<double>(system.device(), rows.values.get(), count * width);
  std::vector<double> variances(sample.size(), 1);
  for (Index i = 0; i < count; ++i) variances[i] = std::pow(values[i * width + neighbours], -2);
  return variances;
}

Preconditioner kind_for(System& system) {
  const Index size = system.size();
  // A full rank solves outright.
  if (size <= kRank) return Preconditioner::low_rank;
  // Halfway through the order, a point has a typical number of earlier ones. Landmarks must be far
  // fewer than those, or they would be its neighbours too.
  const Range sample{size / 2, size / 2 + kSample};
  std::vector<double> left = variances_after_landmarks(system, std::min(kRank, size / 8), sample);
  comm::broadcast(*system.runtime().ranks, left, "choosing a preconditioner");
  // A point that equals a landmark is easy for both kinds, and would hide the others.
  std::vector<Index> counted;
  for (Index i = 0; i < kSample; ++i) {
    if (left[i] > 10 * kLandmarkJitter) counted.push_back(i);
    left[i] += system.ridge();
  }
  if (std::ssize(counted) < kSample / 32) return Preconditioner::low_rank;
  const auto geometric_mean = [&](const std::vector<double>& variances) {
    double sum = 0;
    for (const Index i : counted) sum += std::log(variances[i]);
    double mean = std::exp(sum / static_cast<double>(counted.size()));
    system.runtime().ranks->broadcast(&mean, sizeof mean, 0, "choosing a preconditioner");
    return mean;
  };
  const double by_landmarks = geometric_mean(left);
  // Landmarks that explain next to nothing are not worth their cost, and nothing leaves less than
  // the ridge.
  if (by_landmarks - system.ridge() > 0.9) return Preconditioner::sparse;
  if (by_landmarks < 1.01 * system.ridge()) return Preconditioner::low_rank;
  const double by_all = geometric_mean(variances_after_neighbours(system, kNeighbours, sample));
  const double by_few = geometric_mean(variances_after_neighbours(system, kNeighbours / 4, sample));
  // While further neighbours still help, far points matter, and cost the sparse kind iterations.
  // It must win by a margin that grows with that.
  return by_landmarks / by_all > std::pow(by_few / by_all, 2) ? Preconditioner::sparse
                                                              : Preconditioner::low_rank;
}

}  // namespace

Choice choose_preconditioner(System& system, const SolveOptions& options) {
  Preconditioner kind = options.preconditioner;
  if (options.rank > 0) kind = Preconditioner::low_rank;
  if (options.neighbours > 0) kind = Preconditioner::sparse;
  if (kind == Preconditioner::automatic) kind = kind_for(system);
  if (kind == Preconditioner::none) return {};
  const bool sparse = kind == Preconditioner::sparse;
  const Index given = sparse ? options.neighbours : options.rank;
  const Index size = given > 0 ? given : sparse ? kNeighbours : kRank;
  return {kind, std::clamp<Index>(size, 1, system.size())};
}

}  // namespace pairsum::solver
