#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/groups.hpp"
#include "analysis/labels/by_moments.hpp"
#include "analysis/rows.hpp"
#include "core/double_double.hpp"
#include "core/element.hpp"
#include "core/metric.hpp"
#include "core/remedy.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

using analysis::Grouping;

bool can_be_scored(const Grouping& grouping) {
  return grouping.count() >= 2 && grouping.count() < grouping.points;
}

void check(const Grouping& grouping, const std::string& name, Metric metric) {
  if (is_kernel(metric)) {
    throw InputError(fmt::format("a silhouette needs a distance, and {} is a kernel; choose {}",
                                 metric_name(metric), metric_names(false)));
  }
  if (!can_be_scored(grouping)) {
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

// Leaves out NaN.
class Mean {
 public:
  void add(double value) {
    if (std::isnan(value)) return;
    sum_ += value;
    ++count_;
  }
  [[nodiscard]] double value() const {
    return count_ > 0 ? static_cast<double>(sum_ / count_) : NAN;
  }

 private:
  DoubleDouble sum_ = 0;
  double count_ = 0;
};

/// Collective. Of each group, or with `together` of all.
template <class Value>
std::vector<double> means_by(const engine::Runtime& runtime, const Grouping& grouping,
                             const Value& value_of, bool together = false) {
  std::vector<Mean> means(together ? 1 : grouping.count());
  engine::in_turns(runtime, means, [&] {
    for (std::size_t row = 0; row < grouping.codes.size(); ++row) {
      means[together ? 0 : grouping.codes[row]].add(value_of(row));
    }
  });
  std::vector<double> values(means.size());
  std::ranges::transform(means, values.begin(), &Mean::value);
  return values;
}

double mean_of(const std::vector<double>& values) {
  Mean mean;
  for (const double value : values) mean.add(value);
  return mean.value();
}

/// Collective. Writes each labeling's samples. `rows` are those of the points among this rank's,
/// unless they are all.
void score_points(engine::Job& job, const MatrixView& points,
                  const std::vector<Grouping>& labelings, std::span<const Index> rows,
                  Between between, std::vector<Silhouette>& results) {
  const engine::Runtime& runtime = *job.state().runtime;
  std::optional<engine::Engine> engine;
  for (std::size_t i = 0; i < labelings.size(); ++i) {
    const Grouping& labeling = labelings[i];
    if (!can_be_scored(labeling)) continue;
    if (engine) {
      engine->prepared().regroup(job.state(), labeling.codes);
    } else {
      engine.emplace(job, engine::Problem{.points = points, .groups = labeling.codes});
    }
    engine::PreparedPoints& prepared = engine->prepared();
    engine::Pace pace(*runtime.device);
    analysis::LabelResults found = analysis::silhouette_terms(job.state(), prepared, pace, between);
    for (std::vector<double>& values : found)
      values = dealt(runtime, prepared.sources().shares, std::move(values), labeling.rows);
    for (Index point = 0; point < labeling.rows.size(); ++point) {
      results[i].samples[rows.empty() ? point : rows[point]] = sample_score(
          found[0][point], labeling.groups.sizes[labeling.codes[point]], found[1][point]);
    }
  }
}

/// Collective. The same within each of the `parts`.
void score_parts(engine::Job& job, const MatrixView& points, const std::vector<Grouping>& labelings,
                 const Grouping& parts, Between between, std::vector<Silhouette>& results) {
  const engine::Runtime& runtime = *job.state().runtime;
  const analysis::OwnedMatrix all = analysis::checked_on_host(runtime, points);
  for (const std::vector<Index>& rows : parts.members()) {
    analysis::OwnedMatrix part;
    runtime.ranks->agree("gathering a part of the points",
                         [&] { part = analysis::gather(all.view, rows); });
    std::vector<Grouping> within;
    within.reserve(labelings.size());
    for (const Grouping& labeling : labelings) within.push_back(labeling.among(runtime, rows));
    score_points(job, part.view, within, rows, between, results);
  }
}

/// Collective. Takes the means of the result's samples.
void summarise(const engine::Runtime& runtime, const Grouping& labeling,
               const std::optional<Grouping>& parts, Silhouette& result) {
  const auto sample = [&](std::size_t row) { return result.samples[row]; };
  result.score = means_by(runtime, labeling, sample, true)[0];
  result.group_scores = means_by(runtime, labeling, sample);
  if (!parts) return;
  if (std::isnan(result.score)) {
    engine::refuse(runtime,
                   "no part of the points has at least 2 clusters, and fewer clusters than "
                   "points; give " +
                       option_text("within") + " labels that cut across the clusters");
  }
  result.parts = parts->groups;
  result.part_scores = means_by(runtime, *parts, sample);
  result.mixing = mean_of(
      means_by(runtime, *parts, [&](std::size_t row) { return 1 - std::abs(sample(row)); }));
}

/// Collective. The job of one call, once its labels are checked.
std::vector<Silhouette> score_all(const Context& context, const MatrixView& points,
                                  const std::vector<Grouping>& labelings,
                                  const std::optional<Grouping>& parts, Between between,
                                  const Options& options) {
  const engine::Runtime& runtime = *engine::Runtime::of(context);
  std::vector<MatrixView> inputs{points};
  for (const Grouping& labeling : labelings) inputs.push_back(labeling.view());
  if (parts) inputs.push_back(parts->view());
  const std::string identity = fmt::format("silhouette{}{}", parts ? " within" : "",
                                           between == Between::others ? " others" : "");
  engine::Job job(context, options, identity, inputs);
  double pairs = 0;
  for (const Index size : parts ? parts->groups.sizes : std::vector{labelings[0].points}) {
    pairs += static_cast<double>(size) * static_cast<double>(size);
  }
  job.expect_pairs(pairs * static_cast<double>(labelings.size()));

  std::vector<Silhouette> results(labelings.size());
  for (Silhouette& result : results) result.samples.assign(labelings[0].codes.size(), NAN);
  if (parts) {
    score_parts(job, points, labelings, *parts, between, results);
  } else {
    score_points(job, points, labelings, {}, between, results);
  }
  const Report report = job.finish();
  const bool local = engine::is_local(runtime, points);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].groups = labelings[i].groups;
    results[i].report = report;
    summarise(runtime, labelings[i], parts, results[i]);
    if (!local) comm::broadcast(*runtime.ranks, results[i].samples, "sharing the silhouettes");
  }
  return results;
}

}  // namespace

std::vector<Silhouette> silhouettes(const Context& context, const MatrixView& points,
                                    std::span<const Labels> labelings,
                                    const SilhouetteOptions& kind, const Options& options) {
  if (engine::Team::of(context) != nullptr) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      SilhouetteOptions own_kind = kind;
      own_kind.within = own.input(kind.within);
      return silhouettes(own.context, own.input(points), own.input(labelings), own_kind,
                         own.options(options));
    });
  }
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    comm::Ranks& ranks = *runtime.ranks;
    const bool gives = engine::is_local(runtime, points) || ranks.rank() == 0;
    Index counts[] = {gives ? std::ssize(labelings) : 0, gives ? std::ssize(kind.within) : 0};
    ranks.allreduce(counts, 2, comm::Reduce::max, "counting the labels");
    if (counts[0] == 0) engine::refuse(runtime, "a silhouette needs labels; give some");
    std::vector<Grouping> groupings;
    for (Index i = 0; i < counts[0]; ++i) {
      groupings.push_back(analysis::share_grouping(
          runtime, points, i < std::ssize(labelings) ? labelings[i] : Labels{}));
      ranks.agree("checking the labels", [&] {
        if (ranks.rank() != 0) return;
        const std::string which = counts[0] > 1 ? fmt::format(" under labeling {}", i + 1) : "";
        check(groupings.back(), engine::name_of(points, "points") + which, options.metric);
      });
    }
    std::optional<Grouping> parts;
    if (counts[1] > 0) parts = analysis::share_grouping(runtime, points, kind.within);
    return score_all(context, with_strides(points), groupings, parts, kind.between, options);
  });
}

Silhouette silhouette(const Context& context, const MatrixView& points, Labels labels,
                      const Options& options) {
  return std::move(silhouettes(context, points, {&labels, 1}, {}, options).front());
}

}  // namespace pairsum
