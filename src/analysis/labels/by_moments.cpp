#include "analysis/labels/by_moments.hpp"

#include <cmath>

#include "analysis/labels/candidates.hpp"
#include "engine/strategies/low_rank.hpp"

namespace pairsum::analysis {
namespace {

constexpr Index kLabelCost = ChooseCandidates::kLabelCost;
/// Bounds pay where they leave less than this share of the cost.
constexpr double kMostShare = 0.5;
constexpr Index kLeastBoundedPoints = 2048;
/// The points whose candidates foretell the cost.
constexpr Index kSample = 2048;

/// A medoid takes the labels' parts too where their moments leave more than this share of the cost.
constexpr double kMostShareWithoutParts = 0.25;
constexpr Index kLeastPart = 4 * kPanel;
constexpr Index kMostParts = 256;  ///< Of one label.

/// Far above the bounds' own rounding.
constexpr double kLeastSlack = 1e-8;

constexpr const char* kByBounds = " by bounds";

struct Plan {
  bool low_rank = false;
  ChooseCandidates choice{};
  Index moment_bytes = 0;
  Index point_cost = 0;  ///< In pairs, apart from the labels' interiors.
};

/// The work before each block, and the end.
std::vector<Index> first_work_of(const PreparedPoints& points, const Plan& plan) {
  const PointSet& set = points.sources();
  const std::vector<Index>& starts = points.label_starts;
  std::vector<Index> work(ceil_div(set.count, set.block) + 1);
  for (std::size_t label = 0; label + 1 < starts.size(); ++label) {
    const Range inside = plan.choice.interiors.of({starts[label], starts[label + 1]});
    for (Index first = inside.begin; first < inside.end; first += set.strip) {
      work[first / set.block + 1] += set.strip * (inside.end - first);
    }
  }
  for (Index block = 1; block < std::ssize(work); ++block) {
    work[block] +=
        work[block - 1] + run_of(block - 1, set.block, set.count).size() * plan.point_cost;
  }
  return work;
}

/// Fills the same state by another schedule. That is followed by the accumulators of the
/// labels' interiors.
class ByMoments final : public PointSums {
 public:
  ByMoments(Job::State& job, PreparedPoints& points, const Plan& plan)
      : PointSums(job, points, points.pairs(), std::nullopt,
                  plan.choice.silhouette ? std::optional(Between::nearest) : std::nullopt),
        plan_(plan) {
    first_work_ = first_work_of(points, plan);
    list_.units = list_.most_units = std::ssize(first_work_) - 1;
  }

  [[nodiscard]] std::string method() const override { return kByBounds; }
  [[nodiscard]] Index column_words() const override {
    return PointSums::column_words() + points_.limbs() * set_.padded();
  }
  [[nodiscard]] std::vector<StatePart> parts() const override {
    std::vector<StatePart> arrays = PointSums::parts();
    const Sums sums = interior_sums();
    for (Index limb = 0; limb < points_.limbs(); ++limb) {
      arrays.push_back({std::span(sums.limbs + limb * sums.stride, set_.places()), set_.sharded});
    }
    return arrays;
  }

 private:
  [[nodiscard]] Index own_words() const override {
    return PointSums::own_words() + points_.limbs() * points_.stride(set_);
  }

  void plan() override {
    if (points_.exchange) list_.held = strips_of(set_.held, set_.block);
    list_.launch = [this](const Rounds& rounds, Range blocks) {
      const Range targets = positions_of(blocks, set_.block, set_.count);
      if (candidates_) return candidates_->add(rounds, targets);
      engine::run(*runtime_.device, ExpandLabels{plan_.choice.frames, targets, plan_.choice.kept});
    };
    plan_.choice.kept = {.own = own(), .weight = weight()};
    if (plan_.choice.silhouette) plan_.choice.kept.nearest = second<std::uint64_t>();
    if (plan_.low_rank) return;
    candidates_.emplace(points_, plan_.choice, labelled_.value(), interior_sums(),
                        room() - plan_.moment_bytes);
    list_.most_units = candidates_->most_blocks();
  }

  void conclude() override {
    candidates_.reset();
    engine::run(*runtime_.device, KeepInteriors{{interior_sums(), set_.single},
                                                set_.held.size(),
                                                reinterpret_cast<double*>(state())});
    PointSums::conclude();
  }

  [[nodiscard]] Sums interior_sums() const {
    return {state() + PointSums::own_words(), points_.stride(set_)};
  }

  Plan plan_;
  std::optional<Candidates> candidates_{};
};

/// For this rank's share of evenly spaced points.
ChooseCandidates sampled(const PreparedPoints& points, ChooseCandidates choice) {
  const comm::Ranks& ranks = *points.runtime->ranks;
  const PointSet& set = points.sources();
  const Range share = block_share(set.count, set.block, ranks.rank(), ranks.size());
  choice.spacing = ceil_div(set.count, kSample);
  choice.targets = overlap({round_up(share.begin, choice.spacing), set.count}, share);
  return choice;
}

/// The first position of each label's parts, and the end.
std::vector<Index> part_starts(const std::vector<Index>& labels) {
  std::vector<Index> starts;
  for (std::size_t label = 0; label + 1 < labels.size(); ++label) {
    const Index length =
        round_up(ceil_div(labels[label + 1] - labels[label], kMostParts), kLeastPart);
    for (Index p = labels[label]; p < labels[label + 1]; p = round_up(p + 1, length))
      starts.push_back(p);
  }
  starts.push_back(labels.back());
  return starts;
}

/// Collective. The mean cost of the candidates of evenly spaced points.
Index foretell_cost(const PreparedPoints& points, ChooseCandidates choice) {
  const Runtime& runtime = *points.runtime;
  const PointSet& set = points.sources();
  const Buffer cost = zeroed<std::int64_t>(*runtime.device, 1);
  choice = sampled(points, choice);
  choice.cost = data_of<std::int64_t>(cost);
  choose_candidates(*runtime.device, choice);
  std::int64_t total = download<std::int64_t>(*runtime.device, cost.get(), 1)[0];
  runtime.ranks->allreduce(&total, 1, comm::Reduce::sum, "bounding the sums");
  return total / ceil_div(set.count, choice.spacing);
}

/// Collective. It returns none, and makes no pass, where all pairs are cheaper or the checkpoint
/// has begun with them. That does not depend on the ranks.
LabelResults sums_by_moments(Job::State& job, PreparedPoints& points, Pace& pace, bool silhouette) {
  const PointSet& set = points.sources();
  const Index labels = std::ssize(points.label_starts) - 1;
  const std::string name = silhouette ? kGroupDistances : kOwnSums;
  const std::string saved = job.saved_next();
  const bool begun = saved == name + kByBounds;
  Plan plan{.low_rank = points.scaling.metric->low_rank()};
  const bool serves =
      plan.low_rank ? begun || engine::has_low_rank(job.options)
                    : points.formula.profile == Profile::root && set.count >= kLeastBoundedPoints;
  const Index label_cost = (plan.low_rank ? 1 : 4) * kLabelCost * labels;
  if (!serves || label_cost > set.count || !(saved.empty() || saved == name || begun)) return {};

  const Stopwatch watch;
  // The products must be small beside the points, and cheap beside the pairs.
  const bool with_products = !plan.low_rank && 8 * (labels + 4) * set.dim <= set.count;
  const LabelMoments moments(points, points.label_starts, with_products);
  plan.moment_bytes = moments.bytes();
  plan.choice = {.frames = moments.frames(),
                 .least_squares = moments.least_squares(),
                 .silhouette = silhouette,
                 .slack = std::max(kLeastSlack, 2 * tolerance(points.precision())),
                 .interiors = {set.strip, silhouette && !plan.low_rank && job.options.symmetry}};
  double plain = points.pairs();
  if (!silhouette) {
    plain = 0;
    for (Index label = 0; label < labels; ++label) {
      plain += std::pow(points.label_starts[label + 1] - points.label_starts[label], 2);
    }
  }
  const auto foretell = [&] {
    plan.point_cost = kLabelCost * (silhouette ? labels : 1);
    if (!plan.low_rank) plan.point_cost += foretell_cost(points, plan.choice);
    return static_cast<double>(first_work_of(points, plan).back());
  };
  double work = foretell();
  std::optional<LabelMoments> parts;
  Buffer least_means;
  if (!silhouette && !plan.low_rank && work > kMostShareWithoutParts * plain) {
    points.ensure_order();
    parts.emplace(points, part_starts(points.label_starts), false);
    plan.moment_bytes += parts->bytes();
    least_means = zeroed<std::uint64_t>(*points.runtime->device, labels);
    plan.choice.parts = {parts->frames(), data_of<std::uint64_t>(least_means)};
    run(*points.runtime->device, FindLeastByParts{sampled(points, plan.choice)});
    keep_greatest(*points.runtime, plan.choice.parts.least_means, labels);
    work = foretell();
  }
  job.computing_seconds += watch.seconds();
  if (saved.empty() && !plan.low_rank && work > kMostShare * plain) return {};

  LabelResults values = ByMoments(job, points, plan).run(pace);
  job.report.symmetry = plan.choice.interiors.symmetry;
  if (plan.low_rank) job.report.kernel = "low-rank";
  return values;
}

}  // namespace

LabelResults silhouette_terms(Job::State& job, PreparedPoints& points, Pace& pace,
                              Between between) {
  LabelResults values;
  if (between == Between::nearest) values = sums_by_moments(job, points, pace, true);
  if (!values.empty()) return values;
  return PointSums(job, points, points.pairs(), std::nullopt, between).run(pace);
}

LabelResults least_own_sums(Job::State& job, PreparedPoints& points, Pace& pace) {
  return sums_by_moments(job, points, pace, false);
}

}  // namespace pairsum::analysis
