// Upper bounds on the variance 1 - kᵀ·A⁻¹·k at a target, where k holds its kernel entries. Each
// gives the process only some weighted sums of the values to observe.
#pragma once

#include <map>

#include "pairsum/neighbours.hpp"
#include "solver/process/cholesky.hpp"
#include "solver/process/process.hpp"

namespace pairsum::solver {

/// Every call is collective. Targets are row-major, in the units of the process's sites.
class VarianceBounds {
 public:
  using Targets = std::span<const double>;
  /// The observations that a group of targets shares, if each has so many near cells of this size.
  static constexpr Index most_pooled(Index near, Index size) {
    return (size > 1 ? 7 : 4) * near + 512;
  }

  explicit VarianceBounds(const Process& process);

  /// It observes every value, which is exact.
  std::vector<double> by_all(Targets targets);
  /// It observes the sums over each target's `near` nearest cells, of about `size` points each.
  /// The nearest cells are cut finer. If it `pools`, consecutive targets share theirs.
  std::vector<double> by_cells(Targets targets, Index near, Index size, bool pools);
  /// It observes the sums with the columns of a low-rank factor of K as weights. It takes at most
  /// `Cholesky::kRows` targets.
  std::vector<double> by_low_rank(Targets targets, Index rank);
  /// It observes those with the directions of conjugate gradients, until they gain less than this
  /// share of the variance. It takes at most as many targets as the system has columns.
  std::vector<double> by_solves(Targets targets, double share);

  /// How far each target is from its `near`th nearest point.
  std::vector<double> reaches(Targets targets, Index near);

 private:
  struct Cells {
    engine::Shares shares;
    std::vector<Range> places;  ///< Of this rank's share.
    Points centres;

    [[nodiscard]] Index size() const { return shares.back().end; }
  };
  /// Consecutive targets, and the runs of places whose sums they observe.
  struct Group {
    Range targets;
    std::vector<Range> observed;
  };
  /// Gets the targets on the device, and adds to the variance that is explained at each.
  using Explain = std::function<void(const double* targets, Index count, double* explained)>;

  std::vector<double> left_after(Targets targets, const Explain& explain);
  const Cells& cells_of(Index size);
  void search(Targets targets, const Cells& cells, Index near, const NeighbourOutput& output);
  /// Finds lists of near cells, and returns the number of each target's list.
  std::vector<Index> list_cells(Targets targets, const Cells& cells, Index near, bool shares,
                                std::vector<std::int64_t>& lists);
  /// Renumbers the cells in the lists from 0, and returns their places.
  std::vector<Range> renumber(const Cells& cells, std::vector<std::int64_t>& lists);
  /// Fetches the points of this rank's groups, and adds what each explains.
  void observe(std::vector<Group> groups, const double* targets, double* explained);
  /// Drops the last factor, and refuses a new one that memory cannot hold beside so many bytes.
  void make_room(Index observations, Index bytes = 0);
  void observe_low_rank(Index rank);
  /// The k of the first targets, and zeros in any further columns.
  void fill_entries(const double* targets, Index count, const Vectors& entries);

  const Process& process_;
  System& system_;
  Device& device_;
  const Sites sites_;
  Buffer points_;     ///< Those of the factor's observations, or else the held sites.
  Buffer positions_;  ///< This rank's share, in the engine's.
  std::map<Index, Cells> cells_;
  std::optional<Cholesky> cholesky_;
  std::unique_ptr<LowRank> low_rank_;
  Index rank_ = 0;  ///< What the factor is kept for: a rank, or -1 for all values.
};

}  // namespace pairsum::solver
