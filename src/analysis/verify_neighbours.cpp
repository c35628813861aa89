#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>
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

/// In km, by the haversines of the angle and of its supplement.
double plain_great_circle(const Point& a, const Point& b) {
  const auto sine = [](long double degrees) {
    return std::sin(degrees * std::numbers::pi_v<long double> / 180);
  };
  const long double east = std::abs(std::remainder(a[1] - b[1], 360));
  const long double mean = std::sqrt(sine(90 - std::abs(a[0])) * sine(90 - std::abs(b[0])));
  return 2 * 6371 *
         std::atan2(std::hypot(sine((a[0] - b[0]) / 2), mean * sine(east / 2)),
                    std::hypot(sine((a[0] + b[0]) / 2), mean * sine(90 - east / 2)));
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
    if (method_.coordinates == Coordinates::latlon) return plain_great_circle(target_, point_);
    if (method_.metric == kDotProduct) {
      return -std::inner_product(target_.begin(), target_.end(), point_.begin(), 0.0);
    }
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

/// What it costs that `late` stands behind `early`. Unit vectors and sines can be rounded in
/// several ways, so with those it is the gap between the two.
double error_of_order(const Rank& early, const Rank& late, const Method& method) {
  if (early < late) return 0;
  if (method.coordinates == Coordinates::latlon) return (early.first - late.first) / 6371;
  return method.metric == Metric::cosine ? early.first - late.first : kWrong;
}

/// `own` is the row that is no neighbour, or -1.
double error_of_list(Distances distances, Index points, Index own, std::span<const Index> rows,
                     std::span<const double> stated, std::optional<double> radius,
                     const Method& method) {
  std::vector<Index> listed(rows.begin(), rows.end());
  std::ranges::sort(listed);
  const auto is_candidate = [&](Index row) { return row >= 0 && row < points && row != own; };
  if (!std::ranges::all_of(listed, is_candidate)) return kWrong;
  if (std::ranges::adjacent_find(listed) != listed.end() || (rows.empty() && !radius))
    return kWrong;

  double worst = 0;
  Rank last{-kWrong, -1};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Rank rank{distances.to(rows[i]), rows[i]};
    if (i > 0 && Rank{stated[i], rows[i]} < Rank{stated[i - 1], rows[i - 1]}) return kWrong;
    const Exact exact{rank.first, error_scale(method.metric, rank.first)};
    if (stated[i] != rank.first) worst = std::max(worst, exact.error_of(stated[i]));
    worst = std::max(worst, error_of_order(last, rank, method));
    last = rank;
  }
  const Rank limit = radius ? Rank{*radius, points} : last;
  if (radius) worst = std::max(worst, error_of_order(last, limit, method));
  for (Index row = 0; row < points; ++row) {
    if (row == own || std::ranges::binary_search(listed, row)) continue;
    worst = std::max(worst, error_of_order(limit, {distances.to(row), row}, method));
  }
  return worst;
}

/// `entry` is the height at which the point enters the tree.
double error_of_point(Distances distances, Index row, double entry, const ClusterOptions& kind,
                      const Clustering& result, Metric metric) {
  const std::vector<double>& cores = result.core_distances;
  std::vector<double> all;
  double least = INFINITY;
  std::set<Index> labels;  // Of the core points within the radius.
  for (Index other = 0; other < std::ssize(cores); ++other) {
    all.push_back(distances.to(other));
    const double reach = std::max(all.back(), cores[other]);
    if (other != row) least = std::min(least, std::max(reach, cores[row]));
    if (reach <= kind.radius.value_or(-1)) labels.insert(result.labels[other]);
  }
  const auto core = all.begin() + (kind.min_samples.value_or(kind.min_cluster_size) - 1);
  std::ranges::nth_element(all, core);
  const double error = Exact{*core, error_scale(metric, *core)}.error_of(cores[row]);
  if (!kind.radius)
    return std::max(error, Exact{least, error_scale(metric, least)}.error_of(entry));
  if (cores[row] <= *kind.radius && labels.size() > 1) return kWrong;
  return result.labels[row] == (labels.empty() ? -1 : *labels.begin()) ? error : kWrong;
}

}  // namespace

Verification verify_neighbours(const MatrixView* targets, const MatrixView& points,
                               const FoundLists& found, std::optional<double> radius,
                               const Method& method) {
  const MatrixView& from = targets == nullptr ? points : *targets;
  return worst_of(sample(from.rows, rows_to_check(points)), Precision::f64, method, [&](Index row) {
    const Index first = found.starts[row];
    const Index count = found.starts[row + 1] - first;
    return error_of_list(Distances(from, row, points, method), points.rows,
                         targets == nullptr ? row : -1, found.indices.subspan(first, count),
                         found.distances.subspan(first, count), radius, method);
  });
}

Verification verify_clusters(const MatrixView& points, const ClusterOptions& kind,
                             const Clustering& result, const Method& method) {
  std::vector<double> entries(2 * points.rows);  // By node.
  for (const auto& [first, second, height, size] : result.tree) {
    entries[static_cast<Index>(first)] = entries[static_cast<Index>(second)] = height;
  }
  return worst_of(sample(points.rows, rows_to_check(points)), Precision::f64, method,
                  [&](Index row) {
                    return error_of_point(Distances(points, row, points, method), row, entries[row],
                                          kind, result, method.metric);
                  });
}

}  // namespace pairsum::analysis
