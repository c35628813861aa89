// Which districts (points/districts.hpp) a search's targets need. For a target x with the centre a
// and a source y with the centre b,
//
//   (‖x - b‖² - ‖x - a‖²) + (‖y - a‖² - ‖y - b‖²) = 2·(x - y)·(a - b) ≤ 2·‖x - y‖·‖a - b‖.
//
// So x needs no source of b if its own *excess*, and the least excess among those sources, add up
// to more than its limit allows. The device tests each target against each district.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/schedule/walk.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum::engine {

/// The districts that each band needs. Without marks, it needs all.
struct DistrictMarks {
  const std::uint64_t* marks = nullptr;
  Index words = 0;  ///< For each band.
  const Index* starts = nullptr;
  const std::int32_t* of_run = nullptr;
  Index runs = 0;

  [[nodiscard]] Verdict judge(Index band, Range node) const {
    if (marks == nullptr) return Verdict::compute;
    const auto needs = [&](Index run) {
      return (marks[band * words + of_run[run] / 64] >> of_run[run] % 64 & 1) != 0;
    };
    const Index first = last_up_to(starts, runs, node.begin);
    for (Index run = first + 1; run < runs && starts[run] < node.end; ++run) {
      if (needs(run) != needs(first)) return Verdict::split;
    }
    return needs(first) ? Verdict::compute : Verdict::skip;
  }
};

/// For the targets that have lists. At first they need all districts.
class Planes {
 public:
  Planes(const PreparedPoints& points, const Lists& lists);

  /// Counts a launch after which the lists were pruned, and tests the targets anew once the
  /// launches have cost more than that does.
  void follow(std::span<const Task> tasks);

  /// On the host, until the next `follow`.
  [[nodiscard]] DistrictMarks marks() const;

 private:
  void mark();

  const PreparedPoints& points_;
  const Lists& lists_;
  Index words_ = 0;  ///< For each band.
  Index pairs_ = 0;
  Index next_test_ = std::numeric_limits<Index>::max();  ///< In those pairs.
  std::vector<std::uint64_t> marks_{};
};

}  // namespace pairsum::engine
