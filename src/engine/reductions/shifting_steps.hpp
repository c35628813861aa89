// The steps that make the arrays of `Shifting`, and those around a log-sum.
//
// For one column, ln y = top + shift + rest. The *top* is the largest logarithm of a weight, a
// target's *shift* is exact in the working precision, and its *rest* is the logarithm of the sum of
// its shifted terms.
#pragma once

#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// One column of the logarithms of the weights, by the input's row. Without values they are 0.
struct LogColumn {
  const double* values = nullptr;
  Index stride = 0;
  double top = 0;

  [[nodiscard]] PAIRSUM_HD double operator[](Index row) const {
    return values != nullptr ? values[row * stride] - top : 0;
  }
};

/// What a target's shifted terms are multiplied by, so that their sum fills the accumulator. All
/// arrays follow the input's rows.
struct ShiftedUnits {
  Formula<double> formula{};
  bool single = false;
  Index sources = 0;
  const double* shifts = nullptr;  ///< Without them, no term is shifted or scaled.
  const double* rests = nullptr;   ///< With them, the terms are those of the gradient.

  [[nodiscard]] PAIRSUM_HD double most_argument() const {
    return single ? kLargestPolynomialArgument<float> : kLargestPolynomialArgument<double>;
  }

  /// The factor is 2 to this power.
  [[nodiscard]] PAIRSUM_HD int exponent(Index row) const {
    if (shifts == nullptr) return 0;
    // A term with a larger argument is left out.
    const double a = (single ? kLargestDecay<float> : kLargestDecay<double>)-shifts[row];
    if (rests != nullptr) return 60 - ilogb(exp(rests[row]) * (formula.takes_root() ? 1 : sqrt(a)));
    const double capped = fmin(a, most_argument());
    return 60 - ilogb(static_cast<double>(sources) *
                      (1 + capped * (formula.linear + capped * formula.quadratic)));
  }
};

/// An index is a source's position, the padding included.
struct PlaceLogs {
  LogColumn column{};
  const Row* rows = nullptr;
  Index count = 0;
  Reals logs{};
  Reals ones{};

  [[nodiscard]] Index indices() const { return round_up(count, kPanel); }

  PAIRSUM_HD void operator()(Index p) const {
    const double log = p < count ? column[rows[p]] : -INFINITY;
    logs.set(p, logs.single && log < -0x1p127 ? -INFINITY : log);
    ones.set(p, p < count ? 1 : 0);
  }
};
PAIRSUM_STEP(PlaceLogs);

/// An index is a target's position, the padding included.
struct PlaceShifts {
  ShiftedUnits units{};
  const Row* rows = nullptr;
  Index count = 0;
  Reals shifts{};
  Reals factors{};

  [[nodiscard]] Index indices() const { return round_up(count, kPanel); }

  PAIRSUM_HD void operator()(Index p) const {
    const Index row = rows[lesser(p, count - 1)];
    shifts.set(p, units.shifts != nullptr ? units.shifts[row] : 0);
    factors.set(p, PowerOfTwo(units.exponent(row))(1));
  }
};
PAIRSUM_STEP(PlaceShifts);

/// For each column, the key of its top, and the complement of its first row that is NaN or +∞. An
/// index is an element.
struct MeasureLogs {
  const double* logs = nullptr;  ///< Row-major.
  Index rows = 0;
  Index columns = 0;
  std::uint64_t* tops = nullptr;
  std::uint64_t* first_bad = nullptr;

  [[nodiscard]] Index indices() const { return rows * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    if (logs[i] < INFINITY) {
      atomic_max(tops + i % columns, key_of(logs[i]));
    } else {
      atomic_max(first_bad + i % columns, ~static_cast<std::uint64_t>(i / columns));
    }
  }
};
PAIRSUM_STEP(MeasureLogs);

/// An index is a row.
struct Exponentiate {
  LogColumn column{};
  Index rows = 0;
  double* weights = nullptr;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index row) const { weights[row] = exp(column[row]); }
};
PAIRSUM_STEP(Exponentiate);

/// Takes the plain sums, which lie in `rests`. One that is too near the floor is a *tail*, and gets
/// NaN for its rest. An index is a row.
struct TakeLogs {
  Index rows = 0;
  bool single = false;
  double least_trusted = 0;
  double* shifts = nullptr;
  double* rests = nullptr;
  std::uint64_t* any_tail = nullptr;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index row) const {
    const bool tail = rests[row] <= least_trusted;
    const double whole = tail ? 0 : log(rests[row]);
    shifts[row] = single ? static_cast<float>(whole) : whole;
    rests[row] = tail ? NAN : whole - shifts[row];
    if (tail) atomic_max(any_tail, 1);
  }
};
PAIRSUM_STEP(TakeLogs);

/// The targets in position order, and which of them are tails.
struct Tails {
  const Row* rows = nullptr;
  Index count = 0;
  const double* rests = nullptr;

  [[nodiscard]] PAIRSUM_HD bool at(Index position) const {
    return !is_finite(rests[rows[position]]);
  }
};

/// An index is a position.
struct FindTailStrips {
  Tails tails{};
  Index strip = 0;
  std::uint64_t* found = nullptr;

  [[nodiscard]] Index indices() const { return tails.count; }

  PAIRSUM_HD void operator()(Index p) const {
    if (tails.at(p)) atomic_max(found + p / strip, 1);
  }
};
PAIRSUM_STEP(FindTailStrips);

/// Gives the tails their shifts after the first stage of `LogSum`, or their rests after the second.
/// An index is a position.
struct FinishTails {
  Tails tails{};
  LogSum stage{};
  ShiftedUnits units{};
  double* results = nullptr;

  [[nodiscard]] Index indices() const { return tails.count; }

  PAIRSUM_HD void operator()(Index p) const {
    if (!tails.at(p)) return;
    const Index row = tails.rows[p];
    // One term is at least 1.
    results[row] =
        stage.largest != nullptr
            ? from_key(stage.largest[p])
            : log(fmax(PowerOfTwo(-units.exponent(row))(stage.sums.value<double>(0, p)), 1.0));
  }
};
PAIRSUM_STEP(FinishTails);

/// An index is a row.
struct JoinLogs {
  Index rows = 0;
  double top = 0;
  const double* shifts = nullptr;
  const double* rests = nullptr;
  double* to = nullptr;
  Index stride = 0;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index row) const {
    to[row * stride] = is_finite(top) ? (top + shifts[row]) + rests[row] : top;
  }
};
PAIRSUM_STEP(JoinLogs);

}  // namespace pairsum
