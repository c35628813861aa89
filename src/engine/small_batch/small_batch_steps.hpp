// The steps of a small batch. A GPU's thread takes 4 × 4 values at a time, since it could not read
// operands fast enough for one.
#pragma once

#include "core/arithmetic.hpp"
#include "core/element.hpp"
#include "core/formula.hpp"
#include "core/scalar_math.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Arrays of lines, each along the targets or the sources. Copies of the last point, with a weight
/// of 0, make both counts multiples of `kRun`.
struct BatchArrays {
  static constexpr int kRun = 4;
  /// Between this and its inverse, nothing that matters overflows or underflows.
  static constexpr double kLargest = 0x1p200;

  Index targets = 0;
  Index sources = 0;
  Index dim = 0;
  Index parts = 0;                   ///< Of the sources, which are summed on their own.
  double* t = nullptr;               ///< [feature][target]
  double* x = nullptr;               ///< [feature][source], and then the weights.
  double* slopes = nullptr;          ///< weight·w as [source][target], or null without a gradient.
  double* terms = nullptr;           ///< Σ weight·D as [run of sources][target].
  double* partials = nullptr;        ///< [part][y, and then each feature][target]
  std::int32_t* declined = nullptr;  ///< In pinned memory, which saves two copies.

  PAIRSUM_HD void decline() const {
#ifndef __CUDA_ARCH__
#pragma omp atomic write
#endif
    *declined = 1;
  }

  /// A thread's targets lie this far apart, so that neighbouring threads read neighbouring values.
  [[nodiscard]] PAIRSUM_HD Index apart() const { return targets / kRun; }
  [[nodiscard]] PAIRSUM_HD double& partial(Index part, Index line, Index target) const {
    return partials[(part * (dim + 1) + line) * targets + target];
  }
};

/// An index is one value of `t` or of `x`.
struct WidenBatch {
  BatchArrays arrays{};
  Elements targets{};
  Elements sources{};
  Elements weights{};
  Index target_count = 0;
  Index source_count = 0;
  bool has_weights = false;
  bool log = false;
  bool single = false;

  [[nodiscard]] Index indices() const {
    return arrays.dim * arrays.targets + (arrays.dim + 1) * arrays.sources;
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index own = i - arrays.dim * arrays.targets;
    const double value =
        own < 0 ? rounded(targets(lesser(i % arrays.targets, target_count - 1), i / arrays.targets))
                : of_source(own % arrays.sources, own / arrays.sources);
    (own < 0 ? arrays.t[i] : arrays.x[own]) = value;
    const double size = fabs(value);
    if (size != 0 && !(size <= arrays.kLargest && size * arrays.kLargest >= 1)) {
      arrays.decline();
    }
  }

 private:
  [[nodiscard]] PAIRSUM_HD double rounded(double value) const {
    return single ? static_cast<float>(value) : value;
  }

  [[nodiscard]] PAIRSUM_HD double of_source(Index source, Index line) const {
    if (line < arrays.dim) return rounded(sources(lesser(source, source_count - 1), line));
    if (source >= source_count) return 0;
    if (!has_weights) return 1;
    const double weight = weights(source, 0);
    // A weight that would underflow must not pass for 0.
    return log ? exp(is_finite(weight) ? fmax(weight, -200.0) : weight) : weight;
  }
};
PAIRSUM_STEP(WidenBatch);

/// An index is a run of targets and a run of sources.
struct WeighPairs {
  static constexpr int kRun = BatchArrays::kRun;

  BatchArrays arrays{};
  Formula<double> formula{};
  Slope<double> slope{};

  [[nodiscard]] Index indices() const { return arrays.apart() * (arrays.sources / kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index target = i % arrays.apart();
    const Index source = i / arrays.apart() * kRun;
    double sums[kRun * kRun] = {};
    if (formula.term == Term::absolute) {
      add_features<true>(sums, target, source);
    } else {
      add_features<false>(sums, target, source);
    }
    const ShiftedTerms<ScalarMath, double> terms{formula};
    double totals[kRun] = {};
    PAIRSUM_UNROLL
    for (int k = 0; k < kRun * kRun; ++k) {
      double entry = sums[k];
      double w = slope.constant;
      if (formula.decays()) {
        entry = terms.term(formula.takes_root() ? sqrt(entry) : entry, 0, 0);
        w = formula.takes_root() ? terms.slope_of_root(slope, sums[k], 0, 0) : w * entry;
      } else if (formula.takes_root()) {
        w = terms.inverse_distance(entry);
        entry *= w;
      }
      const double weight = arrays.x[arrays.dim * arrays.sources + source + k / kRun];
      totals[k % kRun] += weight * entry;
      if (arrays.slopes == nullptr) continue;
      arrays.slopes[(source + k / kRun) * arrays.targets + target + k % kRun * arrays.apart()] =
          weight * w;
    }
    PAIRSUM_UNROLL
    for (int k = 0; k < kRun; ++k) {
      arrays.terms[source / kRun * arrays.targets + target + k * arrays.apart()] = totals[k];
    }
  }

 private:
  template <bool Absolute>
  PAIRSUM_HD void add_features(double (&sums)[kRun * kRun], Index target, Index source) const {
    const double* t = arrays.t + target;
    const double* x = arrays.x + source;
    const auto add = [&] {
      PAIRSUM_UNROLL
      for (int k = 0; k < kRun * kRun; ++k) {
        const double along = t[k % kRun * arrays.apart()] - x[k / kRun];
        sums[k] += Absolute ? fabs(along) : along * along;
      }
      t += arrays.targets;
      x += arrays.sources;
    };
    // Two at a time, whose reads overlap.
    for (Index f = 1; f < arrays.dim; f += 2) add(), add();
    if (arrays.dim % 2 != 0) add();
  }
};
PAIRSUM_STEP(WeighPairs);

/// An index is a run of targets, a part of the sources, and either y or a run of features.
struct SumBatchParts {
  static constexpr int kRun = BatchArrays::kRun;

  BatchArrays arrays{};
  bool signs = false;

  [[nodiscard]] Index indices() const {
    const Index runs = arrays.slopes != nullptr ? ceil_div(arrays.dim, kRun) : 0;
    return arrays.apart() * arrays.parts * (1 + runs);
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index target = i % arrays.apart();
    const Index part = i / arrays.apart() % arrays.parts;
    const Index line = i / arrays.apart() / arrays.parts;
    const Index runs = arrays.sources / kRun;
    const Range own{part * runs / arrays.parts, (part + 1) * runs / arrays.parts};
    if (line == 0) return sum_terms(target, part, own);
    if (signs) return sum_slopes<true>(target, part, own, (line - 1) * kRun);
    sum_slopes<false>(target, part, own, (line - 1) * kRun);
  }

 private:
  PAIRSUM_HD void sum_terms(Index target, Index part, Range runs) const {
    for (; target < arrays.targets; target += arrays.apart()) {
      double sum = 0;
      for (Index run = runs.begin; run < runs.end; ++run) {
        sum += arrays.terms[run * arrays.targets + target];
      }
      arrays.partial(part, 0, target) = sum;
    }
  }

  template <bool Signs>
  PAIRSUM_HD void sum_slopes(Index target, Index part, Range runs, Index first) const {
    double t[kRun * kRun];
    const double* x[kRun];
    PAIRSUM_UNROLL
    for (int k = 0; k < kRun * kRun; ++k) {
      const Index feature = lesser(first + k / kRun, arrays.dim - 1);
      t[k] = arrays.t[feature * arrays.targets + target + k % kRun * arrays.apart()];
      x[k / kRun] = arrays.x + feature * arrays.sources;
    }
    double sums[kRun * kRun] = {};
    for (Index run = runs.begin; run < runs.end; ++run) {
      PAIRSUM_UNROLL
      for (int i = 0; i < kRun * kRun * kRun; ++i) {
        const int k = i % (kRun * kRun);
        const Index source = run * kRun + i / (kRun * kRun);
        const double* slopes = arrays.slopes + source * arrays.targets + target;
        double along = t[k] - x[k / kRun][source];
        if (Signs && along != 0) along = copysign(1.0, along);
        sums[k] += slopes[k % kRun * arrays.apart()] * along;
      }
    }
    PAIRSUM_UNROLL
    for (int k = 0; k < kRun * kRun; ++k) {
      if (first + k / kRun >= arrays.dim) break;
      arrays.partial(part, 1 + first + k / kRun, target + k % kRun * arrays.apart()) = sums[k];
    }
  }
};
PAIRSUM_STEP(SumBatchParts);

/// An index is a target's y, or one feature of its gradient.
struct FinishBatch {
  /// A log-sum must lie far above the terms that `ShiftedTerms` takes for 0.
  static constexpr double kLeastSum = 0x1p-600;

  BatchArrays arrays{};
  Index count = 0;
  double factor = 1;
  bool log = false;
  Reals y{};
  Reals gradient{};

  [[nodiscard]] Index indices() const {
    return count * (gradient.data != nullptr ? arrays.dim + 1 : 1);
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index target = i % count;
    const Index line = i / count;
    const double sum = total(line, target);
    if (line > 0) {
      // Adding 0 turns -0 into 0.
      return put(gradient, target * arrays.dim + line - 1,
                 (log ? sum / total(0, target) : sum) * factor + 0.0);
    }
    put(y, target, log ? ::log(sum) : sum);
    if (log && !(sum >= kLeastSum)) arrays.decline();
  }

 private:
  PAIRSUM_HD void put(const Reals& to, Index i, double value) const {
    if (to.single && fabs(value) >= 0x1p127) return arrays.decline();
    to.set(i, value);
  }

  [[nodiscard]] PAIRSUM_HD double total(Index line, Index target) const {
    double sum = 0;
    for (Index part = 0; part < arrays.parts; ++part) sum += arrays.partial(part, line, target);
    return sum;
  }
};
PAIRSUM_STEP(FinishBatch);

}  // namespace pairsum
