// Lists of different lengths, one for each point of a sharded set, on their way between the order
// of the places and that of the input's rows.
#pragma once

#include "engine/points/point_set.hpp"

namespace pairsum::engine {

/// Where each of some lists starts, and the end.
std::vector<Index> starts_of(const std::vector<Index>& lengths);

class UnevenLists {
 public:
  /// Collective. The `lengths` are those of the rows whose numbers are the held positions.
  UnevenLists(const Runtime& runtime, const PointSet& set, const std::vector<Index>& lengths);

  /// By place, or by row unless the set is sharded.
  [[nodiscard]] const std::vector<Index>& starts() const { return starts_; }

  /// Collective. Moves the lists' words between two arrays on the device.
  void move(const Lines& by_place, const Lines& by_row, bool to_rows) const;

 private:
  const Runtime& runtime_;
  const PointSet& set_;
  std::vector<Index> starts_;
  std::vector<Index> row_starts_{};  ///< By place: where its list starts on its row's rank.
};

}  // namespace pairsum::engine
