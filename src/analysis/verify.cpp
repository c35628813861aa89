#include "analysis/verify.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "analysis/bounds.hpp"
#include "analysis/groups.hpp"
#include "analysis/rows.hpp"
#include "analysis/sampled_rows.hpp"
#include "core/double_double.hpp"
#include "engine/engine.hpp"
#include "pairsum/operator.hpp"

namespace pairsum::analysis {
namespace {

constexpr Index kMostGroups = 64;
constexpr Index kMostComparisons = 3;

ReferenceProblem problem_of(const MatrixView& points, const Method& method) {
  return {.points = points,
          .metric = method.metric,
          .bandwidth = method.report.bandwidth.value_or(1),
          .precision = method.report.precision,
          .threads = method.threads,
          .bandwidths = method.report.bandwidths,
          .coordinates = method.coordinates};
}

Verification start(const Report& report) { return {.tolerance = tolerance(report.precision)}; }

void record(Verification& verification, double error) {
  verification.worst_error = std::max(verification.worst_error, error);
}

// One point's mean D to a set of points.
Exact mean_of(const Exact& sum, Index count) { return {sum.value / count, sum.scale / count}; }

// On rank 0: `y` holds the sums to the first sample and to the second, for each pooled point.
Exact biased_statistic(const std::vector<double>& y, Index first, Metric metric) {
  const Index count = std::ssize(y) / 2;
  DoubleDouble value = 0;
  double scale = 0;
  for (Index point = 0; point < count; ++point) {
    const auto size = static_cast<double>(point < first ? first : count - first);
    for (Index side = 0; side < 2; ++side) {
      const double mean =
          y[2 * point + side] / static_cast<double>(side == 0 ? first : count - first);
      const bool within = (point < first) == (side == 0);
      value += DoubleDouble(farness_sign(metric) * (within ? -mean : mean)) / size;
      // Both this product and the one under test may be off by the tolerance.
      scale += error_scale(metric, mean) / size;
    }
  }
  return {static_cast<long double>(value), 2.0L * scale};
}

// Collective. On rank 0, `pooled` holds the first sample and then the second.
void verify_comparison(const Context& context, const MatrixView& pooled, const Energy& result,
                       const Comparison& pair, const Options& options, Verification& outcome) {
  engine::Runtime& runtime = *engine::Runtime::of(context);
  const bool root = context.rank() == 0;
  const Index first = result.groups.sizes[pair.first];
  const Index second = result.groups.sizes[pair.second];
  std::vector<float> marks(root ? 2 * pooled.rows : 0);
  for (Index point = 0; point < pooled.rows; ++point)
    marks[2 * point + (point < first ? 0 : 1)] = 1;
  const MatrixView alpha = root ? matrix_view(marks.data(), pooled.rows, 2) : MatrixView{};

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
  product.apply(alpha, {.data = root ? y.data() : nullptr});

  runtime.ranks->agree("verifying", [&] {
    if (!root) return;
    const Method method{options.metric, product.report(), host_threads(*runtime.device),
                        options.coordinates};
    const Verification rows = verify_product(pooled, pooled, alpha, y, method);
    outcome.rows += rows.rows;
    record(outcome, rows.worst_error);
    const double biased =
        pair.edist / static_cast<double>(first) + pair.edist / static_cast<double>(second);
    record(outcome, biased_statistic(y, first, options.metric).error_of(biased));
  });
}

// Of some rows, which are members of the clusters.
std::vector<Exact> exact_silhouettes(ReferenceProblem problem,
                                     const std::vector<std::vector<Index>>& clusters,
                                     const std::vector<Index>& rows, Between between) {
  struct Sums {
    Exact own{};
    Index own_size = 0;
    Exact nearest{.value = std::numeric_limits<long double>::infinity()};
    Exact others{};
    Index other_size = 0;
  };
  std::vector<Sums> found(rows.size());
  for (const std::vector<Index>& members : clusters) {
    problem.sources = members;
    const Index size = std::ssize(members);
    const std::vector<Exact> sums = reference_sums(problem, {}, rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Sums& row = found[i];
      if (std::ranges::binary_search(members, rows[i])) {
        row.own = mean_of(sums[i], std::max<Index>(size - 1, 1));
        row.own_size = size;
        continue;
      }
      if (sums[i].value / size < row.nearest.value) row.nearest = mean_of(sums[i], size);
      row.others = {row.others.value + sums[i].value, row.others.scale + sums[i].scale};
      row.other_size += size;
    }
  }
  std::vector<Exact> scores;
  for (const Sums& row : found) {
    const Exact a = row.own;
    const Exact b = between == Between::nearest ? row.nearest : mean_of(row.others, row.other_size);
    const auto larger =
        std::max<long double>({a.value, b.value, std::numeric_limits<double>::min()});
    scores.push_back(row.own_size == 1
                         ? Exact{}
                         : Exact{(b.value - a.value) / larger, (b.scale + a.scale) / larger});
  }
  return scores;
}

}  // namespace

Verification verify_product(const MatrixView& targets, const MatrixView& points,
                            const MatrixView& alpha, std::span<const double> y,
                            const Method& method) {
  const Index columns = alpha.data == nullptr ? 1 : alpha.columns;
  const std::vector<Index> rows = sample(targets.rows, rows_to_check(points, columns));
  ReferenceProblem problem = problem_of(points, method);
  problem.targets = targets;
  const std::vector<Exact> exact = reference_sums(problem, alpha, rows);

  Verification outcome = start(method.report);
  outcome.rows = std::ssize(rows);
  for (Index i = 0; i < std::ssize(exact); ++i) {
    record(outcome, exact[i].error_of(y[rows[i / columns] * columns + i % columns]));
  }
  return outcome;
}

Verification verify_silhouette(const MatrixView& points, Labels labels, const Silhouette& result,
                               const Method& method, const SilhouetteOptions& kind) {
  const Grouping parts =
      group_by(kind.within.empty() ? Labels(std::vector<std::int64_t>(points.rows)) : kind.within);
  const std::vector<Index> sampled = sample(points.rows, rows_to_check(points));
  Verification outcome = start(method.report);
  for (const std::vector<Index>& part : parts.members()) {
    std::vector<Index> rows;
    std::ranges::set_intersection(sampled, part, std::back_inserter(rows));
    std::vector<std::int64_t> own(part.size());
    std::ranges::transform(part, own.begin(), [&](Index row) { return labels[row]; });
    std::vector<std::vector<Index>> clusters = group_by(own).members();
    if (rows.empty() || clusters.size() < 2 || clusters.size() == part.size()) continue;
    for (std::vector<Index>& members : clusters) {
      for (Index& member : members) member = part[member];
    }
    const std::vector<Exact> scores =
        exact_silhouettes(problem_of(points, method), clusters, rows, kind.between);
    outcome.rows += std::ssize(rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      record(outcome, scores[i].error_of(result.samples[rows[i]]));
    }
  }
  return outcome;
}

Verification verify_medoids(const MatrixView& points, Labels labels, const Medoids& result,
                            const Method& method) {
  const std::vector<std::int64_t> one_group(labels.empty() ? points.rows : 0);
  const std::vector<std::vector<Index>> members =
      group_by(labels.empty() ? Labels(one_group) : labels).members();

  Verification outcome = start(method.report);
  ReferenceProblem problem = problem_of(points, method);
  for (const Index group : sample(std::ssize(members), kMostGroups)) {
    std::vector<Index> rows{result.indices[group]};
    for (const Index place : sample(std::ssize(members[group]), rows_to_check(points))) {
      if (members[group][place] != rows.front()) rows.push_back(members[group][place]);
    }
    problem.sources = members[group];
    const std::vector<Exact> sums = reference_sums(problem, {}, rows);
    outcome.rows += std::ssize(rows);
    const Exact& medoid = sums.front();
    record(outcome, medoid.error_of(result.sums[group]));
    for (const Exact& rival : sums) {
      if (farness_sign(method.metric) * (rival.value - medoid.value) >= 0) continue;
      const Exact gap{medoid.value - rival.value, 2 * (medoid.scale + rival.scale)};
      record(outcome, gap.error_of(0));
    }
  }
  return outcome;
}

Verification verify_energy(const Context& context, const MatrixView& points, Labels labels,
                           const Energy& result, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const std::vector<std::vector<Index>> members = group_by(labels).members();
    Verification outcome = start(result.report);
    for (const Index which : sample(std::ssize(result.comparisons), kMostComparisons)) {
      const Comparison& pair = result.comparisons[which];
      OwnedMatrix pooled;
      runtime.ranks->agree("verifying", [&] {
        if (context.rank() != 0) return;
        std::vector<Index> rows = members[pair.first];
        rows.insert(rows.end(), members[pair.second].begin(), members[pair.second].end());
        pooled = gather(points, rows);
      });
      verify_comparison(context, pooled.view, result, pair, options, outcome);
    }
    return outcome;
  });
}

Verification verify_energy(const Context& context, const MatrixView& a, const MatrixView& b,
                           const Energy& result, const Options& options) {
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const OwnedMatrix pooled = stack(runtime, a, b);
    Verification outcome = start(result.report);
    verify_comparison(context, pooled.view, result, result.comparisons.front(), options, outcome);
    return outcome;
  });
}

}  // namespace pairsum::analysis
