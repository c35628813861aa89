// Labels, turned into what the engine wants. Each rank keeps those of the rows that it gave.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/runtime/runtime.hpp"
#include "pairsum/analysis.hpp"

namespace pairsum::analysis {

struct Grouping {
  Groups groups{};
  std::vector<std::int32_t>
      codes{};  ///< For each of this rank's rows, its group's place in `groups`.
  Range rows{};
  Index points = 0;  ///< Of all ranks.

  [[nodiscard]] Index count() const { return std::ssize(groups.labels); }
  /// Each group's places in `codes`, rising.
  [[nodiscard]] std::vector<std::vector<Index>> members() const;
  /// Collective. The groups of some of those places alone, labelled by their codes here.
  [[nodiscard]] Grouping among(const engine::Runtime& runtime, std::span<const Index> places) const;
  /// The codes as one of a job's inputs.
  [[nodiscard]] MatrixView view() const;
};

/// For a rank alone.
Grouping group_by(Labels labels);

/// Collective. Of rank 0's labels, or with local points of every rank's, once they are known to
/// fit.
Grouping share_grouping(const engine::Runtime& runtime, const MatrixView& points, Labels labels);

}  // namespace pairsum::analysis
