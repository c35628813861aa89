// Sets of numbered units of work, such as cells, held as intervals.
#pragma once

#include <functional>
#include <vector>

#include "core/portable.hpp"

namespace pairsum::engine {

/// Rising, disjoint and not empty.
using Units = std::vector<Range>;

/// The work in all units below a number, in pairs of points.
using WorkBefore = std::function<Index(Index)>;

/// Empty, with `begin == end`, if they do not meet.
Range overlap(Range a, Range b);

/// Adds units that lie above all those in the set.
void append(Units& units, Range more);
/// The set that any list of intervals covers.
Units united(std::vector<Range> ranges);
Units without(const Units& units, const Units& removed);

Index work_in(const Units& units, const WorkBefore& before);
/// One of `parts` consecutive shares of about equal work.
Units share_of(const Units& units, const WorkBefore& before, int part, int parts);
/// The first units, with about `work` in them: at least one, if there is one.
Units front_of(const Units& units, const WorkBefore& before, double work);

}  // namespace pairsum::engine
