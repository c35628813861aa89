// The steps that open and prune the lists that the kernels fill in a search (`CollectNear`).
#pragma once

#include "core/arithmetic.hpp"
#include "core/great_circle.hpp"
#include "core/kernel.hpp"
#include "core/metric.hpp"
#include "core/step.hpp"

namespace pairsum {

#ifdef __CUDA_ARCH__
inline constexpr bool kOnGpu = true;
#else
inline constexpr bool kOnGpu = false;
#endif

/// What the host must know of a band of targets after a launch. All are maxima.
struct BandStatus {
  std::uint64_t overflowed;  ///< A list was too short, so the band's launch is undone.
  std::uint64_t crowded;     ///< A list must be emptied before the next launch.
  std::uint64_t limit;       ///< The bits of the largest limit, as a double.
};

/// From a distance to the value that a kernel would give it, rounded up.
struct ToValue {
  PowerOfTwo to_entry{0};
  bool squares = false;
  Transform transform = Transform::none;

  [[nodiscard]] PAIRSUM_HD float operator()(double distance) const {
    if (transform == Transform::lift) return INFINITY;  // It depends on the target's length.
    if (transform == Transform::sphere) {
      distance = 2 * kEarthRadius *
                 sine_of_degrees(fmin(distance / (2 * kEarthRadius * kRadiansPerDegree), 90.0));
    }
    const double entry = to_entry(distance);
    const double value = (squares ? entry * entry : entry) * (1 + 0x1p-22);
    return value < 0x1p120 ? static_cast<float>(value) : INFINITY;
  }
};

/// A point in a search for edges between components. An edge weighs the greatest of its length and
/// its two ends' floors.
struct Vertex {
  double floor = 0;
  double radius = -1;     ///< The most that its edge may weigh, or negative if it wants none.
  Row component = 0;      ///< Any row.
  bool apart = false;     ///< Its component is large, and has open vertices.
  std::uint8_t turn = 0;  ///< Set by `Turns`.

  [[nodiscard]] PAIRSUM_HD bool is_open() const { return radius >= 0; }
};

/// The lists of the targets under way. Indices count from `near.first_target`.
struct Lists {
  CollectNear near{};
  Index targets = 0;
  Index band = 0;
  std::int32_t* kept = nullptr;    ///< The counts before the latest launch.
  std::int32_t* filled = nullptr;  ///< The exact neighbours that each target has so far.
  double* distances = nullptr;     ///< Exact ones, laid out as the lists are.
  BandStatus* status = nullptr;
  ToValue to_value{};
  /// By position, in a search for edges: those of the targets, and of the block that they meet.
  const Vertex* vertices = nullptr;
  const Vertex* source_vertices = nullptr;
  int turn = 0;

  [[nodiscard]] PAIRSUM_HD const Vertex& vertex(Index target) const {
    return vertices[near.first_target + target];
  }
  [[nodiscard]] PAIRSUM_HD bool wants_edge(Index target) const {
    return vertices != nullptr && vertex(target).is_open() && vertex(target).turn == turn;
  }
  /// A list that is at most this long has room for a whole panel, and much more.
  [[nodiscard]] PAIRSUM_HD std::int32_t roomy() const { return near.capacity / 2; }
  [[nodiscard]] PAIRSUM_HD NearSource& at(Index target, Index slot) const {
    return near.lists[near.place(target, slot)];
  }

  /// Calls `visit` with each of a list's first sources, which it may overwrite up to the present
  /// one. They are read in runs, so that a GPU waits for a run's reads together.
  template <class Visit>
  PAIRSUM_HD void for_each(Index target, Index count, Visit visit) const {
    constexpr int kRun = kOnGpu ? 8 : 1;
    const NearSource* next = &at(target, 0);
    const Index stride = Index{1} << near.interleaving;
    for (; count > 0; count -= kRun, next += kRun * stride) {
      NearSource run[kRun] = {};
      PAIRSUM_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (i < count) run[i] = next[i * stride];
      }
      PAIRSUM_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (i < count) visit(run[i]);
      }
    }
  }
};

/// An index is a target, of whole panels.
struct OpenLists {
  Lists lists{};
  float value = 0;  ///< That of the radius.
  float term = 0;   ///< Of the widening.
  /// With a screen's `packed` panels, the term grows by this share of a target's norm there.
  double share = 0;
  const std::byte* packed = nullptr;
  Index panel_bytes = 0;

  [[nodiscard]] Index indices() const { return round_up(lists.targets, kPanel); }

  PAIRSUM_HD void operator()(Index target) const {
    const double norm = packed == nullptr
                            ? 0
                            : reinterpret_cast<const float*>(
                                  packed + target / kPanel * panel_bytes)[target % kPanel];
    lists.near.widening_terms[target] = term + static_cast<float>(share * norm);
    float& limit = lists.near.limits[target];
    limit = lists.vertices == nullptr ? lists.near.widened(target, value) : -1;
    if (lists.wants_edge(target)) {
      limit = lists.near.widened(target, lists.to_value(lists.vertex(target).radius));
    }
    lists.near.counts[target] = lists.kept[target] = lists.filled[target] = 0;
  }
};
PAIRSUM_STEP(OpenLists);

/// An index is a target.
struct FindOverflows {
  Lists lists{};
  std::uint64_t mark = 1;

  [[nodiscard]] Index indices() const { return lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    if (lists.near.counts[target] <= lists.near.capacity) return;
    atomic_max(&lists.status[target / lists.band].overflowed, mark);
  }
};
PAIRSUM_STEP(FindOverflows);

/// Lowers each limit to what the `wanted` least values of its list allow, and drops the sources
/// that are beyond it. An index is a target.
struct PruneLists {
  static constexpr bool kHeavy = true;

  Lists lists{};
  Index wanted = 0;               ///< With 0, the limits stay.
  const Range* needed = nullptr;  ///< `SearchRule::needed`

  [[nodiscard]] Index indices() const { return lists.targets; }

  PAIRSUM_HD void operator()(Index target) const {
    const CollectNear& near = lists.near;
    BandStatus& status = lists.status[target / lists.band];
    float limit = near.limits[target];
    if (near.counts[target] != lists.kept[target]) {
      Index count = lesser(near.counts[target], near.capacity);
      if (lists.vertices != nullptr) weigh_edges(target, count);
      if (needed != nullptr) {
        count = keep(target, count, [&](NearSource source) {
          const Range own = needed[source.position / kPanel];
          return source.position >= own.begin && source.position < own.end;
        });
      }
      if (wanted > 0 && count >= wanted)
        limit = fminf(limit, near.widened(target, cut(target, count)));
      if (status.overflowed != 0) count = lists.kept[target];
      const std::int32_t left =
          keep(target, count, [&](NearSource source) { return source.value <= limit; });
      near.limits[target] = limit;
      near.counts[target] = lists.kept[target] = left;
      if (left > lists.roomy()) atomic_max(&status.crowded, 1);
    }
    atomic_max(&status.limit, bits_of(limit > 0 ? limit : 0));
  }

 private:
  static constexpr Index kMostPasses = 32;
  static constexpr int kTries = 8;

  /// Returns how many pass the test. A store costs a CPU less than a branch.
  template <class Test>
  [[nodiscard]] PAIRSUM_HD std::int32_t keep(Index target, Index count, Test test) const {
    std::int32_t left = 0;
    lists.for_each(target, count, [&](NearSource source) {
      if (!kOnGpu || test(source)) lists.at(target, left) = source;
      left += test(source) ? 1 : 0;
    });
    return left;
  }

  /// A source of the target's own component gets NaN, which is within no limit.
  PAIRSUM_HD void weigh_edges(Index target, Index count) const {
    const Vertex own = lists.vertex(target);
    for (Index slot = lists.kept[target]; slot < count; ++slot) {
      NearSource& source = lists.at(target, slot);
      const Vertex& other = lists.source_vertices[source.position];
      source.value = other.component == own.component
                         ? NAN
                         : fmaxf(source.value, lists.to_value(fmax(own.floor, other.floor)));
    }
  }

  /// A value that at least `wanted` in the list do not exceed, and few more. Each pass over the
  /// list tries several values and only reads, which suits the threads of a GPU.
  [[nodiscard]] PAIRSUM_HD float cut(Index target, Index count) const {
    float low = INFINITY;
    float high = 0;
    lists.for_each(target, count, [&](NearSource source) {
      low = source.value < low ? source.value : low;
      high = source.value > high ? source.value : high;
    });
    if (wanted == 1) return low;
    // Values that lie closer than this are not worth telling apart.
    const float grain = (lists.near.widened(target, low) - (low > 0 ? low : 0)) / 8;
    for (Index within = count, passes = 0;
         within > wanted + wanted / 8 && high - low > grain && passes < kMostPasses; ++passes) {
      const float step = (high - low) / (kTries + 1);
      float tried[kTries];
      PAIRSUM_UNROLL
      for (int i = 0; i < kTries; ++i) tried[i] = low + static_cast<float>(i + 1) * step;
      std::int32_t counts[kTries] = {};
      lists.for_each(target, count, [&](NearSource source) {
        PAIRSUM_UNROLL
        for (int i = 0; i < kTries; ++i) counts[i] += source.value <= tried[i] ? 1 : 0;
      });
      PAIRSUM_UNROLL
      for (int i = kTries - 1; i >= 0; --i) {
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

/// Counts the points at each end of a panel that equal the point before them, and have a higher
/// row. An index is a held panel.
struct CountRepeats {
  Reals points{};
  Range held{};
  Index dim = 0;
  const Row* rows = nullptr;
  std::int64_t* counts = nullptr;  ///< For all panels: at the start, and at the end.

  [[nodiscard]] Index indices() const { return ceil_div(held.size(), kPanel); }

  PAIRSUM_HD void operator()(Index panel) const {
    const Range own = run_of(panel, kPanel, held.size());
    Index leading = 0;
    while (leading < own.size() && repeats(own.begin + leading)) ++leading;
    Index trailing = leading == own.size() ? leading : 0;
    while (trailing < own.size() && repeats(own.end - 1 - trailing)) ++trailing;
    counts[2 * (held.begin / kPanel + panel)] = leading;
    counts[2 * (held.begin / kPanel + panel) + 1] = trailing;
  }

 private:
  [[nodiscard]] PAIRSUM_HD bool repeats(Index point) const {
    if (point == 0) return false;
    for (Index f = 0; f < dim; ++f) {
      if (points[exact_offset(point, f, dim)] != points[exact_offset(point - 1, f, dim)])
        return false;
    }
    return rows[point] > rows[point - 1];
  }
};
PAIRSUM_STEP(CountRepeats);

}  // namespace pairsum
