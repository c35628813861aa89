// The steps of a search that compute distances in float64, and rank a list's sources by them.
#pragma once

#include "core/pair_loop.hpp"
#include "core/step.hpp"
#include "engine/search/exact_distance.hpp"
#include "engine/search/list_steps.hpp"

namespace pairsum {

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

  PAIRSUM_HD void put(Index place, double distance, Index row) const {
    distances[place] = distance;
    rows[place] = row;
  }
};

/// What a search keeps for each target.
struct Found {
  double radius = INFINITY;
  Index k = 0;                    ///< If not 0, every target has this much room.
  const Index* starts = nullptr;  ///< Otherwise. Without these, the neighbours are only counted.
  double* distances = nullptr;
  std::int64_t* rows = nullptr;  ///< Or the counts.
  bool without_own_row = false;
  bool by_place = false;  ///< For sharded targets. Otherwise it goes by the input's row.

  [[nodiscard]] PAIRSUM_HD bool only_counts() const { return k == 0 && starts == nullptr; }
  [[nodiscard]] PAIRSUM_HD Ranking of(Index row) const {
    if (only_counts()) return {nullptr, nullptr, 0};
    const Index start = k > 0 ? row * k : starts[row];
    return {distances + start, rows + start, k > 0 ? k : starts[row + 1] - start};
  }
};

/// The lists that are emptied into the rankings: all, or the crowded ones.
struct ChosenLists {
  Lists lists{};
  Found found{};
  const Row* target_rows = nullptr;  ///< From the first target on.
  Index first_place = 0;             ///< That of the first target.
  const Row* source_rows = nullptr;  ///< From `first_source` on.
  Index first_source = 0;
  bool all = false;
  /// If no more sources will come: lists up to this long are ranked by `PlaceLists`.
  Index most_placed = 0;

  /// Where its results lie among those of all targets.
  [[nodiscard]] PAIRSUM_HD Index slot_of(Index target) const {
    return found.by_place ? first_place + target : target_rows[target];
  }
  [[nodiscard]] PAIRSUM_HD Ranking ranking(Index target) const { return found.of(slot_of(target)); }
  [[nodiscard]] PAIRSUM_HD Row row_of(Index source) const {
    return source_rows[source - first_source];
  }
  [[nodiscard]] PAIRSUM_HD bool is_placed(Index target) const {
    return lists.kept[target] <= most_placed && lists.filled[target] == 0;
  }
  [[nodiscard]] PAIRSUM_HD Index count(Index target) const {
    return all || lists.kept[target] > lists.roomy() ? lists.kept[target] : 0;
  }
};

/// Copies points to a row-major array. An index is a run of features of a point.
struct CopyToRows {
  static constexpr Index kRun = ExactDistance::kRun;

  Reals exact{};
  Index count = 0;
  Index dim = 0;
  Reals rows{};

  [[nodiscard]] Index indices() const { return count * ceil_div(dim, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    exact.single ? copy<float>(i % count, i / count * kRun)
                 : copy<double>(i % count, i / count * kRun);
  }

 private:
  /// A run is written at once, since the next thread's lies a row away.
  template <class T>
  PAIRSUM_HD void copy(Index point, Index first) const {
    const T* from = static_cast<const T*>(exact.data) + exact_offset(point, first, dim);
    ExactDistance::Run<T> run{};
    PAIRSUM_UNROLL
    for (int k = 0; k < kRun; ++k) run.at[k] = first + k < dim ? from[k * kPanel] : 0;
    static_cast<ExactDistance::Run<T>*>(rows.data)[point * ceil_div(dim, kRun) + first / kRun] =
        run;
  }
};
PAIRSUM_STEP(CopyToRows);

/// Computes the exact distances, or NaN for a source that cannot be a neighbour. An index is one of
/// the interleaved workers of a target.
struct MeasureLists {
  ChosenLists chosen{};
  ExactDistance distance{};
  Reals targets{};  ///< From the first target on.
  Reals sources{};  ///< From the first source on; row-major if `distance.y_stride` is 1.
  int sharing = 0;  ///< A target has 2 to this power workers.

  [[nodiscard]] Index indices() const { return chosen.lists.targets << sharing; }

  template <bool OnSphere = false>
  PAIRSUM_HD void operator()(Index i) const {
    const Lists& lists = chosen.lists;
    const Index target = i >> sharing;
    const Index count = chosen.count(target);
    if (count == 0) return;
    const Ranking ranking = chosen.ranking(target);
    // Under dot the targets are a set of their own, and a distance may be negative.
    const bool dot = distance.transform == Transform::lift;
    // This keeps many equal points from costing all their features.
    const bool full = !dot && ranking.room > 0 && lists.filled[target] == ranking.room;
    for (Index slot = i - (target << sharing); slot < count; slot += Index{1} << sharing) {
      const Index source = lists.at(target, slot).position;
      const bool own = dot ? chosen.row_of(source) == chosen.target_rows[target]
                           : source == lists.near.first_target + target;
      double result = NAN;
      if (!(own && chosen.found.without_own_row) &&
          (!full || ranking.before(0, chosen.row_of(source), 0))) {
        result = OnSphere         ? arc(target, source)
                 : targets.single ? measure<float>(target, source)
                                  : measure<double>(target, source);
        if (lists.vertices != nullptr) {
          result =
              fmax(result, fmax(lists.vertex(target).floor, lists.source_vertices[source].floor));
        }
      }
      lists.distances[lists.near.place(target, slot)] = result;
    }
  }

 private:
  [[nodiscard]] PAIRSUM_HD double arc(Index target, Index source) const {
    const Reals x = targets.from(exact_offset(target, 0, distance.dim));
    const Reals y = sources.from(exact_offset(source - chosen.first_source, 0, distance.dim));
    return great_circle(x[0], y[0], x[kPanel] - y[kPanel]);
  }

  template <class T>
  [[nodiscard]] PAIRSUM_HD double measure(Index target, Index source) const {
    const Index point = source - chosen.first_source;
    const Index offset = distance.y_stride == 1
                             ? point * round_up(distance.dim, ExactDistance::kRun)
                             : exact_offset(point, 0, distance.dim);
    return distance(static_cast<const T*>(targets.data) + exact_offset(target, 0, distance.dim),
                    static_cast<const T*>(sources.data) + offset);
  }
};
PAIRSUM_STEP(MeasureLists);

/// A step of its own, since its series would take a GPU's registers from every other metric.
struct MeasureArcs : MeasureLists {
  static constexpr bool kHeavy = true;

  PAIRSUM_HD void operator()(Index i) const { MeasureLists::operator()<true>(i); }
};
PAIRSUM_STEP(MeasureArcs);

/// Finds each source's place by counting those before it. That is quadratic, but unlike a heap it
/// lets many threads share a list and read in order. An index is one of the workers of a target,
/// which are interleaved as the lists are.
struct PlaceLists {
  static constexpr bool kHeavy = true;
  static constexpr int kRun = 4;

  ChosenLists chosen{};
  Index workers = 1;

  [[nodiscard]] Index indices() const { return round_up(chosen.lists.targets, kPanel) * workers; }

  PAIRSUM_HD void operator()(Index i) const {
    const Lists& lists = chosen.lists;
    const Index stride = Index{1} << lists.near.interleaving;
    const Index target = i / (stride * workers) * stride + i % stride;
    if (target >= lists.targets || !chosen.is_placed(target)) return;
    const Index count = lists.kept[target];
    const Ranking ranking = chosen.ranking(target);
    const double* distances = lists.distances + lists.near.place(target, 0);
    const auto row_of = [&](Index slot) { return chosen.row_of(lists.at(target, slot).position); };
    for (Index first = i / stride % workers * kRun; first < count; first += workers * kRun) {
      double own[kRun];
      std::int32_t nearer[kRun] = {};
      std::int32_t as_near[kRun] = {};
      PAIRSUM_UNROLL
      for (int k = 0; k < kRun; ++k)
        own[k] = first + k < count ? distances[(first + k) * stride] : NAN;
      for (Index slot = 0; slot < count; ++slot) {
        const double other = distances[slot * stride];
        PAIRSUM_UNROLL
        for (int k = 0; k < kRun; ++k) {
          nearer[k] += other < own[k] ? 1 : 0;
          as_near[k] += other == own[k] ? 1 : 0;
        }
      }
      PAIRSUM_UNROLL
      for (int k = 0; k < kRun; ++k) {
        Index place = nearer[k];
        if (!(own[k] <= chosen.found.radius) || place >= ranking.room) continue;
        const Row row = row_of(first + k);
        for (Index slot = 0; as_near[k] > 1 && slot < count; ++slot) {
          if (distances[slot * stride] == own[k] && row_of(slot) < row) ++place;
        }
        if (place < ranking.room) ranking.put(place, own[k], row);
      }
    }
  }
};
PAIRSUM_STEP(PlaceLists);

/// An index is a target.
struct RankLists {
  ChosenLists chosen{};

  [[nodiscard]] Index indices() const { return chosen.lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const Lists& lists = chosen.lists;
    const Found& found = chosen.found;
    const Index count = chosen.count(target);
    if (count == 0 || chosen.is_placed(target)) return;
    const Ranking ranking = chosen.ranking(target);
    std::int32_t size = lists.filled[target];
    for (Index slot = 0; slot < count; ++slot) {
      const double distance = lists.distances[lists.near.place(target, slot)];
      if (!(distance <= found.radius)) continue;
      const Index row = chosen.row_of(lists.at(target, slot).position);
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
    limit = fminf(limit, lists.near.widened(target, lists.to_value(ranking.distances[0])));
  }
};
PAIRSUM_STEP(RankLists);

/// An index is a target.
struct CloseLists {
  ChosenLists chosen{};

  [[nodiscard]] Index indices() const { return chosen.lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const Found& found = chosen.found;
    const Index size = chosen.lists.filled[target];
    if (found.only_counts()) {
      found.rows[chosen.slot_of(target)] = size;
    } else if (size == 0 && chosen.lists.wants_edge(target)) {
      found.rows[chosen.slot_of(target)] = -1;
    } else {
      chosen.ranking(target).sort(size);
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
      const auto difference = [&](int, Index f) {
        return exact[exact_offset(source, f, dim)] - targets[target * dim + f];
      };
      double sum[1];
      sum_terms(term, dim, difference, sum);
      count += sum[0] <= limit ? 1 : 0;
    }
    if (count > 0) atomic_add(counts + target, count);
  }
};
PAIRSUM_STEP(CountWithin);

}  // namespace pairsum
