#include "engine/points/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "core/capacity.hpp"
#include "core/metric.hpp"
#include "engine/checkpoint/format.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/views.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

void check_options(const Problem& problem, const Options& options,
                   std::optional<double> bandwidth) {
  std::vector<double> lengths = options.bandwidths;
  if (bandwidth && !lengths.empty()) {
    throw InputError("pass either one bandwidth, or one for each feature, but not both");
  }
  if (bandwidth) lengths.push_back(*bandwidth);
  if (!lengths.empty() && !is_kernel(options.metric)) {
    throw InputError(fmt::format(
        "the metric {} takes no bandwidth; leave it out, or choose a kernel such as gaussian",
        metric_name(options.metric)));
  }
  for (const double length : lengths) {
    if (length > 0 && std::isfinite(length)) continue;
    throw InputError(fmt::format("{} bandwidth is {}; pass a positive, finite number",
                                 bandwidth ? "the" : "a feature's", length));
  }
  if (options.metric == kDotProduct && !problem.searches) {
    throw InputError(
        "the metric dot only ranks nearest neighbours; choose another, such as cosine");
  }
  const bool on_earth = options.coordinates == Coordinates::latlon;
  if (on_earth && options.metric != Metric::euclidean && !is_kernel(options.metric)) {
    throw InputError(fmt::format(
        "latitudes and longitudes take euclidean, which is then the great circle, or a kernel; for "
        "{}, project them first",
        metric_name(options.metric)));
  }
  if (on_earth && !options.bandwidths.empty()) {
    throw InputError("latitudes and longitudes take one bandwidth, in km; pass one number");
  }
  if (options.memory_limit < 0) {
    throw InputError("the memory limit is negative; pass a size, or 0 for what is free");
  }
  if (problem.slice &&
      (problem.slice->first < 0 || problem.slice->first >= problem.slice->second)) {
    throw InputError(fmt::format("there is no slice {} of {}; slices count from 0",
                                 problem.slice->first, problem.slice->second));
  }
}

void check_size(const MatrixView& view, const std::string& role, Index most_rows) {
  check_view(view, role);
  if (view.rows > most_rows) {
    throw InputError(
        fmt::format("{} has {} rows, and the limit is {}; split it, and join the "
                    "results",
                    name_of(view, role), view.rows, most_rows));
  }
}

Shape shape_of(const Problem& problem, Precision precision) {
  const MatrixView& points = problem.points;
  if (precision == Precision::automatic) {
    const bool narrow = is_narrow(points.type) && is_narrow(problem.targets.value_or(points).type);
    precision = narrow ? Precision::f32 : Precision::f64;
  }
  static_assert(kMostRows == std::numeric_limits<Row>::max() - kPanel);
  static_assert(most_points(Precision::f64) == (Index{1} << 24) * kSourcesPerPartial);
  check_size(points, "points", most_points(precision));
  if (!problem.targets) return {points.rows, 0, points.columns, precision};
  const MatrixView& targets = *problem.targets;
  check_size(targets, "targets", kMostRows);
  if (targets.columns != points.columns) {
    throw InputError(fmt::format("{} has {} features, but {} has {}; they must be the same",
                                 name_of(targets, "targets"), targets.columns,
                                 name_of(points, "points"), points.columns));
  }
  return {points.rows, targets.rows, points.columns, precision};
}

/// Ranks that differ in any of these would make different collective calls.
Fingerprint digest_of(const Options& options, std::optional<double> bandwidth) {
  return fingerprint_of(fmt::format("{} {} {} {} {} {} {} {}", static_cast<int>(options.metric),
                                    static_cast<int>(options.coordinates), bandwidth.value_or(0),
                                    static_cast<int>(options.precision), options.symmetry,
                                    static_cast<int>(options.distribution), options.kernel,
                                    fmt::join(options.bandwidths, ",")));
}

}  // namespace

Shape agree_on_shape(const Runtime& runtime, const Problem& problem, const Options& options) {
  comm::Ranks& ranks = *runtime.ranks;
  const std::optional<double> bandwidth = bandwidth_of(problem, options);
  const Fingerprint own = digest_of(options, bandwidth);
  struct {
    Shape shape;
    Fingerprint options;
  } first{{}, own};
  Problem whole{.points = outline_of(runtime, problem.points, "points")};
  const MatrixView targets = outline_of(runtime, problem.targets.value_or(MatrixView{}), "targets");
  if (problem.targets) whole.targets = targets;
  ranks.agree("checking the input", [&] {
    check_options(problem, options, bandwidth);
    Precision precision = problem.precision.value_or(options.precision);
    // A float would move a place by up to 40 cm. A search ranks by the degrees themselves.
    if (precision == Precision::automatic && options.coordinates == Coordinates::latlon &&
        !problem.searches)
      precision = Precision::f64;
    if (ranks.rank() == 0) first.shape = shape_of(whole, precision);
  });
  ranks.broadcast(&first, sizeof first, 0, "checking the input");
  ranks.agree("checking the input", [&] {
    if (own != first.options) {
      throw InputError(
          fmt::format("rank {} was given other options than rank 0; pass the same on "
                      "every rank",
                      ranks.rank()));
    }
    if (options.coordinates == Coordinates::latlon && first.shape.dim != 2) {
      throw InputError(fmt::format("{} has {} features; give only the latitude and the longitude",
                                   name_of(problem.points, "points"), first.shape.dim));
    }
    if (!options.bandwidths.empty() && std::ssize(options.bandwidths) != first.shape.dim) {
      throw InputError(fmt::format(
          "there are {} bandwidths for {} feature{}; pass one positive number, or one for each",
          options.bandwidths.size(), first.shape.dim, first.shape.dim == 1 ? "" : "s"));
    }
  });
  require_same(runtime, problem.points, "points");
  if (first.shape.targets > 0)
    require_same(runtime, problem.targets.value_or(MatrixView{}), "targets");
  first.shape.spare_features =
      record_of(options, problem.searches).transform != Transform::none ? 1 : 0;
  return first.shape;
}

}  // namespace pairsum::engine
