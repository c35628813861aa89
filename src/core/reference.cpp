#include "core/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/element.hpp"

namespace pairsum {
namespace {

using Real = long double;
using Point = std::vector<double>;

/// Targets that share one reading of each source.
constexpr Index kLargestGroup = 16;

void read_point(const MatrixView& view, Index row, Precision precision, Point& point) {
  const Elements elements(view);
  point.resize(view.columns);
  for (Index k = 0; k < view.columns; ++k) {
    const double value = elements(row, k);
    point[k] = precision == Precision::f32 ? static_cast<float>(value) : value;
  }
}

template <class Term>
Real sum_over_features(const Point& x, const Point& y, Term term) {
  Real sum = 0;
  for (std::size_t k = 0; k < x.size(); ++k) sum += term(Real{x[k]}, Real{y[k]});
  return sum;
}

/// A zero vector is at 1 from every other vector, and at 0 from itself.
Real cosine_distance(const Point& x, const Point& y) {
  const auto product = [](Real a, Real b) { return a * b; };
  const Real xx = sum_over_features(x, x, product);
  const Real yy = sum_over_features(y, y, product);
  if (xx == 0 || yy == 0) return xx == yy ? 0 : 1;
  return std::max(Real{0}, 1 - sum_over_features(x, y, product) / std::sqrt(xx * yy));
}

/// The kernel factor·exp(-exponent).
Exact decaying(Real factor, Real exponent) {
  const Real value = factor * std::exp(-exponent);
  return {value, value * (1 + std::abs(std::log(factor) - exponent))};
}

Exact entry(const ReferenceProblem& problem, const Point& x, const Point& y) {
  if (problem.metric == Metric::cosine) return {cosine_distance(x, y), 1};
  if (problem.metric == Metric::manhattan) {
    const Real sum = sum_over_features(x, y, [](Real a, Real b) { return std::abs(a - b); });
    return {sum, sum};
  }
  const Real square = sum_over_features(x, y, [](Real a, Real b) { return (a - b) * (a - b); });
  const Real distance = std::sqrt(square);
  const Real r = distance / problem.bandwidth;
  switch (problem.metric) {
    case Metric::sqeuclidean:
      return {square, square};
    case Metric::gaussian:
      return decaying(1, r * r / 2);
    case Metric::laplacian:
      return decaying(1, r);
    case Metric::matern32:
      return decaying(1 + std::sqrt(3.0L) * r, std::sqrt(3.0L) * r);
    case Metric::matern52:
      return decaying(1 + std::sqrt(5.0L) * r + 5 * r * r / 3, std::sqrt(5.0L) * r);
    default:
      return {distance, distance};
  }
}

Index source_count(const ReferenceProblem& problem) {
  return problem.sources.empty() ? problem.points.rows : std::ssize(problem.sources);
}

/// Calls visit(index in rows, index in sources, source's row, entry). One thread sees all of a
/// row's entries, in order.
template <class Visit>
void for_each_entry(const ReferenceProblem& problem, std::span<const Index> rows, Visit visit) {
  const MatrixView& targets = problem.targets ? *problem.targets : problem.points;
  const int threads = std::max(1, problem.threads);
  const Index count = std::ssize(rows);
  const Index group = std::clamp<Index>(ceil_div(count, threads), 1, kLargestGroup);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (Index first = 0; first < count; first += group) {
    std::vector<Point> held(std::min(group, count - first));
    for (Index i = 0; i < std::ssize(held); ++i) {
      read_point(targets, rows[first + i], problem.precision, held[i]);
    }
    Point source;
    for (Index j = 0; j < source_count(problem); ++j) {
      const Index row = problem.sources.empty() ? j : problem.sources[j];
      read_point(problem.points, row, problem.precision, source);
      for (Index i = 0; i < std::ssize(held); ++i) {
        visit(first + i, j, row, entry(problem, held[i], source));
      }
    }
  }
}

}  // namespace

double Exact::error_of(double result, double floor) const {
  const Real excess = std::abs(result - value) - floor;
  if (excess <= 0) return 0;
  if (std::isnan(excess) || scale == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(excess / scale);
}

std::vector<Exact> reference_sums(const ReferenceProblem& problem, const MatrixView& alpha,
                                  std::span<const Index> rows) {
  const bool ones = alpha.data == nullptr;
  const Index columns = ones ? 1 : alpha.columns;
  const Elements weights(alpha);
  std::vector<Exact> sums(rows.size() * columns);
  for_each_entry(problem, rows, [&](Index i, Index /*j*/, Index source, const Exact& d) {
    for (Index c = 0; c < columns; ++c) {
      const Real weight = ones ? 1 : weights(source, c);
      sums[i * columns + c].value += weight * d.value;
      sums[i * columns + c].scale += std::abs(weight) * d.scale;
    }
  });
  return sums;
}

std::vector<Exact> reference_matrix(const ReferenceProblem& problem) {
  std::vector<Index> rows(problem.targets ? problem.targets->rows : problem.points.rows);
  std::iota(rows.begin(), rows.end(), Index{0});
  const Index columns = source_count(problem);
  std::vector<Exact> matrix(rows.size() * columns);
  for_each_entry(problem, rows, [&](Index i, Index j, Index /*source*/, const Exact& d) {
    matrix[i * columns + j] = d;
  });
  return matrix;
}

}  // namespace pairsum
