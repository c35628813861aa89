// Everything is computed in double-double, which is fast on any processor. A result that may have
// left its range, which is that of double, is computed again by the same code in long double.
#include "core/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>

#include "core/double_double.hpp"
#include "core/element.hpp"
#include "core/great_circle.hpp"
#include "core/metric.hpp"

namespace pairsum {
namespace {

/// With a zero added where that makes the length even.
using Point = std::vector<double>;

/// Targets that share one reading of each source.
constexpr Index kLargestGroup = 16;

/// Underflow moves a distance by less than 2⁻⁵²⁰, which is nothing beside a length above this.
constexpr double kSmallestSafe = 0x1p-400;

/// A cosine ignores a point's length, so one whose fourth power is out of range can be changed.
void bring_near_one(Point& point) {
  double largest = 0;
  for (const double value : point) largest = std::max(largest, std::abs(value));
  int exponent = 0;
  std::frexp(largest, &exponent);
  if (std::abs(exponent) < 100) return;
  for (double& value : point) value = std::ldexp(value, -exponent);
}

void read_point(const ReferenceProblem& problem, const MatrixView& view, Index row, Point& point) {
  const Elements elements(view);
  point.resize(round_up(view.columns, 2));
  for (Index k = 0; k < view.columns; ++k) {
    const double value = elements(row, k);
    point[k] = problem.precision == Precision::f32 ? static_cast<float>(value) : value;
  }
  if (problem.coordinates == Coordinates::latlon) {
    const auto [x, y, z] = held_place(point[0], point[1], problem.precision);
    point = {x, y, z, 0};
  }
  if (problem.metric == Metric::cosine) bring_near_one(point);
}

using std::abs;
using std::sqrt;
long double square(long double a) { return a * a; }
long double exp_negative(long double a) { return std::exp(-a); }

template <class Real, class Term>
Real sum_over_features(const Point& x, const Point& y, Term term) {
  if constexpr (std::is_same_v<Real, DoubleDouble>) {
    using Two = double __attribute__((vector_size(16)));
    using TwoWords = std::uint64_t __attribute__((vector_size(16)));
    using Lanes = BasicDoubleDouble<Two, TwoWords>;
    Lanes sum;
    for (std::size_t k = 0; k < x.size(); k += 2) {
      sum += term(Lanes(Two{x[k], x[k + 1]}), Lanes(Two{y[k], y[k + 1]}));
    }
    return Real(sum.high[0], sum.low[0]) + Real(sum.high[1], sum.low[1]);
  } else {
    Real sum = 0;
    for (std::size_t k = 0; k < x.size(); ++k) sum += term(Real{x[k]}, Real{y[k]});
    return sum;
  }
}

/// An `Exact` in the making. A scale needs the range of `Real`, but not its digits.
template <class Real>
struct Estimate {
  using Rough = std::conditional_t<std::is_same_v<Real, DoubleDouble>, double, Real>;
  Real value = 0;
  Rough scale = 0;

  [[nodiscard]] Exact exact() const { return {static_cast<long double>(value), scale}; }
};

/// The entries of D.
template <class Real>
class Definition {
 public:
  explicit Definition(const ReferenceProblem& problem)
      : metric_(problem.metric),
        on_earth_(problem.coordinates == Coordinates::latlon),
        inverse_bandwidth_(Real(1) / problem.bandwidth) {
    for (const double length : problem.bandwidths) feature_rates_.push_back(Real(1) / length);
  }

  Estimate<Real> operator()(const Point& x, const Point& y) const {
    if (metric_ == Metric::cosine) return {cosine_distance(x, y), 1};
    if (metric_ == Metric::manhattan) {
      return plain(sum_over_features<Real>(x, y, [](auto a, auto b) { return abs(a - b); }));
    }
    if (!feature_rates_.empty()) {
      Real sum = 0;
      for (std::size_t k = 0; k < feature_rates_.size(); ++k) {
        sum += square((Real{x[k]} - Real{y[k]}) * feature_rates_[k]);
      }
      return kernel(sqrt(sum));
    }
    const Real sum = sum_over_features<Real>(x, y, [](auto a, auto b) { return square(a - b); });
    if (metric_ == Metric::sqeuclidean) return plain(sum);
    if (metric_ == Metric::euclidean && on_earth_) {
      const Real far = sum_over_features<Real>(x, y, [](auto a, auto b) { return square(a + b); });
      const auto root = [](Real value) { return static_cast<long double>(sqrt(value)); };
      return plain(static_cast<double>(2 * kEarthRadius * std::atan2(root(sum), root(far))));
    }
    if (metric_ == Metric::euclidean) return plain(sqrt(sum));
    return kernel(sqrt(sum) * inverse_bandwidth_);
  }

 private:
  using Rough = typename Estimate<Real>::Rough;

  /// Of a distance in bandwidths.
  [[nodiscard]] Estimate<Real> kernel(Real r) const {
    switch (metric_) {
      case Metric::gaussian:
        return decaying(1, square(r) * 0.5);
      case Metric::laplacian:
        return decaying(1, r);
      case Metric::matern32:
        return decaying(1 + root3_ * r, root3_ * r);
      default:
        return decaying(1 + root5_ * r + five_thirds_ * square(r), root5_ * r);
    }
  }

  static Estimate<Real> plain(Real distance) { return {distance, Rough(distance)}; }

  /// A zero vector is at 1 from every other vector, and at 0 from itself.
  static Real cosine_distance(const Point& x, const Point& y) {
    if (x == y) return 0;
    const auto first_squared = [](auto a, auto) { return square(a); };
    const Real squares =
        sum_over_features<Real>(x, x, first_squared) * sum_over_features<Real>(y, y, first_squared);
    if (Rough(squares) == 0) return 1;
    const Real product = sum_over_features<Real>(x, y, [](auto a, auto b) { return a * b; });
    const Real distance = 1 - product / sqrt(squares);
    return Rough(distance) < 0 ? 0 : distance;
  }

  /// The kernel factor·exp(-exponent).
  static Estimate<Real> decaying(Real factor, Real exponent) {
    const Real value = factor * exp_negative(exponent);
    return {value, Rough(value) * (1 + abs(std::log(Rough(factor)) - Rough(exponent)))};
  }

  Metric metric_;
  bool on_earth_;
  Real inverse_bandwidth_;
  std::vector<Real> feature_rates_;
  Real root3_ = sqrt(Real(3));
  Real root5_ = sqrt(Real(5));
  Real five_thirds_ = Real(5) / 3;
};

/// Whether nothing that matters overflowed or underflowed in a sum with this Σ |alpha|.
bool is_in_range(const ReferenceProblem& problem, const Estimate<DoubleDouble>& sum,
                 double weight) {
  if (!std::isfinite(double(sum.value)) || !std::isfinite(sum.scale)) return false;
  if (is_kernel(problem.metric) && problem.bandwidth < kSmallestSafe) return false;
  if (!problem.bandwidths.empty() && std::ranges::min(problem.bandwidths) < kSmallestSafe)
    return false;
  return weight == 0 || sum.scale >= kSmallestSafe * std::max(weight, kSmallestSafe);
}

Index source_count(const ReferenceProblem& problem) {
  return problem.sources.empty() ? problem.points.rows : std::ssize(problem.sources);
}

/// Calls visit(index in sources, source's row, source), in order.
template <class Visit>
void for_each_source(const ReferenceProblem& problem, Visit visit) {
  Point source;
  for (Index j = 0; j < source_count(problem); ++j) {
    const Index row = problem.sources.empty() ? j : problem.sources[j];
    read_point(problem, problem.points, row, source);
    visit(j, row, source);
  }
}

/// Calls visit(index in rows of the first target, targets) for groups of targets, in parallel.
template <class Visit>
void for_each_group(const ReferenceProblem& problem, std::span<const Index> rows, Visit visit) {
  const MatrixView& targets = problem.targets ? *problem.targets : problem.points;
  const int threads = std::max(1, problem.threads);
  const Index count = std::ssize(rows);
  const Index group = std::clamp<Index>(ceil_div(count, threads), 1, kLargestGroup);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (Index first = 0; first < count; first += group) {
    std::vector<Point> held(std::min(group, count - first));
    for (Index i = 0; i < std::ssize(held); ++i) {
      read_point(problem, targets, rows[first + i], held[i]);
    }
    visit(first, std::span<const Point>(held));
  }
}

Index column_count(const MatrixView& alpha) { return alpha.data == nullptr ? 1 : alpha.columns; }

template <class Real>
struct WeightedSums {
  std::vector<Estimate<Real>> sums;  ///< [target][column]
  std::vector<double> weights;       ///< Each column's Σ |alpha|.
};

template <class Real>
WeightedSums<Real> weighted_sums(const ReferenceProblem& problem, const MatrixView& alpha,
                                 std::span<const Point> targets) {
  const Definition<Real> entry(problem);
  const Elements elements(alpha);
  const Index columns = column_count(alpha);
  WeightedSums<Real> result{std::vector<Estimate<Real>>(targets.size() * columns),
                            std::vector<double>(columns)};
  std::vector<double> weights(columns);
  for_each_source(problem, [&](Index /*j*/, Index row, const Point& source) {
    for (Index c = 0; c < columns; ++c) {
      weights[c] = alpha.data == nullptr ? 1 : elements(row, c);
      result.weights[c] += abs(weights[c]);
    }
    auto sum = result.sums.begin();
    for (const Point& target : targets) {
      const Estimate<Real> d = entry(target, source);
      for (Index c = 0; c < columns; ++c, ++sum) {
        sum->value += d.value * weights[c];
        sum->scale += d.scale * abs(weights[c]);
      }
    }
  });
  return result;
}

}  // namespace

double Exact::error_of(double result, double rounding) const {
  const long double excess = std::abs(result - value) - rounding;
  if (excess <= 0) return 0;
  if (std::isnan(excess) || scale == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(excess / scale);
}

std::array<double, 3> held_place(double latitude, double longitude, Precision precision) {
  std::array<double, 3> held = std::to_array(vector_of_place(latitude, longitude).at);
  for (double& value : held) {
    // GCC 12 drops these roundings when it turns two of them into one vector.
    const volatile auto rounded = static_cast<float>(value);
    if (precision == Precision::f32) value = rounded;
  }
  return held;
}

std::vector<Exact> reference_sums(const ReferenceProblem& problem, const MatrixView& alpha,
                                  std::span<const Index> rows) {
  const Index columns = column_count(alpha);
  std::vector<Exact> result(rows.size() * columns);
  for_each_group(problem, rows, [&](Index first, std::span<const Point> targets) {
    const auto fast = weighted_sums<DoubleDouble>(problem, alpha, targets);
    std::vector<Estimate<long double>> wide;
    for (Index at = 0; at < std::ssize(fast.sums); ++at) {
      const bool safe = is_in_range(problem, fast.sums[at], fast.weights[at % columns]);
      if (!safe && wide.empty()) wide = weighted_sums<long double>(problem, alpha, targets).sums;
      result[first * columns + at] = safe ? fast.sums[at].exact() : wide[at].exact();
    }
  });
  return result;
}

std::vector<Exact> reference_matrix(const ReferenceProblem& problem) {
  std::vector<Index> rows(problem.targets ? problem.targets->rows : problem.points.rows);
  std::iota(rows.begin(), rows.end(), Index{0});
  const Index columns = source_count(problem);
  const Definition<DoubleDouble> fast(problem);
  const Definition<long double> wide(problem);
  std::vector<Exact> matrix(rows.size() * columns);
  for_each_group(problem, rows, [&](Index first, std::span<const Point> targets) {
    for_each_source(problem, [&](Index j, Index /*row*/, const Point& source) {
      for (Index i = 0; i < std::ssize(targets); ++i) {
        const Estimate<DoubleDouble> d = fast(targets[i], source);
        matrix[(first + i) * columns + j] =
            is_in_range(problem, d, 1) ? d.exact() : wide(targets[i], source).exact();
      }
    });
  });
  return matrix;
}

}  // namespace pairsum
