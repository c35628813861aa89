// The steps that bring points into `Points::exact`. Positions count from the start of the array.
#pragma once

#include "core/element.hpp"
#include "core/kernel.hpp"
#include "core/steps/common.hpp"

namespace pairsum {

/// Rounds rows of any matrix to a row-major array. An index is a run of elements.
struct ConvertRows {
  Elements from{};
  const Row* order = nullptr;  ///< The matrix's row for each of `rows`, if not that row itself.
  Range rows{};
  Index columns = 0;
  Reals to{};  ///< Null if only the checksum is wanted.
  Index to_stride = 0;
  std::int64_t* checksum = nullptr;  ///< Optional.
  Index run = 16;

  [[nodiscard]] Index indices() const { return ceil_div(rows.size() * columns, run); }

  PAIRSUM_HD void operator()(Index i) const {
    const Range elements = run_of(i, run, rows.size() * columns);
    std::uint64_t sum = 0;
    for (Index row = elements.begin / columns; row * columns < elements.end; ++row) {
      const Index start = row * columns;
      const Range part{elements.begin > start ? elements.begin - start : 0,
                       lesser(columns, elements.end - start)};
      sum += to.single ? convert<float>(row, part) : convert<double>(row, part);
    }
    if (checksum != nullptr) atomic_add(checksum, static_cast<std::int64_t>(sum));
  }

 private:
  /// Plain rows get loops of their own, which run at the speed of memory.
  template <class T>
  [[nodiscard]] PAIRSUM_HD std::uint64_t convert(Index row, Range part) const {
    const Index source = order != nullptr ? order[rows.begin + row] : rows.begin + row;
    if (const auto* doubles = from.plain_row<double>(source)) {
      return copy<T>(row, part, [doubles](Index column) { return doubles[column]; });
    }
    if (const auto* floats = from.plain_row<float>(source)) {
      return copy<T>(row, part, [floats](Index column) { return floats[column]; });
    }
    return copy<T>(row, part, [this, source](Index column) { return from(source, column); });
  }

  template <class T, class Read>
  [[nodiscard]] PAIRSUM_HD std::uint64_t copy(Index row, Range part, Read read) const {
    T* const out = to.data != nullptr ? static_cast<T*>(to.data) + row * to_stride : nullptr;
    const Index start = (rows.begin + row) * columns;
    const bool checks = checksum != nullptr;
    std::uint64_t sum = 0;
    for (Index column = part.begin; column < part.end; ++column) {
      const auto value = static_cast<T>(read(column));
      if (out != nullptr) out[column] = value;
      if (checks) sum += checksum_term(start + column, value);
    }
    return sum;
  }
};

/// Transposes row-major points into panels. An index is one point's run of features.
struct StoreRows {
  static constexpr Index kRun = 16;

  Reals rows{};
  Reals exact{};
  Range positions{};
  Index dim = 0;

  [[nodiscard]] Index indices() const { return positions.size() * ceil_div(dim, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index row = i % positions.size();
    const Range features = run_of(i / positions.size(), kRun, dim);
    for (Index feature = features.begin; feature < features.end; ++feature) {
      exact.set(exact_offset(positions.begin + row, feature, dim), rows[row * dim + feature]);
    }
  }
};

struct FeatureSurvey {
  std::uint64_t highest;    ///< A key.
  std::uint64_t lowest;     ///< A key's complement.
  std::uint64_t first_bad;  ///< The complement of the first element that is not finite, or 0.
  std::int64_t checksum;
};

/// An index is one feature of one panel.
struct SurveyPoints {
  Reals exact{};
  Range positions{};  ///< Those that the array holds, among all points.
  Index dim = 0;
  FeatureSurvey* features = nullptr;

  [[nodiscard]] Index indices() const { return ceil_div(positions.size(), kPanel) * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index feature = i % dim;
    const Range points = run_of(i / dim, kPanel, positions.size());
    FeatureSurvey& survey = features[feature];
    double highest = exact[i * kPanel];
    double lowest = highest;
    std::uint64_t sum = 0;
    for (Index lane = 0; lane < points.size(); ++lane) {
      const double value = exact[i * kPanel + lane];
      const Index element = (positions.begin + points.begin + lane) * dim + feature;
      if (!is_finite(value)) atomic_max(&survey.first_bad, ~static_cast<std::uint64_t>(element));
      highest = value > highest ? value : highest;
      lowest = value < lowest ? value : lowest;
      sum += checksum_term(element, value);
    }
    atomic_max(&survey.highest, key_of(highest));
    atomic_max(&survey.lowest, ~key_of(lowest));
    atomic_add(&survey.checksum, static_cast<std::int64_t>(sum));
  }
};

/// Makes unit vectors. With one more feature in `to`, a zero vector becomes the unit vector along
/// it; otherwise the arrays may be the same. An index is a point.
struct NormalisePoints {
  Reals from{};
  Reals to{};
  Index count = 0;
  Index dim = 0;
  Index to_dim = 0;
  std::uint64_t* found_zero = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index point) const {
    double largest = 0;
    for (Index f = 0; f < dim; ++f) largest = fmax(largest, fabs(at(point, f)));
    if (largest == 0) atomic_max(found_zero, 1);
    const PowerOfTwo shrink(largest == 0 ? 0 : -ilogb(largest));
    CarefulSum square;
    for (Index f = 0; f < dim; ++f) square.add(shrink(at(point, f)) * shrink(at(point, f)));
    const double norm = largest == 0 ? 1 : sqrt(square.value());
    for (Index f = 0; f < dim; ++f) {
      to.set(exact_offset(point, f, to_dim), shrink(at(point, f)) / norm);
    }
    if (to_dim > dim) to.set(exact_offset(point, dim, to_dim), largest == 0 ? 1 : 0);
  }

  [[nodiscard]] PAIRSUM_HD double at(Index point, Index feature) const {
    return from[exact_offset(point, feature, dim)];
  }
};

/// Scales in place, and zeroes the constant features, which could overflow. An index is an element.
struct ScalePoints {
  Reals exact{};
  Index count = 0;
  Index dim = 0;
  const std::uint8_t* varies = nullptr;
  PowerOfTwo scale{0};

  [[nodiscard]] Index indices() const { return round_up(count, kPanel) * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index line = i / kPanel;
    const bool real = line / dim * kPanel + i % kPanel < count;
    exact.set(i, real && varies[line % dim] != 0 ? scale(exact[i]) : 0);
  }
};

/// Copies chosen points to a row-major array; those held elsewhere become zero bits.
struct GatherPoints {
  Reals exact{};
  Range positions{};  ///< Those that the array holds, among all points.
  Index dim = 0;
  const Row* chosen = nullptr;
  Index count = 0;
  double* rows = nullptr;

  [[nodiscard]] Index indices() const { return count * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index point = chosen[i / dim] - positions.begin;
    const bool held = point >= 0 && point < positions.size();
    rows[i] = held ? exact[exact_offset(point, i % dim, dim)] : 0;
  }
};

/// An index is a point.
struct FindNearestPivot {
  static constexpr int kAtOnce = 16;

  Reals exact{};
  Index count = 0;
  Index dim = 0;
  const double* centre = nullptr;
  const float* pivots = nullptr;  ///< Centred, as [pivot / kAtOnce][feature][pivot % kAtOnce].
  Index pivot_count = 0;          ///< At most 256.
  std::uint8_t* nearest = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index point) const {
    float least = INFINITY;
    Index best = 0;
    for (Index first = 0; first < pivot_count; first += kAtOnce) {
      float squares[kAtOnce] = {};
      for (Index f = 0; f < dim; ++f) {
        const auto value = static_cast<float>(exact[exact_offset(point, f, dim)] - centre[f]);
        const float* line = pivots + first * dim + f * kAtOnce;
        PAIRSUM_UNROLL
        for (int p = 0; p < kAtOnce; ++p) squares[p] += (value - line[p]) * (value - line[p]);
      }
      PAIRSUM_UNROLL
      for (int p = 0; p < kAtOnce; ++p) {
        if (first + p < pivot_count && squares[p] < least) {
          least = squares[p];
          best = first + p;
        }
      }
    }
    nearest[point] = static_cast<std::uint8_t>(best);
  }
};

/// to[p] = from[source[p]], and copies of the last of those fill the last panel. Without `source`
/// the arrays may be the same. An index is an element.
struct ArrangePoints {
  Reals from{};
  Reals to{};
  Index count = 0;
  Index dim = 0;
  const Row* source = nullptr;

  [[nodiscard]] Index indices() const { return round_up(count, kPanel) * dim; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index line = i / kPanel;
    const Index point = line / dim * kPanel + i % kPanel;
    if (source == nullptr && point < count) return;
    const Index kept = lesser(point, count - 1);
    to.set(i, from[exact_offset(source != nullptr ? source[kept] : kept, line % dim, dim)]);
  }
};

}  // namespace pairsum
