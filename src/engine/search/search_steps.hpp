// The steps of a search, which work on the lists that the kernels fill (`CollectNear`).
#pragma once

#include "core/step.hpp"
#include "engine/search/exact_distance.hpp"

namespace pairsum {

/// What the host must know of a band of targets after a launch. All are maxima.
struct BandNews {
  std::uint64_t overflowed;  ///< A list was too short, so the band's launch is undone.
  std::uint64_t crowded;     ///< A list must be emptied before the next launch.
  std::uint64_t limit;       ///< The bits of the largest limit, as a double.
};

/// The lists of the targets under way. Indices count from `near.first_target`.
struct Lists {
  CollectNear near{};
  Index targets = 0;
  Index band = 0;
  std::int32_t* kept = nullptr;    ///< The counts before the latest launch.
  std::int32_t* filled = nullptr;  ///< The exact neighbours that each target has so far.
  double* distances = nullptr;     ///< Exact ones, laid out as the lists are.
  BandNews* news = nullptr;

  /// A list that is at most this long has room for a whole panel, and much more.
  [[nodiscard]] PAIRSUM_HD std::int32_t roomy() const { return near.capacity / 2; }
  [[nodiscard]] PAIRSUM_HD NearSource& at(Index target, Index slot) const {
    return near.lists[near.place(target, slot)];
  }
};

/// An index is a target, of whole panels.
struct OpenLists {
  Lists lists{};
  float value = 0;  ///< That of the radius.
  float term = 0;   ///< Of the widening.
  /// With a centre, the term grows by this share of a target's squared distance from it.
  double share = 0;
  const double* centre = nullptr;
  Reals targets{};
  Index dim = 0;

  [[nodiscard]] Index indices() const { return round_up(lists.targets, kPanel); }

  PAIRSUM_HD void operator()(Index target) const {
    double norm = 0;
    for (Index f = 0; centre != nullptr && f < dim; ++f) {
      const double offset = targets[exact_offset(target, f, dim)] - centre[f];
      norm += offset * offset;
    }
    lists.near.widening_terms[target] = term + static_cast<float>(share * norm);
    lists.near.limits[target] = lists.near.widened(target, value);
    lists.near.counts[target] = lists.kept[target] = lists.filled[target] = 0;
  }
};
PAIRSUM_STEP(OpenLists);

/// An index is a target.
struct FindOverflows {
  Lists lists{};

  [[nodiscard]] Index indices() const { return lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    if (lists.near.counts[target] <= lists.near.capacity) return;
    atomic_max(&lists.news[target / lists.band].overflowed, 1);
  }
};
PAIRSUM_STEP(FindOverflows);

/// Lowers each limit to what the `wanted` least values of its list allow, and drops the sources
/// that are beyond it. An index is a target.
struct PruneLists {
  Lists lists{};
  Index wanted = 0;  ///< With 0, the limits stay.

  [[nodiscard]] Index indices() const { return lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const CollectNear& near = lists.near;
    BandNews& news = lists.news[target / lists.band];
    float limit = near.limits[target];
    if (near.counts[target] != lists.kept[target]) {
      Index count = lesser(near.counts[target], near.capacity);
      if (wanted > 0 && count >= wanted)
        limit = fminf(limit, near.widened(target, cut(target, count)));
      if (news.overflowed != 0) count = lists.kept[target];
      std::int32_t left = 0;
      for (Index slot = 0; slot < count; ++slot) {
        const NearSource source = lists.at(target, slot);
        if (source.value <= limit) lists.at(target, left++) = source;
      }
      near.limits[target] = limit;
      near.counts[target] = lists.kept[target] = left;
      if (left > lists.roomy()) atomic_max(&news.crowded, 1);
    }
    atomic_max(&news.limit, bits_of(limit));
  }

 private:
  static constexpr Index kMostPasses = 48;

  /// A value that at least `wanted` in the list do not exceed, and few more. Each pass over the
  /// list tries three values and only reads, which suits the threads of a GPU.
  [[nodiscard]] PAIRSUM_HD float cut(Index target, Index count) const {
    float low = INFINITY;
    float high = 0;
    for (Index slot = 0; slot < count; ++slot) {
      const float value = lists.at(target, slot).value;
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    if (wanted == 1) return low;
    // Values that lie closer than this are not worth telling apart.
    const float grain = (lists.near.widened(target, low) - (low > 0 ? low : 0)) / 8;
    for (Index within = count, passes = 0;
         within > wanted + wanted / 8 && high - low > grain && passes < kMostPasses; ++passes) {
      const float step = (high - low) / 4;
      const float tried[3] = {low + step, low + 2 * step, low + 3 * step};
      std::int32_t counts[3] = {};
      for (Index slot = 0; slot < count; ++slot) {
        const float value = lists.at(target, slot).value;
        PAIRSUM_UNROLL
        for (int i = 0; i < 3; ++i) counts[i] += value <= tried[i] ? 1 : 0;
      }
      PAIRSUM_UNROLL
      for (int i = 2; i >= 0; --i) {
        if (counts[i] >= wanted) {
          high = tried[i];
          within = counts[i];
        } else if (tried[i] > low) {
          low = tried[i];
        }
      }
    }
    return high;
  }
};
PAIRSUM_STEP(PruneLists);

/// One target's neighbours. While the search lasts they are a heap, with the last in rank on top.
struct Ranking {
  double* distances;
  std::int64_t* rows;
  Index room;

  [[nodiscard]] PAIRSUM_HD bool before(double distance, Index row, Index place) const {
    return distance < distances[place] || (distance == distances[place] && row < rows[place]);
  }

  /// Adds to a heap of `size`, which is below the room.
  PAIRSUM_HD void push(double distance, Index row, Index size) const {
    Index place = size;
    for (; place > 0 && !before(distance, row, (place - 1) / 2); place = (place - 1) / 2) {
      put(place, distances[(place - 1) / 2], rows[(place - 1) / 2]);
    }
    put(place, distance, row);
  }

  PAIRSUM_HD void replace_top(double distance, Index row, Index size) const {
    Index place = 0;
    for (Index child = 1; child < size; place = child, child = 2 * child + 1) {
      if (child + 1 < size && before(distances[child], rows[child], child + 1)) ++child;
      if (!before(distance, row, child)) break;
      put(place, distances[child], rows[child]);
    }
    put(place, distance, row);
  }

  PAIRSUM_HD void sort(Index size) const {
    for (Index last = size - 1; last > 0; --last) {
      const double distance = distances[last];
      const Index row = rows[last];
      put(last, distances[0], rows[0]);
      replace_top(distance, row, last);
    }
  }

 private:
  PAIRSUM_HD void put(Index place, double distance, Index row) const {
    distances[place] = distance;
    rows[place] = row;
  }
};

/// What a search keeps, by the input's row of each target.
struct Found {
  double radius = INFINITY;
  Index k = 0;                    ///< If not 0, every target has this much room.
  const Index* starts = nullptr;  ///< Otherwise. Without these, the neighbours are only counted.
  double* distances = nullptr;
  std::int64_t* rows = nullptr;  ///< Or the counts.

  [[nodiscard]] PAIRSUM_HD bool only_counts() const { return k == 0 && starts == nullptr; }
  [[nodiscard]] PAIRSUM_HD Ranking of(Index row) const {
    if (only_counts()) return {nullptr, nullptr, 0};
    const Index start = k > 0 ? row * k : starts[row];
    return {distances + start, rows + start, k > 0 ? k : starts[row + 1] - start};
  }
};

/// The lists that are emptied into the rankings: all, or the crowded ones.
struct Emptying {
  Lists lists{};
  Found found{};
  const Row* target_rows = nullptr;  ///< From the first target on.
  const Row* source_rows = nullptr;
  bool all = false;

  [[nodiscard]] PAIRSUM_HD Index count(Index target) const {
    return all || lists.kept[target] > lists.roomy() ? lists.kept[target] : 0;
  }
};

/// Copies points to a row-major array. An index is a run of features of a point.
struct CopyToRows {
  static constexpr Index kRun = 8;

  Reals exact{};
  Index count = 0;
  Index dim = 0;
  Reals rows{};

  [[nodiscard]] Index indices() const { return count * ceil_div(dim, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index point = i % count;
    const Range features = run_of(i / count, kRun, dim);
    for (Index f = features.begin; f < features.end; ++f) {
      rows.set(point * dim + f, exact[exact_offset(point, f, dim)]);
    }
  }
};
PAIRSUM_STEP(CopyToRows);

/// Computes the exact distances, or NaN for a source that cannot be a neighbour. An index is one of
/// the interleaved workers of a target.
struct MeasureLists {
  Emptying emptying{};
  ExactDistance distance{};
  Reals targets{};  ///< From the first target on.
  Reals sources{};  ///< From `first_source` on; row-major if `distance.y_stride` is 1.
  Index first_source = 0;
  bool same_points = false;
  int sharing = 0;  ///< A target has 2 to this power workers.

  [[nodiscard]] Index indices() const { return emptying.lists.targets << sharing; }

  PAIRSUM_HD void operator()(Index i) const {
    const Lists& lists = emptying.lists;
    const Index target = i >> sharing;
    const Index count = emptying.count(target);
    if (count == 0) return;
    const Ranking ranking = emptying.found.of(emptying.target_rows[target]);
    // This keeps many equal points from costing all their features.
    const bool full = ranking.room > 0 && lists.filled[target] == ranking.room;
    for (Index slot = i - (target << sharing); slot < count; slot += Index{1} << sharing) {
      const Index source = lists.at(target, slot).position;
      const bool out = (same_points && source == lists.near.first_target + target) ||
                       (full && !ranking.before(0, emptying.source_rows[source], 0));
      lists.distances[lists.near.place(target, slot)] = out ? NAN
                                                        : targets.single
                                                            ? measure<float>(target, source)
                                                            : measure<double>(target, source);
    }
  }

 private:
  template <class T>
  [[nodiscard]] PAIRSUM_HD double measure(Index target, Index source) const {
    const Index point = source - first_source;
    const Index offset =
        distance.y_stride == 1 ? point * distance.dim : exact_offset(point, 0, distance.dim);
    return distance(static_cast<const T*>(targets.data) + exact_offset(target, 0, distance.dim),
                    static_cast<const T*>(sources.data) + offset);
  }
};
PAIRSUM_STEP(MeasureLists);

/// From a distance to the value that a kernel would give it, rounded up.
struct ToValue {
  PowerOfTwo to_entry{0};
  bool squares = false;

  [[nodiscard]] PAIRSUM_HD float operator()(double distance) const {
    const double entry = to_entry(distance);
    const double value = (squares ? entry * entry : entry) * (1 + 0x1p-22);
    return value < 0x1p120 ? static_cast<float>(value) : INFINITY;
  }
};

/// An index is a target.
struct RankLists {
  Emptying emptying{};
  ToValue to_value{};

  [[nodiscard]] Index indices() const { return emptying.lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const Lists& lists = emptying.lists;
    const Found& found = emptying.found;
    const Index count = emptying.count(target);
    if (count == 0) return;
    const Ranking ranking = found.of(emptying.target_rows[target]);
    std::int32_t size = lists.filled[target];
    for (Index slot = 0; slot < count; ++slot) {
      const double distance = lists.distances[lists.near.place(target, slot)];
      if (!(distance <= found.radius)) continue;
      const Index row = emptying.source_rows[lists.at(target, slot).position];
      if (found.only_counts()) {
        ++size;
      } else if (size < ranking.room) {
        ranking.push(distance, row, size++);
      } else if (size > 0 && ranking.before(distance, row, 0)) {
        ranking.replace_top(distance, row, size);
      }
    }
    lists.filled[target] = size;
    lists.near.counts[target] = lists.kept[target] = 0;
    if (size == 0 || size != ranking.room) return;
    float& limit = lists.near.limits[target];
    limit = fminf(limit, lists.near.widened(target, to_value(ranking.distances[0])));
  }
};
PAIRSUM_STEP(RankLists);

/// An index is a target.
struct CloseLists {
  Emptying emptying{};

  [[nodiscard]] Index indices() const { return emptying.lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const Found& found = emptying.found;
    const Index size = emptying.lists.filled[target];
    if (found.only_counts()) {
      found.rows[emptying.target_rows[target]] = size;
    } else {
      found.of(emptying.target_rows[target]).sort(size);
    }
  }
};
PAIRSUM_STEP(CloseLists);

/// Counts the held sources whose value for each of a few targets is at most a limit. An index is a
/// run of sources for one target.
struct CountWithin {
  static constexpr Index kRun = 32;

  Reals exact{};
  Index sources = 0;
  Index dim = 0;
  Term term = Term::square;
  const double* targets = nullptr;  ///< Row-major.
  Index target_count = 0;
  double limit = 0;
  std::int64_t* counts = nullptr;

  [[nodiscard]] Index indices() const { return ceil_div(sources, kRun) * target_count; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index target = i % target_count;
    const Range run = run_of(i / target_count, kRun, sources);
    Index count = 0;
    for (Index source = run.begin; source < run.end; ++source) {
      double sum = 0;
      for (Index f = 0; f < dim && sum <= limit; ++f) {
        const double difference = exact[exact_offset(source, f, dim)] - targets[target * dim + f];
        sum += term == Term::absolute ? fabs(difference) : difference * difference;
      }
      count += sum <= limit ? 1 : 0;
    }
    if (count > 0) atomic_add(counts + target, count);
  }
};
PAIRSUM_STEP(CountWithin);

}  // namespace pairsum
