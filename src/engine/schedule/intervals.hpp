// Sets of numbered units of work, such as cells, held as intervals.
#pragma once

#include <functional>
#include <vector>

#include "core/host_device.hpp"

namespace pairsum::engine {

/// Rising, disjoint and not empty.
using Intervals = std::vector<Range>;

/// The work in all units below a number, in pairs of points.
using WorkBefore = std::function<Index(Index)>;

/// Empty, with `begin == end`, if they do not meet.
PAIRSUM_HD Range overlap(Range a, Range b) {
  const Index begin = a.begin > b.begin ? a.begin : b.begin;
  const Index end = a.end < b.end ? a.end : b.end;
  return {begin, end > begin ? end : begin};
}

inline Range operator+(Range range, Index shift) {
  return {range.begin + shift, range.end + shift};
}

/// Adds units that lie above all those in the set.
void append(Intervals& units, Range more);
/// The set that any list of intervals covers.
Intervals united(std::vector<Range> ranges);
Intervals without(const Intervals& units, const Intervals& removed);

Index work_in(const Intervals& units, const WorkBefore& before);
/// One of `parts` consecutive shares of about equal work.
Intervals share_of(const Intervals& units, const WorkBefore& before, int part, int parts);
/// The first units, with about `work` in them: at least one, if there is one.
Intervals front_of(const Intervals& units, const WorkBefore& before, double work);

}  // namespace pairsum::engine
