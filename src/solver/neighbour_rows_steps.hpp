// The steps that make rows of Vecchia's factor. A row has `width` entries: a point's earlier
// neighbours, then -1 for each that it lacks, and last the point itself.
#pragma once

#include "solver/entries_steps.hpp"

namespace pairsum::solver {

/// A random order that needs no table: a Feistel network, applied until it lands among the points.
class Shuffle {
 public:
  explicit Shuffle(Index count) : count_(count) {
    while ((Index{1} << 2 * half_bits_) < count) ++half_bits_;
  }

  [[nodiscard]] PAIRSUM_HD Row position_at(Index turn) const { return mix(turn, false); }
  [[nodiscard]] PAIRSUM_HD Row turn_of(Index position) const { return mix(position, true); }

 private:
  static constexpr int kRounds = 4;

  [[nodiscard]] PAIRSUM_HD Row mix(std::uint64_t value, bool backwards) const {
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    do {
      for (int i = 0; i < kRounds; ++i) {
        const int round = backwards ? kRounds - 1 - i : i;
        const int kept = round % 2 == 0 ? 0 : half_bits_;
        value ^= (checksum_term(static_cast<Index>(value >> kept & mask), round) & mask)
                 << (half_bits_ - kept);
      }
    } while (static_cast<Index>(value) >= count_);
    return static_cast<Row>(value);
  }

  Index count_;
  int half_bits_ = 1;
};

/// An index is a target of a search.
struct KeepEarlier {
  Shuffle shuffle;
  const std::int64_t* nearest = nullptr;  ///< `found` turns for each target, nearest first.
  Index found = 0;
  const Row* positions = nullptr;
  const Row* places = nullptr;  ///< Their rows in the pattern.
  Index count = 0;
  Index width = 0;
  Row* pattern = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index i) const {
    Row* const row = pattern + places[i] * width;
    const Index turn = shuffle.turn_of(positions[i]);
    Index kept = 0;
    for (Index j = 0; j < found && kept < width - 1; ++j) {
      const Index other = nearest[i * found + j];
      if (other < turn) row[kept++] = shuffle.position_at(other);
    }
    while (kept < width - 1) row[kept++] = -1;
    row[kept] = positions[i];
  }
};

/// For each row, the lower triangle of A between its points. An index is a column of one of these.
struct FillLocalMatrices {
  KernelEntries kernel{};
  double ridge = 0;
  const double* points = nullptr;  ///< One for each entry of the pattern.
  const Row* pattern = nullptr;
  Index rows = 0;
  Index width = 0;
  double* matrices = nullptr;

  [[nodiscard]] Index indices() const { return rows * width; }

  PAIRSUM_HD void operator()(Index i) const {
    const Row* const row = pattern + i / width * width;
    const Index own = i % width;
    for (Index j = 0; j < width; ++j) {
      double entry[1] = {j == own ? 1 + ridge : 0};
      if (j > own && row[own] >= 0 && row[j] >= 0) {
        const double* const other[1] = {points + (i - own + j) * kernel.dim};
        kernel.compute(points + i * kernel.dim, other, entry);
      }
      matrices[i * width + j] = entry[0];
    }
  }
};

/// Takes each local matrix's Cholesky factor L to the last row of L⁻¹. An index is a matrix.
struct InvertLastRows {
  const double* factors = nullptr;
  Index rows = 0;
  Index width = 0;
  double* values = nullptr;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index i) const {
    double* const row = values + i * width;
    for (Index own = width - 1; own >= 0; --own) {
      const double* const column = factors + (i * width + own) * width;
      double rest = own == width - 1 ? 1 : 0;
      for (Index j = own + 1; j < width; ++j) rest -= column[j] * row[j];
      row[own] = rest / column[own];
    }
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::KeepEarlier);
PAIRSUM_STEP(solver::FillLocalMatrices);
PAIRSUM_STEP(solver::InvertLastRows);
}  // namespace pairsum
