#include "analysis/verify.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <vector>

#include "analysis/bounds.hpp"
#include "analysis/rows.hpp"
#include "analysis/sampled_rows.hpp"
#include "core/double_double.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::analysis {
namespace {

constexpr Index kMostGroups = 64;
constexpr Index kMostComparisons = 3;

/// Of some sampled targets, over some of this rank's points, or over all if those are null.
std::vector<Exact> own_sums(const Sample& sample, std::span<const Index> targets,
                            const MatrixView& points, const std::vector<Index>* sources,
                            const MatrixView& alpha, const Method& method) {
  if (points.rows == 0 || (sources != nullptr && sources->empty())) return {};
  return reference_sums({.points = points,
                         .targets = sample.view(),
                         .metric = method.metric,
                         .bandwidth = method.report.bandwidth.value_or(1),
                         .precision = method.report.precision,
                         .sources = sources != nullptr ? *sources : std::span<const Index>(),
                         .threads = method.threads,
                         .bandwidths = method.report.bandwidths,
                         .coordinates = method.coordinates},
                        alpha, targets);
}

/// Of all sampled targets, over all ranks' points.
std::vector<Exact> exact_sums(const Sample& sample, const MatrixView& points,
                              const std::vector<Index>* sources, const MatrixView& alpha,
                              const Method& method) {
  std::vector<Index> targets(sample.size());
  std::iota(targets.begin(), targets.end(), 0);
  std::vector<Exact> sums = own_sums(sample, targets, points, sources, alpha, method);
  sums.resize(sample.size() * std::max<Index>(columns_of(method, alpha), 1));
  return merged(method, sums, analysis::operator+);
}

/// This rank's rows of each group that it has, by label. Without labels, all are of the group 0.
std::map<std::int64_t, std::vector<Index>> members_of(Labels labels, Index rows) {
  std::map<std::int64_t, std::vector<Index>> members;
  for (Index row = 0; row < rows; ++row) members[labels.empty() ? 0 : labels[row]].push_back(row);
  return members;
}

Verification start(const Report& report) { return {.tolerance = tolerance(report.precision)}; }

// One point's mean D to a set of points.
Exact mean_of(const Exact& sum, Index count) { return {sum.value / count, sum.scale / count}; }

/// `y` holds the sums to the first sample and to the second, for each of this rank's pooled points,
/// of which the `first` are of the first sample.
Exact biased_statistic(const std::vector<double>& y, Index first, std::array<Index, 2> sizes,
                       const Method& method) {
  DoubleDouble value = 0;
  double scale = 0;
  for (Index point = 0; point < std::ssize(y) / 2; ++point) {
    const Index own = point < first ? 0 : 1;
    const auto size = static_cast<double>(sizes[own]);
    for (Index side = 0; side < 2; ++side) {
      const double mean = y[2 * point + side] / static_cast<double>(sizes[side]);
      value += DoubleDouble(farness_sign(method.metric) * (side == own ? -mean : mean)) / size;
      // Both this product and the one under test may be off by the tolerance.
      scale += error_scale(method.metric, mean) / size;
    }
  }
  return merged(method, std::vector{Exact{static_cast<long double>(value), 2.0L * scale}},
                analysis::operator+)[0];
}

/// Collective. This rank's `pooled` points are so many of the first sample, and then the second's.
void verify_comparison(const Context& context, MatrixView pooled, Index first, const Energy& result,
                       const Comparison& pair, const Options& options, Verification& outcome) {
  const engine::Runtime& runtime = *engine::Runtime::of(context);
  std::vector<float> marks(2 * pooled.rows);
  for (Index point = 0; point < pooled.rows; ++point)
    marks[2 * point + (point < first ? 0 : 1)] = 1;
  MatrixView alpha = matrix_view(marks.data(), pooled.rows, 2);
  alpha.local = pooled.local = true;

  std::vector<double> y(marks.size());
  Operator product(context, pooled,
                   {.metric = options.metric,
                    .bandwidth = result.report.bandwidth,
                    .precision = result.report.precision,
                    .distribution = options.distribution,
                    .memory_limit = options.memory_limit,
                    .kernel = options.kernel,
                    .bandwidths = options.bandwidths,
                    .coordinates = options.coordinates});
  product.apply(alpha, {.data = y.data()});

  const Method method{options.metric, product.report(), host_threads(*runtime.device),
                      options.coordinates, runtime.ranks.get()};
  const Verification rows = verify_product(pooled, pooled, alpha, y, method);
  outcome.rows += rows.rows;
  outcome.record(rows.worst_error);
  const std::array sizes{result.groups.sizes[pair.first], result.groups.sizes[pair.second]};
  const double biased =
      pair.edist / static_cast<double>(sizes[0]) + pair.edist / static_cast<double>(sizes[1]);
  outcome.record(biased_statistic(y, first, sizes, method).error_of(biased));
}

/// A point's sum over some others.
struct Over {
  Exact sum{};
  Index size = 0;

  Over operator+(const Over& other) const { return {sum + other.sum, size + other.size}; }
};

/// What a sampled point has met of the clusters of its part.
struct Meetings {
  Over own{};
  Over others{};
  Exact nearest{.value = std::numeric_limits<long double>::infinity()};
  Index clusters = 0;

  void meet(const Over& cluster, bool is_own) {
    if (cluster.size == 0) return;
    ++clusters;
    if (is_own) return void(own = cluster);
    if (cluster.sum.value / cluster.size < nearest.value)
      nearest = mean_of(cluster.sum, cluster.size);
    others = others + cluster;
  }

  [[nodiscard]] Exact silhouette(Between between) const {
    if (own.size == 1) return {};
    const Exact a = mean_of(own.sum, own.size - 1);
    const Exact b = between == Between::nearest ? nearest : mean_of(others.sum, others.size);
    const auto larger =
        std::max<long double>({a.value, b.value, std::numeric_limits<double>::min()});
    return {(b.value - a.value) / larger, (b.scale + a.scale) / larger};
  }
};

}  // namespace

Verification verify_product(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& alpha, std::span<const double> y,
                            const Method& method) {
  const Index columns = std::max<Index>(columns_of(method, alpha), 1);
  const Sample sample(method, targets, rows_to_check(method, points, columns));
  const std::vector<Exact> exact = exact_sums(sample, points, nullptr, alpha, method);
  const std::vector<double> stated = picked(method, sample.rows, y, columns);
  Verification outcome = start(method.report);
  outcome.rows = sample.size();
  for (std::size_t i = 0; i < exact.size(); ++i) outcome.record(exact[i].error_of(stated[i]));
  return outcome;
}

Verification verify_silhouette(const MatrixView& points, Labels labels, const Silhouette& result,
                               const Method& method, const SilhouetteOptions& kind) {
  constexpr Index kLabelsAtOnce = 64;
  const Sample sample(method, points, rows_to_check(method, points));
  const auto part_of = [&](Index row) { return kind.within.empty() ? 0 : kind.within[row]; };
  const auto parts =
      picked(method, sample.rows, points.rows, 1, [&](Index row, Index) { return part_of(row); });
  const auto own_labels = picked(method, sample.rows, labels);
  auto targets = members_of(parts, sample.size());
  auto members = members_of(labels, points.rows);
  const std::vector<std::int64_t>& all = result.groups.labels;
  std::vector<Meetings> found(sample.size());
  for (Index first = 0; first < std::ssize(all); first += kLabelsAtOnce) {
    const Index count = std::min(kLabelsAtOnce, std::ssize(all) - first);
    std::vector<Over> sums(count * sample.size());  // [label][target]
    for (Index label = 0; label < count; ++label) {
      std::map<std::int64_t, std::vector<Index>> clusters;  // By part.
      for (const Index row : members[all[first + label]]) clusters[part_of(row)].push_back(row);
      for (const auto& [part, cluster] : clusters) {
        const std::vector<Exact> own =
            own_sums(sample, targets[part], points, &cluster, {}, method);
        for (std::size_t i = 0; i < own.size(); ++i)
          sums[label * sample.size() + targets[part][i]] = {own[i], std::ssize(cluster)};
      }
    }
    for (Index i = 0; const Over& sum : merged(method, sums)) {
      found[i % sample.size()].meet(
          sum, own_labels[i % sample.size()] == all[first + i / sample.size()]);
      ++i;
    }
  }
  const auto stated = picked(method, sample.rows, std::span(result.samples).first(points.rows));
  Verification outcome = start(method.report);
  for (Index i = 0; i < sample.size(); ++i) {
    const Meetings& met = found[i];
    if (met.clusters < 2 || met.clusters == met.own.size + met.others.size) continue;
    ++outcome.rows;
    outcome.record(met.silhouette(kind.between).error_of(stated[i]));
  }
  return outcome;
}

Verification verify_medoids(const MatrixView& points, Labels labels, const Medoids& result,
                            const Method& method) {
  auto groups = members_of(labels, points.rows);
  const Index first = Spread(method, points.rows).own.begin;
  const Index wanted = rows_to_check(method, points);
  Verification outcome = start(method.report);
  for (const Index group : sample(std::ssize(result.indices), kMostGroups)) {
    const std::vector<Index>& members = groups[result.groups.labels[group]];
    std::vector<Index> rows =
        picked(method, sample(result.groups.sizes[group], wanted), std::ssize(members), 1,
               [&](Index place, Index) { return first + members[place]; });
    auto own = std::ranges::lower_bound(rows, result.indices[group]);
    if (own == rows.end() || *own != result.indices[group])
      own = rows.insert(own, result.indices[group]);
    const std::vector<Exact> sums =
        exact_sums({method, points, rows}, points, &members, {}, method);
    outcome.rows += std::ssize(rows);
    const Exact& medoid = sums[own - rows.begin()];
    outcome.record(medoid.error_of(result.sums[group]));
    for (const Exact& rival : sums) {
      if (farness_sign(method.metric) * (rival.value - medoid.value) >= 0) continue;
      const Exact gap{medoid.value - rival.value, 2 * (medoid.scale + rival.scale)};
      outcome.record(gap.error_of(0));
    }
  }
  return outcome;
}

Verification verify_energy(const Context& context, const MatrixView& points, Labels labels,
                           const Energy& result, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    auto members = members_of(labels, engine::holders_of(runtime, points)[context.rank()].size());
    Verification outcome = start(result.report);
    for (const Index which : sample(std::ssize(result.comparisons), kMostComparisons)) {
      const Comparison& pair = result.comparisons[which];
      std::vector<Index> rows = members[result.groups.labels[pair.first]];
      const Index first = std::ssize(rows);
      std::ranges::copy(members[result.groups.labels[pair.second]], std::back_inserter(rows));
      OwnedMatrix pooled;
      runtime.ranks->agree("verifying", [&] { pooled = gather(points, rows); });
      verify_comparison(context, pooled.view, first, result, pair, options, outcome);
    }
    return outcome;
  });
}

Verification verify_energy(const Context& context, const MatrixView& a, const MatrixView& b,
                           const Energy& result, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const OwnedMatrix pooled = stack(runtime, a, b);
    const Index before = engine::holders_of(runtime, pooled.view)[context.rank()].begin;
    Verification outcome = start(result.report);
    verify_comparison(context, pooled.view, result.groups.sizes[0] - before, result,
                      result.comparisons.front(), options, outcome);
    return outcome;
  });
}

}  // namespace pairsum::analysis
