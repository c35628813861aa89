// The steps that sum a few rows by differences in float64. Each sum keeps a power of two of its
// own, which follows its largest term so far, so no weight, distance or kernel value is too small.
#pragma once

#include <algorithm>

#include "core/kernel.hpp"
#include "core/pair_loop.hpp"
#include "core/step.hpp"

namespace pairsum {

/// fraction · 2^exponent, where the exponent is a whole number of any size.
struct Extended {
  double fraction = 0;
  double exponent = 0;

  PAIRSUM_HD static Extended of(double value, double exponent = 0) {
    int own = 0;
    const double fraction = frexp(value, &own);
    return {fraction, exponent + own};
  }

  PAIRSUM_HD static Extended exp(double log) {
    const double power = fmax(log * 1.4426950408889634, -0x1.ffp1023);
    return is_finite(log) ? Extended{exp2(power - rint(power)), rint(power)} : Extended{};
  }

  PAIRSUM_HD Extended operator*(const Extended& other) const {
    return {fraction * other.fraction, exponent + other.exponent};
  }

  /// In units of 2^unit.
  [[nodiscard]] PAIRSUM_HD double in(double unit) const {
    return PowerOfTwo(static_cast<Index>(fmin(fmax(exponent - unit, -4e3), 4e3)))(fraction);
  }
};

class RunningSum {
 public:
  PAIRSUM_HD void add(const Extended& term) {
    if (term.fraction == 0) return;
    if (term.exponent > exponent_) {
      sum_.scale(Extended{1, exponent_}.in(term.exponent));
      exponent_ = term.exponent;
    }
    sum_.add(term.in(exponent_));
  }

  [[nodiscard]] PAIRSUM_HD Extended value() const {
    return sum_.value() == 0 ? Extended{} : Extended::of(sum_.value(), exponent_);
  }

 private:
  CarefulSum sum_{};
  double exponent_ = -INFINITY;
};

/// Some columns of alpha as they were given, as [place][column].
struct ExactWeights {
  const double* values = nullptr;  ///< Null for ones.
  Index columns = 0;
  bool logs = false;    ///< The values are logarithms, and so are the sums.
  bool sizes = false;   ///< Their signs are dropped.
  bool others = false;  ///< A point that is equal to the target has no weight.

  [[nodiscard]] PAIRSUM_HD double given(Index place, Index column) const {
    return values != nullptr ? values[place * columns + column] : 1;
  }

  PAIRSUM_HD Extended operator()(Index place, Index column) const {
    const double value = given(place, column);
    return logs ? Extended::exp(value) : Extended::of(sizes ? fabs(value) : value);
  }
};

/// The sum of one target's entries over some sources, all by position.
struct SumRequest {
  Row target;
  Row begin;
  Row end;
  Row column;  ///< Of the weights.
};

/// The requests' sums over each strip, as [strip of the request][line][request]. A strip that this
/// rank does not sum over is zero bits.
struct StripSums {
  enum Line { kFraction, kExponent, kGradientExponent, kGradient };

  const SumRequest* requests = nullptr;
  Index count = 0;
  Index strips = 0;    ///< The most in one request.
  Index features = 0;  ///< Of the gradient, if that is wanted.
  double* values = nullptr;

  [[nodiscard]] PAIRSUM_HD Index lines() const { return kGradient + features; }
  [[nodiscard]] PAIRSUM_HD double& at(Index request, Index strip, Index line) const {
    return values[(strip * lines() + line) * count + request];
  }
};

/// An index is one request's part in one strip.
struct SumByDifferences {
  static constexpr int kAtOnce = 8;
  static constexpr bool kHeavy = true;

  StripSums parts{};
  const double* targets = nullptr;  ///< [request][feature]
  Reals sources{};
  Range held{};
  Range share{};  ///< The whole strips that this rank sums over.
  Index dim = 0;
  Index strip = 0;
  Formula<double> formula{};
  Slope<double> slope{};
  int degree = 1;
  const double* stretches = nullptr;
  ExactWeights weights{};
  std::int64_t* pairs = nullptr;

  [[nodiscard]] Index indices() const { return parts.count * parts.strips; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index number = i % parts.count;
    const Index part = i / parts.count;
    const SumRequest request = parts.requests[number];
    const Index start = (request.begin / strip + part) * strip;
    if (start < share.begin || start >= share.end) return;
    const Range range{start > request.begin ? start : request.begin,
                      lesser(start + strip, request.end)};
    State state{targets + number * dim, &parts.at(number, part, parts.kGradient)};
    for (Index first = range.begin / kAtOnce * kAtOnce; first < range.end; first += kAtOnce) {
      Extended factors[kAtOnce];
      const Index before = state.pairs;
      for (int k = 0; k < kAtOnce; ++k) {
        if (first + k < range.begin || first + k >= range.end) continue;
        factors[k] = weights(first + k - held.begin, request.column);
        state.pairs += factors[k].fraction != 0 ? 1 : 0;
      }
      if (state.pairs == before) continue;
      const Reals block = sources.from(exact_offset(first - held.begin, 0, dim));
      if (block.single) {
        add(state, static_cast<const float*>(block.data), factors);
      } else {
        add(state, static_cast<const double*>(block.data), factors);
      }
    }
    const Extended sum = state.sum.value();
    parts.at(number, part, parts.kFraction) = sum.fraction;
    parts.at(number, part, parts.kExponent) = sum.exponent;
    parts.at(number, part, parts.kGradientExponent) = state.gradient_exponent;
    if (state.pairs > 0) atomic_add(pairs, state.pairs);
  }

 private:
  struct State {
    const double* target;
    double* gradient;  ///< Its features lie `parts.count` apart.
    double gradient_exponent = -INFINITY;
    RunningSum sum{};
    Index pairs = 0;
  };

  /// Brings a pair's differences to a size whose squares are in range: times 2^-shift.
  struct Unit {
    double half = 1;
    PowerOfTwo scale{0};
    int shift = 0;

    PAIRSUM_HD double operator()(double t, double x) const { return scale(half * t - half * x); }
  };

  [[nodiscard]] PAIRSUM_HD double stretch(Index f) const {
    return stretches != nullptr ? stretches[f] : 1;
  }

  template <class T>
  PAIRSUM_HD Unit rescale(const double* target, const T* source, double& sum) const {
    // A difference overflows only between numbers so large that halving them is exact.
    Unit unit{is_finite(sum) ? 1 : 0.5};
    double largest = 0;
    for (Index f = 0; f < dim; ++f)
      largest = fmax(largest, fabs(unit(target[f], source[f * kPanel])));
    if (largest == 0) return unit;
    unit = {unit.half, PowerOfTwo(-ilogb(largest)), ilogb(largest) + (unit.half == 1 ? 0 : 1)};
    double again[1];
    sum_terms(
        formula.term, dim,
        [&](int, Index f) { return unit(target[f], source[f * kPanel]) * stretch(f); }, again);
    sum = again[0];
    return unit;
  }

  template <class T>
  PAIRSUM_HD void add(State& state, const T* block, const Extended (&factors)[kAtOnce]) const {
    const double* target = state.target;
    double sums[kAtOnce];
    sum_terms(
        formula.term, dim,
        [&](int k, Index f) { return (target[f] - block[f * kPanel + k]) * stretch(f); }, sums);
    Unit units[kAtOnce];
    Extended slopes[kAtOnce];  // The lengths of the gradient's terms.
    for (int k = 0; k < kAtOnce; ++k) {
      if (factors[k].fraction == 0) continue;
      if (sizeof(T) == 8 && !(sums[k] > 0x1p-900 && sums[k] < 0x1p900)) {
        units[k] = rescale(target, block + k, sums[k]);
      }
      if (weights.others && sums[k] == 0) continue;
      const double shift = units[k].shift;
      double argument = formula.takes_root() ? sqrt(sums[k]) : sums[k];
      if (formula.term == Term::arc)  // One that had to be rescaled is as short as its chord.
        argument =
            shift != 0 ? sqrt(argument) : arc_of(formula, argument, target, block + k, kPanel);
      Extended factor = factors[k];
      double a = 0;
      if (formula.decays()) {
        a = formula.rate * Extended{argument, formula.takes_root() ? shift : 2 * shift}.in(0);
        factor = factor * Extended::exp(-a);
        state.sum.add(factor * Extended::of(1 + a * (formula.linear + a * formula.quadratic)));
      } else {
        state.sum.add(factor * Extended::of(argument, degree * shift));
      }
      if (parts.features == 0 || sums[k] == 0) continue;
      sums[k] = formula.term == Term::absolute ? 1 : sqrt(sums[k]);
      const bool level = formula.term == Term::absolute || slope.inverse != 0;
      slopes[k] = level
                      ? factor
                      : factor * Extended::of((slope.constant + slope.linear * a) * sums[k], shift);
    }
    if (parts.features > 0) add_slopes(state, block, units, slopes, sums);
  }

  template <class T>
  PAIRSUM_HD void add_slopes(State& state, const T* block, const Unit (&units)[kAtOnce],
                             const Extended (&slopes)[kAtOnce],
                             const double (&lengths)[kAtOnce]) const {
    const Extended before{1, state.gradient_exponent};
    double& top = state.gradient_exponent;
    for (const Extended& term : slopes) top = term.fraction != 0 ? fmax(top, term.exponent) : top;
    if (!is_finite(top)) return;
    const double keep = before.in(top);
    double factors[kAtOnce];
    for (int k = 0; k < kAtOnce; ++k) {
      factors[k] = slopes[k].fraction != 0 ? slopes[k].in(top) / lengths[k] : 0;
    }
    for (Index f = 0; f < parts.features; ++f) {
      double sum = 0;
      for (int k = 0; k < kAtOnce; ++k) {
        if (factors[k] == 0) continue;
        const double x = block[f * kPanel + k];
        const double sign = (state.target[f] > x ? 1 : 0) - (state.target[f] < x ? 1 : 0);
        sum += factors[k] * (formula.term == Term::absolute ? sign : units[k](state.target[f], x));
      }
      double& kept = state.gradient[f * parts.count];
      kept = kept * keep + sum;
    }
  }
};
PAIRSUM_STEP(SumByDifferences);

/// What turns the sums of w·(t - x) over a kernel's coordinates into a gradient.
struct GradientUnits {
  double factor = 1;
  Index exponent = 0;
  const double* feature_factors = nullptr;  ///< Optional.

  [[nodiscard]] PAIRSUM_HD double operator()(Extended sum, Index feature) const {
    sum = sum * Extended::of(factor, static_cast<double>(exponent));
    if (feature_factors != nullptr) sum = sum * Extended::of(feature_factors[feature]);
    return sum.in(0) + 0.0;  // Adding 0 turns -0 into 0.
  }
};

/// As a stride: the sums follow the requests.
inline constexpr Index kByRequest = -1;

/// Where the results of requests go.
struct SumDestination {
  double* values = nullptr;
  /// A request's column, or a feature of its gradient, has a line of this many places.
  Index stride = kByRequest;
  /// If given, a sum is not stored. One that is below its column's value here stores NaN.
  const double* least = nullptr;
};

/// Adds up the strips, in their order. An index is a request's sum, or a feature of its gradient.
struct JoinStrips {
  StripSums parts{};
  Index exponent = 0;  ///< D = an entry · 2^exponent
  GradientUnits gradient{};
  bool logs = false;
  SumDestination to{};
  Range held{};  ///< The targets that have a place there.

  [[nodiscard]] Index indices() const { return parts.count * std::max<Index>(parts.features, 1); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index number = i % parts.count;
    const Index feature = i / parts.count;
    const SumRequest request = parts.requests[number];
    const Index place = request.target - held.begin;
    if (to.stride != kByRequest && (place < 0 || place >= held.size())) return;
    double& result =
        to.values[to.stride == kByRequest ? number
                                          : (request.column + feature) * to.stride + place];
    const Extended y = total(number, parts.kFraction, parts.kExponent);
    if (parts.features > 0) {
      const Extended sum = total(number, parts.kGradient + feature, parts.kGradientExponent);
      result = gradient(logs ? sum * Extended{1 / y.fraction, -y.exponent} : sum, feature);
      return;
    }
    const double value = logs ? log(y.fraction) + y.exponent * 0.6931471805599453
                              : y.in(static_cast<double>(-exponent));
    if (to.least == nullptr) result = value;
    if (to.least != nullptr && value < to.least[request.column]) result = NAN;
  }

 private:
  [[nodiscard]] PAIRSUM_HD Extended total(Index number, Index line, Index exponents) const {
    RunningSum sum;
    for (Index k = 0; k < parts.strips; ++k) {
      sum.add(Extended::of(parts.at(number, k, line), parts.at(number, k, exponents)));
    }
    return sum.value();
  }
};
PAIRSUM_STEP(JoinStrips);

}  // namespace pairsum
