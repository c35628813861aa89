// The steps that find sums of distances which the accumulator may have spoilt, and make them again.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/step.hpp"

namespace pairsum {

/// The sum of one target's entries over some sources, all by position.
struct SumRequest {
  Row target;
  Row begin;
  Row end;
  Row column;  ///< Of the weights, if there are any.
};

/// Sums by differences in floating point, so that each has its own scale. An index is one request's
/// part in one strip.
struct SumByDifferences {
  static constexpr int kAtOnce = 8;
  static constexpr Index kFeaturesPerSum = 128;

  const SumRequest* requests = nullptr;
  Index request_count = 0;
  Index most_strips = 0;            ///< In one request.
  const double* targets = nullptr;  ///< [request][feature]
  Reals sources{};
  Range held{};
  Range share{};  ///< The whole strips that this rank sums over. The others' parts are zero bits.
  Index dim = 0;
  Index strip = 0;
  Formula<double> formula{};
  int degree = 1;
  Index exponent = 0;               ///< The coordinates are the input's · 2^exponent.
  PowerOfTwo to_input{0};           ///< By -degree·exponent.
  const double* weights = nullptr;  ///< [position][columns], or null for ones.
  Index columns = 0;
  double* parts = nullptr;  ///< [strip of the request][request]
  std::int64_t* pairs = nullptr;

  [[nodiscard]] Index indices() const { return request_count * most_strips; }

  PAIRSUM_HD void operator()(Index i) const {
    const SumRequest request = requests[i % request_count];
    const Index start = (request.begin / strip + i / request_count) * strip;
    const Range range{start > request.begin ? start : request.begin,
                      lesser(start + strip, request.end)};
    const double* target = targets + i % request_count * dim;
    CarefulSum sum;
    Index evaluated = 0;
    const bool own = start >= share.begin && start < share.end;
    for (Index first = range.begin / kAtOnce * kAtOnce; own && first < range.end;
         first += kAtOnce) {
      double factors[kAtOnce];
      bool any = false;
      for (int k = 0; k < kAtOnce; ++k) {
        const bool inside = first + k >= range.begin && first + k < range.end;
        factors[k] = !inside              ? 0
                     : weights == nullptr ? 1
                                          : weights[(first + k) * columns + request.column];
        any = any || factors[k] != 0;
      }
      if (!any) continue;
      const Reals block = sources.from(exact_offset(first - held.begin, 0, dim));
      double sums[kAtOnce] = {};
      if (block.single) {
        add_terms(target, static_cast<const float*>(block.data), sums);
      } else {
        add_terms(target, static_cast<const double*>(block.data), sums);
      }
      for (int k = 0; k < kAtOnce; ++k) {
        if (factors[k] == 0) continue;
        sum.add(weighted(factors[k], sums[k], target, block.from(k)));
        ++evaluated;
      }
    }
    parts[i] = sum.value();
    if (evaluated > 0) atomic_add(pairs, evaluated);
  }

 private:
  [[nodiscard]] PAIRSUM_HD double term(double difference) const {
    return difference * (formula.term == Term::square ? difference : copysign(1.0, difference));
  }

  template <class T>
  PAIRSUM_HD void add_terms(const double* target, const T* block, double (&sums)[kAtOnce]) const {
    for (Index first = 0; first < dim; first += kFeaturesPerSum) {
      double fresh[kAtOnce] = {};
      for (Index f = first; f < lesser(first + kFeaturesPerSum, dim); ++f) {
        PAIRSUM_UNROLL
        for (int k = 0; k < kAtOnce; ++k) fresh[k] += term(target[f] - block[f * kPanel + k]);
      }
      for (int k = 0; k < kAtOnce; ++k) sums[k] += fresh[k];
    }
  }

  /// weight·D in the input's units, with no overflow or underflow on the way.
  [[nodiscard]] PAIRSUM_HD double weighted(double weight, double sum, const double* target,
                                           const Reals& source) const {
    int shift = 0;
    if (!source.single && !(sum > 0x1p-900 && sum < 0x1p900)) {
      // A difference overflows only between numbers so large that halving them is exact.
      const double shrink = is_finite(sum) ? 1 : 0.5;
      const auto difference = [&](Index f) {
        return shrink * target[f] - shrink * source[f * kPanel];
      };
      double largest = 0;
      for (Index f = 0; f < dim; ++f) largest = fmax(largest, fabs(difference(f)));
      if (largest == 0) return 0;
      const PowerOfTwo to_unit(-ilogb(largest));
      CarefulSum again;
      for (Index f = 0; f < dim; ++f) again.add(term(to_unit(difference(f))));
      shift = ilogb(largest) + (shrink == 1 ? 0 : 1);
      sum = again.value();
    }
    const double value = formula.takes_root() ? sqrt(sum) : sum;
    const double product = weight * value;
    if (shift == 0 && fabs(product) > 0x1p-1000 && is_finite(product)) return to_input(product);
    int weight_exponent = 0;
    const double fraction = frexp(weight, &weight_exponent);
    return ldexp(fraction * value, weight_exponent + degree * (shift - static_cast<int>(exponent)));
  }
};
PAIRSUM_STEP(SumByDifferences);

/// A lower bound on Σ|w|·D that holds for every target. By the triangle inequality two sources add
/// at least the lesser weight times their own distance, or half its square. Each of some points of
/// a block's first half is paired with one of its second half. An index is a run of pairs under one
/// column.
struct BoundScales {
  static constexpr Index kRun = 16;

  Reals exact{};
  Range held{};
  Range share{};  ///< Whole blocks.
  Index dim = 0;
  Index block = 0;
  Formula<double> formula{};
  Reals weights{};
  Index weight_stride = 0;
  const Index* columns = nullptr;
  Index column_count = 0;
  std::int64_t* scales = nullptr;  ///< For each of `columns`, in units of the first limb.

  /// Long points need few pairs, since those are then far apart.
  [[nodiscard]] PAIRSUM_HD Index spacing() const { return dim < 16 ? 1 : 16; }
  [[nodiscard]] Index indices() const {
    return (ceil_div(share.end, kRun * spacing()) - ceil_div(share.begin, kRun * spacing())) *
           column_count;
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Reals own = weights.from(columns[i % column_count] * weight_stride);
    // The runs lie where they do for any ranks, and none crosses a panel.
    const Index first =
        round_up(share.begin, kRun * spacing()) + i / column_count * kRun * spacing();
    double total = 0;
    for (Index a = first; a < lesser(first + kRun, share.end); ++a) {
      const Index start = a / block * block;
      const Index half = lesser(block, share.end - start) / 2;
      if (a - start >= half) continue;
      double sum = 0;
      for (Index f = 0; f < dim; ++f) {
        const double difference = exact[exact_offset(a - held.begin, f, dim)] -
                                  exact[exact_offset(a + half - held.begin, f, dim)];
        sum += formula.term == Term::square ? difference * difference : fabs(difference);
      }
      total +=
          fmin(fabs(own[a]), fabs(own[a + half])) * (formula.takes_root() ? sqrt(sum) : sum / 2);
    }
    if (total >= 1) atomic_add(scales + i % column_count, static_cast<std::int64_t>(total));
  }
};
PAIRSUM_STEP(BoundScales);

}  // namespace pairsum
