#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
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

/// The lists of the sampled targets, one after another.
std::vector<Rank> lists_of(const Sample& sample, const FoundLists& found, const Method& method) {
  const Spread targets(method, std::ssize(found.starts) - 1);
  std::vector<Rank> stated;
  for (const Index row : sample.rows) {
    if (!targets.has(row)) continue;
    const Index place = row - targets.own.begin;
    for (Index at = found.starts[place]; at < found.starts[place + 1]; ++at)
      stated.emplace_back(found.distances[at], found.indices[at]);
  }
  return of_all_ranks(method, stated);
}

/// Against this rank's points. `own` is the row that is no neighbour, or -1.
double error_of_list(Distances distances, const Spread& points, Index own,
                     std::span<const Rank> stated, std::span<const double> exact,
                     std::optional<double> radius, const Method& method) {
  std::vector<Index> listed;
  for (const Rank& rank : stated) listed.push_back(rank.second);
  std::ranges::sort(listed);
  const auto is_candidate = [&](Index row) { return row >= 0 && row < points.count && row != own; };
  if (!std::ranges::all_of(listed, is_candidate) || !std::ranges::is_sorted(stated)) return kWrong;
  if (std::ranges::adjacent_find(listed) != listed.end() || (stated.empty() && !radius))
    return kWrong;

  double worst = 0;
  Rank last{-kWrong, -1};
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const Rank rank{exact[i], stated[i].second};
    if (stated[i] != rank)
      worst = std::max(
          worst, Exact{exact[i], error_scale(method.metric, exact[i])}.error_of(stated[i].first));
    worst = std::max(worst, error_of_order(last, rank, method));
    last = rank;
  }
  const Rank limit = radius ? Rank{*radius, points.count} : last;
  if (radius) worst = std::max(worst, error_of_order(last, limit, method));
  for (Index row = points.own.begin; row < points.own.end; ++row) {
    if (row == own || std::ranges::binary_search(listed, row)) continue;
    worst =
        std::max(worst, error_of_order(limit, {distances.to(row - points.own.begin), row}, method));
  }
  return worst;
}

/// What a sampled point of a clustering sees of some others.
struct Surroundings {
  Index nearer = 0;            ///< Than its core distance.
  Index at_core = 0;           ///< Within the tolerance of that.
  double core_error = kWrong;  ///< Beside the closest of those.
  double least_edge = kWrong;
  double entry = 0;  ///< The height at which it enters the tree.
  /// The labels of the core points within the radius.
  Index lowest = std::numeric_limits<Index>::max();
  Index highest = -1;

  Surroundings operator+(const Surroundings& other) const {
    return {nearer + other.nearer,
            at_core + other.at_core,
            std::min(core_error, other.core_error),
            std::min(least_edge, other.least_edge),
            std::max(entry, other.entry),
            std::min(lowest, other.lowest),
            std::max(highest, other.highest)};
  }

  [[nodiscard]] double error_of(double core, Index label, const ClusterOptions& kind,
                                Metric metric) const {
    const Index samples = kind.min_samples.value_or(kind.min_cluster_size);
    if (nearer >= samples || nearer + at_core < samples) return kWrong;
    if (!kind.radius)
      return std::max(core_error,
                      Exact{least_edge, error_scale(metric, least_edge)}.error_of(entry));
    if (core <= *kind.radius && lowest != highest) return kWrong;
    return label == (lowest > highest ? -1 : lowest) ? core_error : kWrong;
  }
};

/// `among` is whether the targets are the points. The `starts` are those of `lists_of`.
double error_of_lists(const Sample& sample, const std::vector<Index>& starts, bool among,
                      const MatrixView& points, const FoundLists& found,
                      std::optional<double> radius, const Method& method) {
  const std::vector<Rank> stated = lists_of(sample, found, method);
  const Spread spread(method, points.rows);
  std::vector<double> exact(stated.size());
  sample.for_each(method, [&](Index i) {
    Distances distances(sample.view(), i, points, method);
    for (Index at = starts[i]; at < starts[i + 1]; ++at) {
      const Index row = stated[at].second;
      if (spread.has(row)) exact[at] = distances.to(row - spread.own.begin);
    }
  });
  exact = merged(method, exact);
  std::vector<double> errors(sample.size());
  sample.for_each(method, [&](Index i) {
    const Index length = starts[i + 1] - starts[i];
    errors[i] =
        error_of_list(Distances(sample.view(), i, points, method), spread,
                      among ? sample.rows[i] : -1, std::span(stated).subspan(starts[i], length),
                      std::span(exact).subspan(starts[i], length), radius, method);
  });
  return std::ranges::max(of_all_ranks(method, errors));
}

}  // namespace

Verification verify_neighbours(const MatrixView* targets, const MatrixView& points,
                               const FoundLists& found, std::optional<double> radius,
                               const Method& method) {
  constexpr Index kListedAtOnce = 1 << 16;
  const MatrixView& from = targets == nullptr ? points : *targets;
  const std::vector<Index> rows =
      sample(Spread(method, from.rows).count, rows_to_check(method, points));
  const auto lengths = picked(method, rows, std::ssize(found.starts) - 1, 1, [&](Index row, Index) {
    return found.starts[row + 1] - found.starts[row];
  });
  Verification outcome{std::ssize(rows), 0, tolerance(Precision::f64)};
  for (std::size_t next = 0; next < rows.size();) {
    std::vector<Index> some;
    std::vector<Index> starts{0};
    for (; next < rows.size() && starts.back() < kListedAtOnce; ++next) {
      some.push_back(rows[next]);
      starts.push_back(starts.back() + lengths[next]);
    }
    outcome.record(error_of_lists({method, from, some}, starts, targets == nullptr, points, found,
                                  radius, method));
  }
  return outcome;
}

Verification verify_clusters(const MatrixView& points, const ClusterOptions& kind,
                             const Clustering& result, const Method& method) {
  const Sample sample(method, points, rows_to_check(method, points));
  const Index first = Spread(method, points.rows).own.begin;
  const auto cores =
      picked(method, sample.rows, std::span(result.core_distances).first(points.rows));
  const auto labels = picked(method, sample.rows, std::span(result.labels).first(points.rows));
  Verification outcome{sample.size(), 0, tolerance(Precision::f64)};
  std::vector<Surroundings> seen(sample.size());
  sample.for_each(method, [&](Index i) {
    Distances distances(sample.view(), i, points, method);
    for (Index row = 0; row < points.rows; ++row) {
      const double distance = distances.to(row);
      const double reach = std::max(distance, result.core_distances[row]);
      Surroundings one{
          .core_error = Exact{distance, error_scale(method.metric, distance)}.error_of(cores[i])};
      one.at_core = one.core_error <= outcome.tolerance ? 1 : 0;
      one.nearer = distance < cores[i] ? 1 - one.at_core : 0;
      if (first + row != sample.rows[i]) one.least_edge = std::max(reach, cores[i]);
      if (reach <= kind.radius.value_or(-1)) one.lowest = one.highest = result.labels[row];
      seen[i] = seen[i] + one;
    }
  });
  for (const auto& [left, right, height, size] : result.tree) {
    for (const double node : {left, right}) {
      const auto at = std::ranges::lower_bound(sample.rows, static_cast<Index>(node));
      if (at != sample.rows.end() && *at == static_cast<Index>(node))
        seen[at - sample.rows.begin()].entry = height;
    }
  }
  seen = merged(method, seen);
  for (Index i = 0; i < sample.size(); ++i)
    outcome.record(seen[i].error_of(cores[i], labels[i], kind, method.metric));
  return outcome;
}

}  // namespace pairsum::analysis
