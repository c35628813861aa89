#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/entry.hpp"
#include "analysis/groups.hpp"
#include "core/double_double.hpp"
#include "core/element.hpp"
#include "core/metric.hpp"
#include "engine/engine.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

using analysis::Grouping;

void check(const Grouping& grouping, const std::string& name, Metric metric) {
  if (is_kernel(metric)) {
    throw InputError(
        fmt::format("a silhouette needs a distance, and {} is a kernel; choose euclidean, "
                    "sqeuclidean, cosine or manhattan",
                    metric_name(metric)));
  }
  if (grouping.count() < 2 || grouping.count() >= std::ssize(grouping.codes)) {
    throw InputError(
        fmt::format("{}: {} the same label, but a silhouette needs at least 2 clusters, and fewer "
                    "clusters than points; check the labels",
                    name, grouping.count() < 2 ? "all rows have" : "no two rows have"));
  }
}

double sample_score(double own_sum, Index group_size, double nearest_mean) {
  if (group_size == 1) return 0;
  const double own_mean = own_sum / static_cast<double>(group_size - 1);
  const double larger = std::max(own_mean, nearest_mean);
  return larger > 0 ? (nearest_mean - own_mean) / larger : 0;
}

Silhouette summarise(const Grouping& grouping, const engine::GroupDistances& distances) {
  Silhouette result{.groups = grouping.groups};
  const std::vector<Index>& sizes = grouping.groups.sizes;
  std::vector<DoubleDouble> group_sums(sizes.size());
  DoubleDouble sum = 0;
  result.samples.reserve(grouping.codes.size());
  for (std::size_t point = 0; point < grouping.codes.size(); ++point) {
    const std::int32_t group = grouping.codes[point];
    const double score =
        sample_score(distances.own_sum[point], sizes[group], distances.nearest_mean[point]);
    result.samples.push_back(score);
    group_sums[group] += score;
    sum += score;
  }
  result.score = static_cast<double>(sum / static_cast<double>(grouping.codes.size()));
  for (std::size_t group = 0; group < sizes.size(); ++group) {
    const auto size = static_cast<double>(sizes[group]);
    result.group_scores.push_back(static_cast<double>(group_sums[group] / size));
  }
  return result;
}

}  // namespace

Silhouette silhouette(const Context& context, const MatrixView& points, Labels labels,
                      const Options& options) {
  return analysis::with_runtime(context, [&](engine::Runtime& runtime) {
    const Grouping grouping = analysis::share_grouping(*runtime.ranks, points, labels);
    runtime.ranks->agree("checking the labels", [&] {
      if (runtime.ranks->rank() == 0)
        check(grouping, engine::name_of(points, "points"), options.metric);
    });

    const MatrixView view = with_strides(points);
    engine::Job job(context, options, "silhouette", std::array{view, grouping.view()});
    const auto count = static_cast<double>(grouping.codes.size());
    job.expect_pairs(count * count);
    engine::Engine engine(job, {.points = view, .groups = grouping.codes});
    Silhouette result = summarise(grouping, engine.group_distances(job));
    result.report = job.finish();
    return result;
  });
}

}  // namespace pairsum
