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

void add_gradient(const Pair& pair, Real weight, std::span<Real> sum) {
  const Real factor = weight * pair.factor;
  for (std::size_t f = 0; f < sum.size(); ++f) sum[f] += factor * pair.direction[f];
}

/// `units` are the features' own bandwidths, if they have any.
double error_of_gradient(std::span<const Real> sum, std::span<const double> stated, Real scale,
                         std::span<const double> units) {
  Vector exact(sum.begin(), sum.end());
  for (std::size_t f = 0; f < exact.size(); ++f) {
    const Real unit = units.empty() ? 1 : units[f];
    const Real lost = unit * kUnderflowError;
    exact[f] = std::max(std::abs(exact[f] - unit * stated[f]) - lost, Real{0});
  }
  const Real excess = length_of(exact);
  if (std::isnan(excess)) return kInfinity;
  return excess == 0 ? 0 : static_cast<double>(excess / (kGradientTolerance * scale));
}

/// Sums over the points, weighted by alpha·D / exp(`top`).
struct LogSum {
  /// `scale` is the sum of 1 + |ln D| + how far the weight's logarithm is below the greatest.
  enum : std::uint8_t { total, scale, size, scaled_size, gradient };

  Real top = -kInfinity;
  Vector sums{};

  void raise_to(Real higher) {
    if (higher <= top) return;
    const Real shrink = std::exp(top - higher);
    for (Real& sum : sums) sum *= shrink;
    top = higher;
  }

  /// `log_weight` is less the greatest one, so that a large common offset costs no digits.
  void add(const Pair& pair, Real log_weight) {
    raise_to(log_weight + pair.log_kernel);
    const Real share = std::exp(log_weight + pair.log_kernel - top);
    const Real sensitivity = 1 - pair.log_kernel - log_weight;
    sums[total] += share;
    sums[scale] += share * sensitivity;
    sums[size] += share * pair.size;
    sums[scaled_size] += share * sensitivity * pair.size;
    add_gradient(pair, share, std::span(sums).subspan(gradient));
  }

  /// Once it has all ranks' points.
  double error_of(double greatest, double stated, std::span<const double> slopes,
                  std::span<const double> units) {
    const std::span mean = std::span(sums).subspan(gradient);
    if (greatest == -kInfinity)
      return stated == -kInfinity ? error_of_gradient(mean, slopes, 0, units) : kInfinity;
    const Exact exact{greatest + (top + std::log(sums[total])), sums[scale] / sums[total]};
    const auto rounded = static_cast<double>(exact.value);
    const double error =
        stated == rounded ? 0 : exact.error_of(stated, 0x1p-52 * std::abs(rounded));
    for (Real& value : mean) value /= sums[total];
    const Real bound = (sums[scaled_size] + exact.scale * sums[size]) / sums[total];
    return std::max(error, error_of_gradient(mean, slopes, bound, units));
  }
};

/// For a check in which a pair costs `passes` plain ones.
Sample sample_for(const MatrixView& targets, const MatrixView& points, Index passes,
                  const Method& method) {
  return {method, targets,
          rows_to_check(method, points, passes * (columns_of(method, points) + 4 * kFormulaCost))};
}

}  // namespace

Verification verify_gradient(const MatrixView& targets, const MatrixView& points,
                             const MatrixView& alpha, std::span<const double> y,
                             std::span<const double> gradient, const Method& method) {
  const Sample sample = sample_for(targets, points, 2, method);
  const Index dim = sample.view().columns;
  Vector sums(sample.size() * dim);
  Vector scales(sample.size());
  const Elements weights(alpha);
  sample.for_each(method, [&](Index i) {
    Pair pair(sample.view(), i, points, method);
    for (Index j = 0; j < points.rows; ++j) {
      pair.visit(j);
      const Real weight = (alpha.data ? weights(j, 0) : 1) * std::exp(pair.log_kernel);
      add_gradient(pair, weight, std::span(sums).subspan(i * dim, dim));
      scales[i] += std::abs(weight) * pair.size * (1 - pair.log_kernel);
    }
  });
  sums = merged(method, sums);
  scales = merged(method, scales);
  const std::vector<double> stated = picked(method, sample.rows, gradient, dim);
  Verification outcome{sample.size(), 0, tolerance(method.report.precision)};
  outcome.record(verify_product(targets, points, alpha, y, method).worst_error);
  for (Index i = 0; i < sample.size(); ++i) {
    outcome.record(error_of_gradient(std::span(sums).subspan(i * dim, dim),
                                     std::span(stated).subspan(i * dim, dim), scales[i],
                                     method.report.bandwidths));
  }
  return outcome;
}

Verification verify_log_sum(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& log_alpha, std::span<const double> log_y,
                            std::span<const double> gradient, const Method& method) {
  const Index columns = std::max<Index>(columns_of(method, log_alpha), 1);
  const Sample sample = sample_for(targets, points, 2 * columns, method);
  const Index dim = Spread(method, std::ssize(gradient)).count > 0 ? sample.view().columns : 0;
  const std::vector<double> stated = picked(method, sample.rows, log_y, columns);
  const std::vector<double> slopes = picked(method, sample.rows, gradient, dim);
  Verification outcome{sample.size(), 0, tolerance(method.report.precision)};
  const Elements logarithms(log_alpha);
  for (Index column = 0; column < columns; ++column) {
    const auto log_at = [&](Index j) { return log_alpha.data ? logarithms(j, column) : 0; };
    double greatest = -kInfinity;
    for (Index j = 0; j < points.rows; ++j) greatest = std::max(greatest, log_at(j));
    greatest = merged(method, std::vector{greatest}, std::ranges::max)[0];
    std::vector<LogSum> found(sample.size(), {.sums = Vector(LogSum::gradient + dim)});
    sample.for_each(method, [&](Index i) {
      Pair pair(sample.view(), i, points, method);
      for (Index j = 0; j < points.rows; ++j) {
        if (log_at(j) == -kInfinity) continue;
        pair.visit(j);
        found[i].add(pair, Real{log_at(j)} - greatest);
      }
    });
    for (Index i = 0; LogSum & sum : found) {
      sum.raise_to(merged(method, Vector{sum.top}, std::ranges::max)[0]);
      sum.sums = merged(method, sum.sums);
      outcome.record(sum.error_of(greatest, stated[i * columns + column],
                                  std::span(slopes).subspan(i * dim, dim),
                                  method.report.bandwidths));
      ++i;
    }
  }
  return outcome;
}

}  // namespace pairsum::analysis
