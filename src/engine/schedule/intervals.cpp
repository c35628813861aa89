#include "engine/schedule/intervals.hpp"

#include <algorithm>

namespace pairsum::engine {
namespace {

Intervals clipped(const Intervals& units, Range bounds) {
  Intervals result;
  for (const Range range : units) append(result, overlap(range, bounds));
  return result;
}

/// The boundary between units that has the nearest to `work` below it.
Index boundary_after(const Intervals& units, const WorkBefore& before, double work) {
  for (const Range range : units) {
    const Index base = before(range.begin);
    const auto up_to = [&](Index unit) { return static_cast<double>(before(unit) - base); };
    if (work >= up_to(range.end)) {
      work -= up_to(range.end);
      continue;
    }
    Range search = range;
    while (search.size() > 1) {
      const Index middle = search.begin + search.size() / 2;
      (up_to(middle) <= work ? search.begin : search.end) = middle;
    }
    return work - up_to(search.begin) <= up_to(search.end) - work ? search.begin : search.end;
  }
  return units.back().end;
}

}  // namespace

void append(Intervals& units, Range more) {
  if (more.size() <= 0) return;
  if (!units.empty() && more.begin <= units.back().end) {
    units.back().end = std::max(units.back().end, more.end);
  } else {
    units.push_back(more);
  }
}

Intervals united(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  Intervals result;
  for (const Range range : ranges) append(result, range);
  return result;
}

Intervals without(const Intervals& units, const Intervals& removed) {
  Intervals result;
  auto first = removed.begin();
  for (Range range : units) {
    while (first != removed.end() && first->end <= range.begin) ++first;
    for (auto gap = first; gap != removed.end() && gap->begin < range.end; ++gap) {
      append(result, {range.begin, gap->begin});
      range.begin = gap->end;
    }
    append(result, range);
  }
  return result;
}

Index work_in(const Intervals& units, const WorkBefore& before) {
  Index work = 0;
  for (const Range range : units) work += before(range.end) - before(range.begin);
  return work;
}

Intervals share_of(const Intervals& units, const WorkBefore& before, int part, int parts) {
  if (units.empty()) return {};
  const auto work = static_cast<double>(work_in(units, before));
  const auto start_of = [&](int share) {
    if (share == 0) return units.front().begin;
    return share == parts ? units.back().end : boundary_after(units, before, work * share / parts);
  };
  return clipped(units, {start_of(part), start_of(part + 1)});
}

Intervals front_of(const Intervals& units, const WorkBefore& before, double work) {
  if (units.empty()) return {};
  return clipped(units, {0, std::max(boundary_after(units, before, work), units[0].begin + 1)});
}

}  // namespace pairsum::engine
