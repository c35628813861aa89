// The engine's sums leave a few candidates in each group, which the reference then tells apart.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "analysis/bounds.hpp"
#include "analysis/groups.hpp"
#include "analysis/labels/by_moments.hpp"
#include "analysis/rows.hpp"
#include "core/element.hpp"
#include "core/reference.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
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
  Index row = -1;
  double cost = INFINITY;  // its sum, with the sign that makes the medoid's the least
  Index group = 0;
  Index place = 0;  // in the matrix that has its coordinates
};

using Candidates = std::vector<Candidate>;  // in rising rows

std::vector<Index> places_of(const Candidates& candidates) {
  std::vector<Index> places;
  for (const Candidate& candidate : candidates) places.push_back(candidate.place);
  return places;
}

// Whether an exact cost may be the least, given how the sums over `size` points were made.
bool may_win(double cost, double least, Index size, Metric metric, Precision precision) {
  const auto count = static_cast<double>(size);
  const auto error = [&](double value) {
    return tolerance(precision) * count * analysis::error_scale(metric, std::abs(value) / count);
  };
  return cost - error(cost) <= least + error(least);
}

// Equal points have equal exact sums, so the lowest row stands for them all.
void drop_duplicates(Candidates& candidates, const MatrixView& points) {
  const Elements at(points);
  const auto order = [&](const Candidate& a, const Candidate& b) {
    for (Index column = 0; column < points.columns; ++column) {
      const auto sign = at(a.place, column) <=> at(b.place, column);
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

// Every call is collective. A rank sees only its own rows, and all ranks' candidates.
class Chooser {
 public:
  Chooser(const Context& context, const MatrixView& points, const Grouping& grouping,
          const Options& options, const Report& report)
      : context_(context),
        runtime_(*engine::Runtime::of(context)),
        points_(points),
        grouping_(grouping),
        options_(options),
        report_(report),
        sign_(analysis::farness_sign(options.metric)),
        dim_(engine::greatest_of(runtime_, grouping.codes.empty() ? 0 : points.columns, kChoosing)),
        candidates_(grouping.count()) {}

  std::vector<Index> choose(const std::vector<double>& sums) {
    if (share_candidates(sums)) {
      members_ = grouping_.members();
      Index shortened = 0;
      for (Index group = 0; group < grouping_.count(); ++group) shortened += narrow(group) ? 1 : 0;
      decide();
      if (shortened > 0) {
        runtime_.say(
            fmt::format("in {} of {} groups, more than {} different points tie for the medoid to "
                        "within {}; only that many were recomputed in extended precision",
                        shortened, grouping_.count(), affordable(), tolerance(Precision::f64)));
      }
    }
    std::vector<Index> winners;
    winners.reserve(candidates_.size());
    for (const Candidates& left : candidates_) winners.push_back(left.front().row);
    return winners;
  }

 private:
  static constexpr std::string_view kChoosing = "choosing among candidates for the medoid";

  [[nodiscard]] Index affordable() const {
    const auto cost = static_cast<double>(grouping_.points * (dim_ + analysis::kFormulaCost));
    return std::max(kFewCandidates, static_cast<Index>(kReferenceBudget / cost));
  }

  [[nodiscard]] MatrixView coordinates() const {
    return matrix_view(coordinates_.data(), std::ssize(coordinates_) / dim_, dim_);
  }

  // Returns whether any group has several, and then also shares their coordinates.
  bool share_candidates(const std::vector<double>& sums) {
    const std::vector<std::int32_t>& codes = grouping_.codes;
    std::vector<double> least(grouping_.count(), INFINITY);
    engine::in_turns(runtime_, least, [&] {
      for (std::size_t i = 0; i < sums.size(); ++i)
        least[codes[i]] = std::min(least[codes[i]], sign_ * sums[i]);
    });
    std::vector<Candidates> own(grouping_.count());
    Index count = 0;
    for (Index i = 0; i < std::ssize(sums); ++i) {
      const Index size = grouping_.groups.sizes[codes[i]];
      if (!may_win(sign_ * sums[i], least[codes[i]], size, options_.metric, report_.precision))
        continue;
      own[codes[i]].push_back({grouping_.rows.begin + i, sign_ * sums[i], codes[i], i});
      ++count;
    }
    runtime_.ranks->allreduce(&count, 1, comm::Reduce::sum, kChoosing);
    const bool contested = count > grouping_.count();
    if (contested) host_ = analysis::checked_on_host(runtime_, points_);
    Candidates listed;
    for (Candidates& group : own) {
      if (group.size() > 1) drop_duplicates(group, host_.view);
      listed.insert(listed.end(), group.begin(), group.end());
    }
    const Elements at(host_.view);
    for (Index i = 0; contested && i < std::ssize(listed) * dim_; ++i)
      coordinates_.push_back(at(listed[i / dim_].place, i % dim_));
    coordinates_ = engine::concatenated(runtime_, coordinates_);
    for (Index place = 0; const Candidate& each : engine::concatenated(runtime_, listed))
      candidates_[each.group].push_back({each.row, each.cost, each.group, place++});
    return contested;
  }

  // Leaves as few as the reference can afford. Returns whether it had to drop any that may win.
  bool narrow(Index group) {
    Candidates& candidates = candidates_[group];
    if (candidates.size() > 1) drop_duplicates(candidates, coordinates());
    if (report_.precision == Precision::f32 && std::ssize(candidates) > affordable())
      narrow_in_float64(group);
    if (std::ssize(candidates) <= affordable()) return false;
    shorten(candidates, affordable());
    return true;
  }

  void narrow_in_float64(Index group) {
    Candidates& candidates = candidates_[group];
    OwnedMatrix targets;
    OwnedMatrix sources;
    runtime_.ranks->agree(kChoosing, [&] {
      targets = analysis::gather(coordinates(), places_of(candidates));
      sources = analysis::gather(host_.view, members_[group]);
    });
    // A stop promises a checkpoint where one was named, and this product has none.
    Operator product(context_, targets.view, sources.view,
                     {.metric = options_.metric,
                      .bandwidth = report_.bandwidth,
                      .precision = Precision::f64,
                      .distribution = options_.distribution,
                      .memory_limit = options_.memory_limit,
                      .on_progress = options_.on_progress,
                      .should_stop = options_.checkpoint.empty() ? options_.should_stop : nullptr,
                      .bandwidths = options_.bandwidths,
                      .coordinates = options_.coordinates});
    std::vector<double> sums(candidates.size());
    product.apply({}, {.data = sums.data()});
    for (std::size_t i = 0; i < sums.size(); ++i) candidates[i].cost = sign_ * sums[i];
    const double least = std::ranges::min(candidates, {}, &Candidate::cost).cost;
    std::erase_if(candidates, [&](const Candidate& each) {
      return !may_win(each.cost, least, product.points(), options_.metric, Precision::f64);
    });
  }

  // The sums of the group's candidates over this rank's members.
  [[nodiscard]] std::vector<Exact> exact_sums(Index group) const {
    const std::vector<Index> places = places_of(candidates_[group]);
    if (places.size() == 1 || members_[group].empty()) return std::vector<Exact>(places.size());
    const bool small = places.size() * members_[group].size() < 4096;
    return reference_sums({.points = host_.view,
                           .targets = coordinates(),
                           .metric = options_.metric,
                           .bandwidth = report_.bandwidth.value_or(1),
                           .sources = members_[group],
                           .threads = small ? 1 : analysis::host_threads(*runtime_.device),
                           .bandwidths = options_.bandwidths,
                           .coordinates = options_.coordinates},
                          {}, places);
  }

  void decide() {
    std::vector<Exact> own;
    for (Index group = 0; group < grouping_.count(); ++group) {
      std::ranges::copy(exact_sums(group), std::back_inserter(own));
      runtime_.ranks->pulse(kChoosing);
    }
    std::vector<Exact> all(own.size());
    engine::in_turns(runtime_, all, [&] {
      for (std::size_t i = 0; i < own.size(); ++i)
        all[i] = {all[i].value + own[i].value, all[i].scale + own[i].scale};
    });
    for (std::span<const Exact> rest = all; Candidates & candidates : candidates_) {
      const auto sums =
          std::exchange(rest, rest.subspan(candidates.size())).first(candidates.size());
      const Exact best =
          std::ranges::min(sums, {}, [&](const Exact& sum) { return sign_ * sum.value; });
      // Equal sums of the same terms in another order differ by the reference's own rounding.
      const auto ties = [&](const Exact& sum) {
        return sign_ * (sum.value - best.value) <=
               std::numeric_limits<double>::epsilon() * best.scale;
      };
      candidates = {candidates[std::ranges::find_if(sums, ties) - sums.begin()]};
    }
  }

  const Context& context_;
  engine::Runtime& runtime_;
  const MatrixView& points_;
  const Grouping& grouping_;
  const Options& options_;
  const Report& report_;
  double sign_;
  Index dim_;
  std::vector<Candidates> candidates_;  // by group
  // These are filled once a group has several candidates.
  OwnedMatrix host_;
  std::vector<std::vector<Index>> members_;
  std::vector<double> coordinates_;
};

// The sum of each of this rank's rows over its group. One that cannot be the medoid's may be too
// high.
std::vector<double> own_sums(engine::Job& job, const MatrixView& points, const Grouping& grouping,
                             Metric metric) {
  job.expect_pairs(std::pow(static_cast<double>(grouping.points), 2));
  const bool labelled = grouping.count() > 1 || metric == Metric::euclidean;
  engine::Problem problem{.points = points};
  if (labelled) problem.groups = grouping.codes;
  engine::Engine engine(job, problem);
  engine::PreparedPoints& prepared = engine.prepared();
  engine::Pace pace(*prepared.runtime->device);
  analysis::LabelResults found;
  if (labelled) found = analysis::least_own_sums(job.state(), prepared, pace);
  if (found.empty() && grouping.count() > 1) {
    found = analysis::PointSums(job.state(), prepared, prepared.pairs()).run(pace);
  }
  if (!found.empty())
    return dealt(*prepared.runtime, prepared.sources().shares, std::move(found[0]), grouping.rows);
  std::vector<double> sums(grouping.rows.size());
  engine.apply(job, {}, {sums.data(), Memory::host, std::ssize(sums), true});
  return sums;
}

}  // namespace

Medoids medoid(const Context& context, const MatrixView& points, Labels labels,
               const Options& options) {
  if (engine::Team::of(context) != nullptr) {
    return engine::on_threads(context, [&](const engine::Thread& own) {
      return medoid(own.context, own.input(points), own.input(labels), own.options(options));
    });
  }
  return engine::with_runtime(context, [&](engine::Runtime& runtime) {
    const bool gives = engine::is_local(runtime, points) || runtime.ranks->rank() == 0;
    const bool labelled =
        engine::greatest_of(runtime, gives ? std::ssize(labels) : 0, "counting the labels") > 0;
    const Index unlabelled = gives && !labelled ? std::max<Index>(points.rows, 0) : 0;
    const Grouping grouping = analysis::share_grouping(
        runtime, points, labelled ? labels : Labels(std::vector<std::int64_t>(unlabelled)));

    const MatrixView view = with_strides(points);
    engine::Job job(context, options, "medoid", std::array{view, grouping.view()});
    const std::vector<double> sums = own_sums(job, view, grouping, options.metric);
    Medoids result{.groups = grouping.groups, .report = job.finish()};
    result.indices = Chooser(context, view, grouping, options, result.report).choose(sums);
    for (const Index row : result.indices) {
      const Index place = row - grouping.rows.begin;
      result.sums.push_back(place >= 0 && place < std::ssize(sums) ? sums[place] : 0);
    }
    engine::join_disjoint(runtime, result.sums);
    return result;
  });
}

}  // namespace pairsum
