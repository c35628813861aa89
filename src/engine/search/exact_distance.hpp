// The distance that neighbours are ranked by. Every operation is rounded on its own and in the
// features' order, so that any processor gives the same bits as plain float64 code.
#pragma once

#include "core/great_circle.hpp"
#include "core/kernel.hpp"
#include "core/metric.hpp"

namespace pairsum {

struct ExactDistance {
  /// A row-major y is aligned and padded to this many features, which are read together.
  static constexpr int kRun = 8;
  template <class T>
  struct alignas(16) Run {
    T at[kRun];
  };

  Index dim = 0;
  Term term = Term::square;
  bool root = false;
  Transform transform = Transform::none;
  bool marks_zeros = false;  ///< The last feature is 1 for a zero vector, and otherwise 0.
  Index exponent = 0;        ///< A coordinate = the input's · 2^exponent
  Index y_stride = kPanel;   ///< From one feature of y to the next. For x it is `kPanel`.

  template <class T>
  [[nodiscard]] PAIRSUM_HD double operator()(const T* x, const T* y) const {
    if (marks_zeros && x[(dim - 1) * kPanel] != y[(dim - 1) * y_stride]) return 1;
    if (transform == Transform::lift) {
      double sum = 0;
      for (Index f = 0; f < dim; ++f) sum -= unfused_product(x[f * kPanel], y[f * y_stride]);
      return is_finite(sum) ? sum : -INFINITY;  // An overflow ranks first, and is then refused.
    }
    if (transform == Transform::unit_length) {
      return fmin(squares(x, y, inverse_length(x, kPanel), inverse_length(y, y_stride), 1) / 2,
                  2.0);
    }
    if (term == Term::absolute) {
      double sum = 0;
      for (Index f = 0; f < dim; ++f) sum += fabs(double{x[f * kPanel]} - y[f * y_stride]);
      return PowerOfTwo(-exponent)(sum);
    }
    double sum = squares(x, y, 1, 1, 1);
    Index shift = 0;
    if (sizeof(T) == 8 && (sum < 0x1p-900 || !is_finite(sum))) {
      shift = sum < 1 ? 600 : -600;
      sum = squares(x, y, 1, 1, PowerOfTwo(shift)(1));
    }
    const PowerOfTwo back(-exponent - shift);
    return root ? back(sqrt(sum)) : back(back(sum));
  }

 private:
  template <class T>
  [[nodiscard]] PAIRSUM_HD double squares(const T* x, const T* y, double x_factor, double y_factor,
                                          double factor) const {
    const bool cosine = transform == Transform::unit_length;
    double sum = 0;
    const auto add = [&](T own, T other) {
      double difference = cosine ? unfused_product(own, x_factor) - unfused_product(other, y_factor)
                                 : double{own} - other;
      if (sizeof(T) == 8) difference = unfused_product(difference, factor);
      sum += unfused_product(difference, difference);
    };
    Index left = dim;
    for (; y_stride == 1 && left >= kRun; left -= kRun, x += kRun * kPanel, y += kRun) {
      const Run<T> run = *reinterpret_cast<const Run<T>*>(y);
      PAIRSUM_UNROLL
      for (int i = 0; i < kRun; ++i) add(x[i * kPanel], run.at[i]);
    }
    // A GPU waits for the reads of a run together.
    for (; left >= 2 * kRun; left -= 2 * kRun, x += 2 * kRun * kPanel, y += 2 * kRun * y_stride) {
      T own[2 * kRun];
      T other[2 * kRun];
      PAIRSUM_UNROLL
      for (int i = 0; i < 2 * kRun; ++i) {
        own[i] = x[i * kPanel];
        other[i] = y[i * y_stride];
      }
      PAIRSUM_UNROLL
      for (int i = 0; i < 2 * kRun; ++i) add(own[i], other[i]);
    }
    for (; left > 0; --left, x += kPanel, y += y_stride) add(*x, *y);
    return sum;
  }

  template <class T>
  [[nodiscard]] PAIRSUM_HD double inverse_length(const T* x, Index stride) const {
    double sum = 0;
    for (Index f = 0; f < dim; ++f, x += stride) sum += unfused_product(*x, *x);
    return 1 / sqrt(sum);
  }
};

}  // namespace pairsum
