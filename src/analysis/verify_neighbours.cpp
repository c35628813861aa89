#include "analysis/verify_neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "analysis/sampled_rows.hpp"

namespace pairsum::analysis {
namespace {

constexpr double kWrong = std::numeric_limits<double>::infinity();

using Point = std::vector<double>;
/// A distance and a row, which order the neighbours in that way.
using Rank = std::pair<double, Index>;

/// A sum of squares, as `sum`·4^`exponent`.
struct Squares {
  double sum = 0;
  int exponent = 0;
};

/// Σ term(f)² in the order of the features. A power of two brings it into range, and changes no
/// digit.
template <class Term>
Squares squares_of(Index dim, Term term) {
  Squares plain;
  for (Index f = 0; f < dim; ++f) plain.sum += term(f) * term(f);
  if (plain.sum > 0x1p-800 && plain.sum < 0x1p800) return plain;
  double largest = 0;
  for (Index f = 0; f < dim; ++f) largest = std::max(largest, std::abs(term(f)));
  Squares scaled;
  if (std::isfinite(largest)) std::frexp(largest, &scaled.exponent);
  for (Index f = 0; f < dim; ++f) {
    const double value = std::ldexp(term(f), -scaled.exponent);
    scaled.sum += value * value;
  }
  return scaled;
}

/// The distances from one target.
class Distances {
 public:
  Distances(const MatrixView& targets, Index row, const MatrixView& points, const Method& method)
      : points_(points), method_(method) {
    target_is_zero_ = read(targets, row, target_);
  }

  double to(Index row) {
    const bool is_zero = read(points_, row, point_);
    const auto difference = [&](Index f) { return target_[f] - point_[f]; };
    if (method_.metric == Metric::manhattan) {
      double sum = 0;
      for (Index f = 0; f < points_.columns; ++f) sum += std::abs(difference(f));
      return sum;
    }
    const auto [sum, exponent] = squares_of(points_.columns, difference);
    if (method_.metric == Metric::euclidean) return std::ldexp(std::sqrt(sum), exponent);
    if (method_.metric == Metric::sqeuclidean) return std::ldexp(sum, 2 * exponent);
    return is_zero != target_is_zero_ ? 1 : std::ldexp(sum, 2 * exponent) / 2;
  }

 private:
  /// Under cosine it makes a unit vector, and returns whether there is none.
  bool read(const MatrixView& view, Index row, Point& point) const {
    read_row(view, row, method_.report.precision, point);
    if (method_.metric != Metric::cosine) return false;
    const auto [sum, exponent] = squares_of(view.columns, [&](Index f) { return point[f]; });
    if (sum == 0) return true;
    const double length = std::sqrt(sum);
    for (double& value : point) {
      value = (exponent == 0 ? value : std::ldexp(value, -exponent)) / length;
    }
    return false;
  }

  const MatrixView& points_;
  const Method& method_;
  Point target_;
  Point point_;
  bool target_is_zero_ = false;
};

/// What it costs that `late` stands behind `early`. Unit vectors can be rounded in several ways, so
/// under cosine that is the gap between the two.
double error_of_order(const Rank& early, const Rank& late, Metric metric) {
  if (early < late) return 0;
  return metric == Metric::cosine ? early.first - late.first : kWrong;
}

/// `own` is the row that is no neighbour, or -1.
double error_of_list(Distances distances, Index points, Index own, std::span<const Index> rows,
                     std::span<const double> stated, std::optional<double> radius, Metric metric) {
  std::vector<Index> listed(rows.begin(), rows.end());
  std::ranges::sort(listed);
  const auto is_candidate = [&](Index row) { return row >= 0 && row < points && row != own; };
  if (!std::ranges::all_of(listed, is_candidate)) return kWrong;
  if (std::ranges::adjacent_find(listed) != listed.end() || (rows.empty() && !radius))
    return kWrong;

  double worst = 0;
  Rank last{0, -1};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Rank rank{distances.to(rows[i]), rows[i]};
    if (i > 0 && Rank{stated[i], rows[i]} < Rank{stated[i - 1], rows[i - 1]}) return kWrong;
    const Exact exact{rank.first, error_scale(metric, rank.first)};
    if (stated[i] != rank.first) worst = std::max(worst, exact.error_of(stated[i]));
    worst = std::max(worst, error_of_order(last, rank, metric));
    last = rank;
  }
  const Rank limit = radius ? Rank{*radius, points} : last;
  if (radius) worst = std::max(worst, error_of_order(last, limit, metric));
  for (Index row = 0; row < points; ++row) {
    if (row == own || std::ranges::binary_search(listed, row)) continue;
    worst = std::max(worst, error_of_order(limit, {distances.to(row), row}, metric));
  }
  return worst;
}

}  // namespace

Verification verify_neighbours(const MatrixView* targets, const MatrixView& points,
                               const Neighbourhoods& found, std::optional<double> radius,
                               const Method& method) {
  const MatrixView& from = targets == nullptr ? points : *targets;
  const std::vector<Index> rows = sample(from.rows, rows_to_check(points));
  double worst = 0;
#pragma omp parallel for schedule(dynamic) num_threads(method.threads) reduction(max : worst)
  for (const Index row : rows) {
    const Index first = found.starts[row];
    const Index count = found.starts[row + 1] - first;
    const double error =
        error_of_list(Distances(from, row, points, method), points.rows,
                      targets == nullptr ? row : -1, std::span(found.indices).subspan(first, count),
                      std::span(found.distances).subspan(first, count), radius, method.metric);
    worst = std::max(worst, error);
  }
  return {.rows = std::ssize(rows), .worst_error = worst, .tolerance = tolerance(Precision::f64)};
}

}  // namespace pairsum::analysis
