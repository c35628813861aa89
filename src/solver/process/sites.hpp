// Points on the ranks' hosts, in the order of a k-d tree: each aligned run of 2ⁿ is a node. Ties go
// by row, so the order is the same on any number of ranks.
#pragma once

#include "engine/engine.hpp"
#include "solver/entries_steps.hpp"

namespace pairsum::solver {

/// Collective. The rows of a matrix that count on this rank, row-major. It refuses elements that
/// are not finite.
std::vector<double> copy_to_host(const engine::Runtime& runtime, const MatrixView& view,
                                 const std::string& role);

/// Collective. The key that has `below` of all ranks' keys before it. Each rank's own rise.
std::uint64_t nth_key(const engine::Runtime& runtime, const std::vector<std::uint64_t>& keys,
                      Index below);

/// Its lists are for the `held` places.
struct Sites {
  /// Collective. Sets with the same bandwidths in their options have the same units.
  Sites(const engine::Runtime& runtime, const MatrixView& view, const std::string& role,
        Index features, const Options& options);

  [[nodiscard]] Index size() const { return count; }
  [[nodiscard]] std::span<const double> at(Range places) const {
    return std::span(points).subspan((places.begin - held.begin) * dim, places.size() * dim);
  }
  /// Collective. The points at any places, which may differ from rank to rank.
  [[nodiscard]] std::vector<double> at(const engine::Runtime& runtime,
                                       std::span<const Row> places) const {
    return engine::looked_up(runtime, shares, points, places, dim);
  }
  /// Collective. The same for a run of places.
  [[nodiscard]] std::vector<double> at(const engine::Runtime& runtime, Range places) const;

  /// No aligned run of this many places lies in several shares.
  static constexpr Index kLeastBlock = 1024;

  Index dim;
  Index count = 0;
  engine::Shares shares;
  Range held{};
  /// The input's length that is 1 here: a power of two, so that coordinates stay exact.
  double unit = 1;
  Buffer stretches;       ///< The kernel's.
  KernelEntries kernel;   ///< With the options' bandwidths, if they have any.
  std::vector<Row> rows;  ///< The input's row at each place.
  std::vector<double> points;
  /// At each place, the diagonal of the node whose second half begins there.
  std::vector<double> diagonals;

 private:
  void scale(const engine::Runtime& runtime, const Options& options);
  /// Of the nodes whose halves have this many places, those that lie in several shares or in one.
  void split_shared(const engine::Runtime& runtime, Index half);
  void split_own(Index half, std::span<Row> places, int threads);
};

}  // namespace pairsum::solver
