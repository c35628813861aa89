// The engine's sums leave a few candidates in each group, which the reference then tells apart.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "analysis/bounds.hpp"
#include "analysis/groups.hpp"
#include "analysis/labels/by_moments.hpp"
#include "analysis/rows.hpp"
#include "core/element.hpp"
#include "core/reference.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/team.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/operator.hpp"

namespace pairsum {
namespace {

using analysis::Grouping;
using analysis::OwnedMatrix;

// The reference gets a few seconds for all groups together, counted in features of pairs, but at
// least `kFewCandidates` rows of each. So its cost stays linear in N.
constexpr double kReferenceBudget = 1e9;
constexpr Index kFewCandidates = 16;

struct Candidate {
  Index row;
  double cost;  // its sum, with the sign that makes the medoid's the least
};

using Candidates = std::vector<Candidate>;  // in rising rows

std::vector<Index> rows_of(const Candidates& candidates) {
  std::vector<Index> rows;
  for (const Candidate& candidate : candidates) rows.push_back(candidate.row);
  return rows;
}

// Keeps those whose exact cost may be the least, given how the sums over `size` points were made.
void keep_possible(Candidates& candidates, Index size, Metric metric, const Report& report) {
  const auto count = static_cast<double>(size);
  const auto error = [&](const Candidate& candidate) {
    return tolerance(report.precision) * count *
           analysis::error_scale(metric, std::abs(candidate.cost) / count);
  };
  const Candidate best = std::ranges::min(candidates, {}, &Candidate::cost);
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return candidate.cost - error(candidate) > best.cost + error(best);
  });
}

// Equal points have equal exact sums, so the lowest row stands for them all.
void drop_duplicates(Candidates& candidates, const MatrixView& points) {
  const Elements at(points);
  const auto order = [&](const Candidate& a, const Candidate& b) {
    for (Index column = 0; column < points.columns; ++column) {
      const auto sign = at(a.row, column) <=> at(b.row, column);
      if (std::is_neq(sign)) return sign;
    }
    return std::partial_ordering::equivalent;
  };
  std::stable_sort(candidates.begin(), candidates.end(),
                   [&](const auto& a, const auto& b) { return std::is_lt(order(a, b)); });
  const auto same = [&](const auto& a, const auto& b) { return std::is_eq(order(a, b)); };
  candidates.erase(std::unique(candidates.begin(), candidates.end(), same), candidates.end());
  std::ranges::sort(candidates, {}, &Candidate::row);
}

// Keeps the lowest rows, which win exact ties, and the cheapest others, which win near ones.
void shorten(Candidates& candidates, Index limit) {
  const Index lowest = limit / 2;
  std::ranges::stable_sort(candidates.begin() + lowest, candidates.end(), {}, &Candidate::cost);
  candidates.resize(limit);
  std::ranges::sort(candidates.begin() + lowest, candidates.end(), {}, &Candidate::row);
}

class Chooser {
 public:
  Chooser(const Context& context, const MatrixView& points, const Grouping& grouping,
          const Options& options, const Report& report)
      : context_(context),
        runtime_(*engine::Runtime::of(context)),
        points_(points),
        members_(grouping.members()),
        count_(std::ssize(grouping.codes)),
        options_(options),
        report_(report) {}

  std::vector<Index> choose(const std::vector<double>& sums) {
    comm::Ranks& ranks = *runtime_.ranks;
    std::vector<Index> crowded;
    ranks.agree("listing candidates for the medoid", [&] {
      if (ranks.rank() == 0) crowded = list_candidates(sums);
    });
    comm::broadcast(ranks, crowded, "listing candidates for the medoid");
    for (const Index group : crowded) narrow_in_float64(group);

    std::vector<Index> winners;
    ranks.agree("recomputing candidates for the medoid", [&] {
      if (ranks.rank() == 0) winners = decide_all();
    });
    comm::broadcast(ranks, winners, "broadcasting the medoids");
    return winners;
  }

 private:
  [[nodiscard]] Index affordable() const {
    const auto cost = static_cast<double>(count_ * (points_.columns + analysis::kFormulaCost));
    return std::max(kFewCandidates, static_cast<Index>(kReferenceBudget / cost));
  }

  const MatrixView& host_points() {
    if (host_.view.data == nullptr) host_ = analysis::on_host(*runtime_.device, points_);
    return host_.view;
  }

  // Returns the groups in which float32 leaves too many for the reference.
  std::vector<Index> list_candidates(const std::vector<double>& sums) {
    const double sign = analysis::farness_sign(options_.metric);
    std::vector<Index> crowded;
    for (const std::vector<Index>& rows : members_) {
      Candidates candidates;
      for (const Index row : rows) candidates.push_back({row, sign * sums[row]});
      keep_possible(candidates, std::ssize(rows), options_.metric, report_);
      if (candidates.size() > 1) drop_duplicates(candidates, host_points());
      if (report_.precision == Precision::f32 && std::ssize(candidates) > affordable()) {
        crowded.push_back(std::ssize(candidates_));
      }
      candidates_.emplace_back(candidates.begin(), candidates.end());
    }
    return crowded;
  }

  // Collective.
  void narrow_in_float64(Index group) {
    const bool root = runtime_.ranks->rank() == 0;
    OwnedMatrix targets;
    OwnedMatrix sources;
    std::vector<double> sums;
    runtime_.ranks->agree("gathering candidates for the medoid", [&] {
      if (!root) return;
      targets = analysis::gather(host_points(), rows_of(candidates_[group]));
      sources = analysis::gather(host_points(), members_[group]);
      sums.resize(targets.view.rows);
    });
    // A stop promises a checkpoint where one was named, and this product has none.
    Operator product(context_, targets.view, sources.view,
                     {.metric = options_.metric,
                      .bandwidth = report_.bandwidth,
                      .precision = Precision::f64,
                      .memory_limit = options_.memory_limit,
                      .on_progress = options_.on_progress,
                      .should_stop = options_.checkpoint.empty() ? options_.should_stop : nullptr,
                      .bandwidths = options_.bandwidths,
                      .coordinates = options_.coordinates});
    product.apply({}, {.data = root ? sums.data() : nullptr});
    if (!root) return;
    Candidates& candidates = candidates_[group];
    for (std::size_t i = 0; i < sums.size(); ++i) {
      candidates[i].cost = analysis::farness_sign(options_.metric) * sums[i];
    }
    keep_possible(candidates, sources.view.rows, options_.metric, product.report());
  }

  Index decide(const Candidates& candidates, const std::vector<Index>& members) {
    if (candidates.size() == 1) return candidates.front().row;
    const std::vector<Index> rows = rows_of(candidates);
    const bool small = rows.size() * members.size() < 4096;
    const std::vector<Exact> sums =
        reference_sums({.points = host_points(),
                        .metric = options_.metric,
                        .bandwidth = report_.bandwidth.value_or(1),
                        .sources = members,
                        .threads = small ? 1 : analysis::host_threads(*runtime_.device),
                        .bandwidths = options_.bandwidths,
                        .coordinates = options_.coordinates},
                       {}, rows);
    const double sign = analysis::farness_sign(options_.metric);
    const Exact best = *std::min_element(sums.begin(), sums.end(), [&](auto& a, auto& b) {
      return sign * a.value < sign * b.value;
    });
    // Equal sums of the same terms in another order differ by the reference's own rounding.
    const auto ties = [&](const Exact& sum) {
      return sign * (sum.value - best.value) <= std::numeric_limits<double>::epsilon() * best.scale;
    };
    return rows[std::find_if(sums.begin(), sums.end(), ties) - sums.begin()];
  }

  std::vector<Index> decide_all() {
    std::vector<Index> winners;
    Index shortened = 0;
    for (std::size_t group = 0; group < members_.size(); ++group) {
      if (std::ssize(candidates_[group]) > affordable()) {
        shorten(candidates_[group], affordable());
        ++shortened;
      }
      winners.push_back(decide(candidates_[group], members_[group]));
      runtime_.ranks->pulse("recomputing candidates for the medoid");
    }
    if (shortened > 0) {
      runtime_.say(
          fmt::format("in {} of {} groups, more than {} different points tie for the medoid to "
                      "within {}; only that many were recomputed in extended precision",
                      shortened, members_.size(), affordable(), tolerance(Precision::f64)));
    }
    return winners;
  }

  const Context& context_;
  engine::Runtime& runtime_;
  const MatrixView& points_;
  std::vector<std::vector<Index>> members_;
  Index count_;
  const Options& options_;
  const Report& report_;
  OwnedMatrix host_;                    // on rank 0, once needed
  std::vector<Candidates> candidates_;  // on rank 0, by group
};

// Each point's sum over its own group. One that cannot be the medoid's may be too high.
std::vector<double> own_sums(engine::Job& job, const MatrixView& points, const Grouping& grouping,
                             Metric metric) {
  const auto count = static_cast<double>(grouping.codes.size());
  job.expect_pairs(count * count);
  const bool labelled = grouping.count() > 1 || metric == Metric::euclidean;
  engine::Problem problem{.points = points};
  if (labelled) problem.groups = grouping.codes;
  engine::Engine engine(job, problem);
  engine::PreparedPoints& prepared = engine.prepared();
  engine::Pace pace(*prepared.runtime->device);
  std::vector<double> sums;
  if (labelled) sums = analysis::least_own_sums(job.state(), prepared, pace);
  if (!sums.empty()) return sums;
  if (grouping.count() > 1) {
    return analysis::OneLabelSums(job.state(), prepared, prepared.pairs()).run(pace);
  }
  sums.resize(grouping.codes.size());
  engine.apply(job, {}, {.data = sums.data()});
  return sums;
}

}  // namespace

Medoids medoid(const Context& context, const MatrixView& points, Labels labels,
               const Options& options) {
  if (engine::Team::of(context) != nullptr) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      return medoid(own.context, own.input(points), labels, own.options(options));
    });
  }
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const bool unlabelled = labels.empty() && runtime.ranks->rank() == 0;
    const std::vector<std::int64_t> one_group(unlabelled ? std::max<Index>(points.rows, 0) : 0);
    const Grouping grouping =
        analysis::share_grouping(runtime, points, unlabelled ? Labels(one_group) : labels);

    const MatrixView view = with_strides(points);
    engine::Job job(context, options, "medoid", std::array{view, grouping.view()});
    const std::vector<double> sums = own_sums(job, view, grouping, options.metric);
    Medoids result{.groups = grouping.groups, .report = job.finish()};
    result.indices = Chooser(context, view, grouping, options, result.report).choose(sums);
    for (const Index row : result.indices) result.sums.push_back(sums[row]);
    return result;
  });
}

}  // namespace pairsum
