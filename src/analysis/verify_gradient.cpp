#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "analysis/sampled_rows.hpp"

namespace pairsum::analysis {
namespace {

using Real = long double;
using Vector = std::vector<Real>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// A gradient's tolerance, in units of that of a sum.
constexpr Real kGradientTolerance = 10;

Real length_of(const Vector& vector) {
  Real sum = 0;
  for (const Real value : vector) sum += value * value;
  return std::sqrt(sum);
}

/// One target with one point after another. Features that have their own bandwidths are measured in
/// them, and so is the gradient.
class Pair {
 public:
  Pair(const MatrixView& targets, Index row, const MatrixView& points, const Method& method)
      : points_(points),
        metric_(method.metric),
        precision_(method.report.precision),
        bandwidth_(method.report.bandwidth.value_or(1)),
        on_earth_(method.coordinates == Coordinates::latlon),
        units_(method.report.bandwidths) {
    read(targets, row, target_);
    target_length_ = length_of(target_);
  }

  void visit(Index row) {
    read(points_, row, direction);
    if (metric_ == Metric::cosine) return differentiate_cosine();
    for (std::size_t f = 0; f < target_.size(); ++f) {
      const Real difference = target_[f] - direction[f];
      const int sign = (difference > 0 ? 1 : 0) - (difference < 0 ? 1 : 0);
      direction[f] = metric_ == Metric::manhattan ? sign : difference;
      if (!units_.empty()) direction[f] /= units_[f];
    }
    const Real length = length_of(direction);
    differentiate(length);
    size = std::abs(factor) * length;
    if (metric_ == Metric::euclidean) size = 1;
    if (metric_ == Metric::manhattan) size = std::sqrt(static_cast<Real>(target_.size()));
  }

  [[nodiscard]] double error_of_gradient(Vector exact, std::span<const double> stated,
                                         Real scale) const {
    for (std::size_t f = 0; f < exact.size(); ++f) {
      const Real unit = units_.empty() ? 1 : units_[f];
      const Real lost = unit * kUnderflowError;
      exact[f] = std::max(std::abs(exact[f] - unit * stated[f]) - lost, Real{0});
    }
    const Real excess = length_of(exact);
    if (std::isnan(excess)) return kInfinity;
    return excess == 0 ? 0 : static_cast<double>(excess / (kGradientTolerance * scale));
  }

  Real log_kernel = 0;  ///< 0 under a distance.
  /// `factor`·`direction` is the gradient of a distance, or that of a kernel's logarithm.
  Vector direction;
  Real factor = 1;
  Real size = 0;  ///< The gradient's length, as the bounds count it.

 private:
  void read(const MatrixView& view, Index row, Vector& point) const {
    read_row(view, row, precision_, point);
    if (!on_earth_) return;
    const auto [x, y, z] =
        held_place(static_cast<double>(point[0]), static_cast<double>(point[1]), precision_);
    point = {x, y, z};
  }

  void differentiate(Real r) {
    const Real inverse = r > 0 ? 1 / r : 0;
    const Real square = bandwidth_ * bandwidth_;
    if (metric_ == Metric::euclidean) {
      factor = inverse;
    } else if (metric_ == Metric::sqeuclidean) {
      factor = 2;
    } else if (metric_ == Metric::gaussian) {
      log_kernel = -r * r / (2 * square);
      factor = -1 / square;
    } else if (metric_ == Metric::laplacian) {
      log_kernel = -r / bandwidth_;
      factor = -inverse / bandwidth_;
    } else if (metric_ == Metric::matern32) {
      const Real a = std::sqrt(Real{3}) * r / bandwidth_;
      log_kernel = std::log1p(a) - a;
      factor = -3 / (square * (1 + a));
    } else if (metric_ == Metric::matern52) {
      const Real a = std::sqrt(Real{5}) * r / bandwidth_;
      log_kernel = std::log1p(a + a * a / 3) - a;
      factor = -5 * (1 + a) / (square * (3 + 3 * a + a * a));
    }
  }

  /// The distance to or from a zero vector is constant.
  void differentiate_cosine() {
    const Real lengths = target_length_ * length_of(direction);
    size = target_length_ > 0 ? 1 / target_length_ : 0;
    factor = lengths > 0 ? 1 / lengths : 0;
    Real along = 0;
    for (std::size_t f = 0; f < target_.size(); ++f) along += target_[f] * direction[f];
    along *= size * size;
    for (std::size_t f = 0; f < target_.size(); ++f) {
      direction[f] = along * target_[f] - direction[f];
    }
  }

  const MatrixView& points_;
  Metric metric_;
  Precision precision_;
  Real bandwidth_;
  bool on_earth_;
  std::span<const double> units_;
  Vector target_;
  Real target_length_ = 0;
};

void add_gradient(const Pair& pair, Real weight, Vector& sum) {
  const Real factor = weight * pair.factor;
  for (std::size_t f = 0; f < sum.size(); ++f) sum[f] += factor * pair.direction[f];
}

/// Of one column of weights, or `absent` for all rows if there are none.
class Weights {
 public:
  Weights(const MatrixView& view, Index column, double absent)
      : view_(view), column_(column), absent_(absent) {}

  double operator[](Index row) const {
    return view_.data == nullptr ? absent_ : Elements(view_)(row, column_);
  }

 private:
  const MatrixView& view_;
  Index column_;
  double absent_;
};

/// Sums over the points, weighted by alpha·D / exp(`top`).
struct LogSum {
  Real top = -kInfinity;
  Real total = 0;
  Real scale = 0;  ///< Of 1 + |ln D| + how far the weight's logarithm is below the greatest.
  Real size = 0;
  Real scaled_size = 0;
  Vector gradient{};

  /// `log_weight` is less the greatest one, so that a large common offset costs no digits.
  void add(const Pair& pair, Real log_weight) {
    const Real log_term = log_weight + pair.log_kernel;
    if (log_term > top) {
      const Real shrink = std::exp(top - log_term);
      for (Real* sum : {&total, &scale, &size, &scaled_size}) *sum *= shrink;
      for (Real& sum : gradient) sum *= shrink;
      top = log_term;
    }
    const Real share = std::exp(log_term - top);
    const Real sensitivity = 1 - pair.log_kernel - log_weight;
    total += share;
    scale += share * sensitivity;
    size += share * pair.size;
    scaled_size += share * sensitivity * pair.size;
    add_gradient(pair, share, gradient);
  }
};

double error_of_log_sum(Pair pair, Index points, const Weights& logs, double stated,
                        std::span<const double> gradient) {
  double greatest = -kInfinity;
  for (Index j = 0; j < points; ++j) greatest = std::max(greatest, logs[j]);
  LogSum sum{.gradient = Vector(gradient.size())};
  if (greatest == -kInfinity) {
    return stated == -kInfinity ? pair.error_of_gradient(sum.gradient, gradient, 0) : kInfinity;
  }
  for (Index j = 0; j < points; ++j) {
    if (logs[j] == -kInfinity) continue;
    pair.visit(j);
    sum.add(pair, Real{logs[j]} - greatest);
  }
  const Exact exact{greatest + (sum.top + std::log(sum.total)), sum.scale / sum.total};
  const auto rounded = static_cast<double>(exact.value);
  const double error = stated == rounded ? 0 : exact.error_of(stated, 0x1p-52 * std::abs(rounded));
  for (Real& value : sum.gradient) value /= sum.total;
  const Real scale = (sum.scaled_size + exact.scale * sum.size) / sum.total;
  return std::max(error, pair.error_of_gradient(sum.gradient, gradient, scale));
}

/// The worst of `error_of(row)` over sampled targets, where a pair costs `passes` plain ones.
template <class ErrorOf>
Verification check_rows(const MatrixView& targets, const MatrixView& points, Index passes,
                        const Method& method, ErrorOf error_of) {
  const Index rows = rows_to_check(points, passes * (points.columns + 4 * kFormulaCost));
  return worst_of(sample(targets.rows, rows), method.report.precision, method, error_of);
}

}  // namespace

Verification verify_gradient(const MatrixView& targets, const MatrixView& points,
                             const MatrixView& alpha, std::span<const double> y,
                             std::span<const double> gradient, const Method& method) {
  const Index dim = points.columns;
  const Weights weights(alpha, 0, 1);
  Verification outcome = check_rows(targets, points, 2, method, [&](Index row) {
    Pair pair(targets, row, points, method);
    Vector sum(dim);
    Real scale = 0;
    for (Index j = 0; j < points.rows; ++j) {
      pair.visit(j);
      const Real weight = weights[j] * std::exp(pair.log_kernel);
      add_gradient(pair, weight, sum);
      scale += std::abs(weight) * pair.size * (1 - pair.log_kernel);
    }
    return pair.error_of_gradient(sum, gradient.subspan(row * dim, dim), scale);
  });
  outcome.worst_error =
      std::max(outcome.worst_error, verify_product(targets, points, alpha, y, method).worst_error);
  return outcome;
}

Verification verify_log_sum(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& log_alpha, std::span<const double> log_y,
                            std::span<const double> gradient, const Method& method) {
  const Index columns = log_alpha.data == nullptr ? 1 : log_alpha.columns;
  const Index dim = gradient.empty() ? 0 : points.columns;
  return check_rows(targets, points, 2 * columns, method, [&](Index row) {
    double worst = 0;
    for (Index column = 0; column < columns; ++column) {
      worst = std::max(
          worst, error_of_log_sum(Pair(targets, row, points, method), points.rows,
                                  Weights(log_alpha, column, 0), log_y[row * columns + column],
                                  gradient.subspan(row * dim, dim)));
    }
    return worst;
  });
}

}  // namespace pairsum::analysis
