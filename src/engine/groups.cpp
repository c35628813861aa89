#include "engine/groups.hpp"

#include <cmath>

#include "core/trace.hpp"
#include "engine/budget.hpp"

namespace pairsum::engine {
namespace {

/// The most room for sums. A GPU wants many targets in a launch, and a CPU wants its cache.
constexpr Index kGpuWindowBytes = Index{4} << 30;
constexpr Index kCpuWindowBytes = Index{16} << 20;

class GroupProduct {
 public:
  GroupProduct(Scene& scene, Pace& pace, Fold fold, Index chosen)
      : scene_(scene),
        team_(*scene.team),
        set_(scene.sources()),
        starts_(scene.group_starts),
        pace_(pace),
        fold_(fold),
        chosen_(chosen),
        groups_(std::ssize(starts_) - 1),
        strip_(scene.grain.strip),
        strips_(ceil_div(set_.count, strip_)) {}

  [[nodiscard]] Index result_count() const {
    if (fold_ == Fold::pairs) return pair_offset(0, groups_);
    return fold_ == Fold::nearest ? 2 * set_.count : set_.count;
  }

  Entry compute(Job::State& job, double pairs);

 private:
  [[nodiscard]] Index word_count() const {
    return result_count() * (fold_ == Fold::pairs ? Total::kDigits : 1);
  }
  [[nodiscard]] Index label_at(Index position) const {
    return std::upper_bound(starts_.begin(), starts_.end(), position) - starts_.begin() - 1;
  }
  [[nodiscard]] Range labelled(Range labels) const {
    return labels.size() > 0 ? Range{starts_[labels.begin], starts_[labels.end]} : Range{};
  }
  /// The whole strips that hold the sources with these labels.
  [[nodiscard]] Range cover(Range labels) const {
    return positions_of(strips_of(labelled(labels), strip_), strip_, set_.count);
  }
  [[nodiscard]] Range labels_needed(Range targets) const;

  void allocate_arrays();
  void sweep(Range targets);
  void multiply(Product product, const LabelSums& batch, const Points& sources);
  void fold(const LabelSums& batch);
  [[nodiscard]] std::vector<double> results() const;
  /// For a sum over a group of this size, which may straddle one more run of sources than it needs.
  [[nodiscard]] double floor_for(Index size) const {
    return PowerOfTwo(unit_)(scene_.floor_units(size + kSourcesPerPartial));
  }
  void check_floor(Job::State& job, const std::vector<double>& values) const;

  Scene& scene_;
  const Team& team_;
  const PointSet& set_;
  const std::vector<Index>& starts_;
  Pace& pace_;
  Fold fold_;
  Index chosen_;
  Index groups_;
  Index strip_;
  Index strips_;
  Index unit_ = 0;  ///< A first limb counts 2 to this power.
  Index window_strips_ = 0;
  Index window_labels_ = 0;
  Buffer weights_{};
  Buffer labels_{};
  Buffer starts_on_device_{};
  Buffer results_{};
  Buffer window_{};
};

Range GroupProduct::labels_needed(Range targets) const {
  if (targets.size() == 0) return {};
  switch (fold_) {
    case Fold::own:
      return {label_at(targets.begin), label_at(targets.end - 1) + 1};
    case Fold::chosen:
      return {chosen_, chosen_ + 1};
    case Fold::pairs:
      return {label_at(targets.begin), groups_};
    default:
      return {0, groups_};
  }
}

void GroupProduct::allocate_arrays() {
  Device& device = *team_.device;
  const Index real_bytes = set_.reals().element_bytes();
  // With sharded points, all ranks must cut the labels into the same batches.
  const Index fixed_bytes =
      set_.padded() * (real_bytes + 4) + (word_count() + groups_) * 8 +
      greatest_of(team_, scene_.kernel->workspace_bytes(1, 1), "comparing the kernels");
  const Index room =
      std::min(scene_.spare() - fixed_bytes, device.is_host() ? kCpuWindowBytes : kGpuWindowBytes);
  const Index cell_bytes = strip_ * scene_.limbs() * 8;  // One strip's sums for one label.
  require_memory(team_, cell_bytes - room, "the sums of " + std::to_string(groups_) + " groups");
  window_labels_ = std::clamp<Index>(room / cell_bytes, 1, fold_ == Fold::chosen ? 1 : groups_);
  window_strips_ = std::clamp<Index>(room / (cell_bytes * window_labels_), 1, strips_);
  results_ = allocate_together(team_, word_count() * 8, "the groups' results");
  window_ =
      allocate_together(team_, window_strips_ * window_labels_ * cell_bytes, "the groups' sums");
  device.zero(results_.get(), word_count() * 8);

  std::vector<std::int32_t> labels(set_.padded(), static_cast<std::int32_t>(groups_ - 1));
  for (std::int32_t group = 0; group < groups_; ++group) {
    std::fill(labels.begin() + starts_[group], labels.begin() + starts_[group + 1], group);
  }
  labels_ = upload(device, labels);
  starts_on_device_ = upload(device, starts_);
  std::vector<std::byte> weights(set_.padded() * real_bytes);
  const double weight = PowerOfTwo(scene_.frame.entry_exponent - unit_)(1);
  for (Index p = 0; p < set_.count; ++p) Reals{weights.data(), set_.single}.set(p, weight);
  weights_ = upload(device, weights);
}

Entry GroupProduct::compute(Job::State& job, double pairs) {
  const TraceRange trace("pairsum: sums by group");
  Index largest = 0;
  for (Index g = 0; g < groups_; ++g) largest = std::max(largest, starts_[g + 1] - starts_[g]);
  const std::optional<Partial> saved = scene_.resume(job, 1, word_count(), strips_);
  unit_ = saved ? saved->unit_exponents[0]
                : scene_.frame.entry_exponent -
                      exponent_to_fill(static_cast<double>(largest) * scene_.frame.largest_entry);
  allocate_arrays();

  std::vector<Index> first_work{0};
  for (Index strip = 0; strip < strips_; ++strip) {
    const Range targets = positions_of({strip, strip + 1}, strip_, set_.count);
    first_work.push_back(first_work.back() + targets.size() * cover(labels_needed(targets)).size());
  }
  const WorkBefore work_before = [&](Index strip) { return first_work[strip]; };
  Rounds rounds(job, scene_, pace_,
                {.work_before = work_before,
                 .work = first_work.back(),
                 .pairs = pairs,
                 .operations_per_pair = operations_per_pair(set_.dim, 1),
                 .words = data_of<std::int64_t>(results_),
                 .word_count = word_count(),
                 .unit_exponents = [&] { return std::vector<std::int64_t>{unit_}; },
                 .most_units = window_strips_,
                 .lockstep = scene_.visitors != nullptr},
                saved);
  Units units = without({strips_of(set_.held, strip_)}, rounds.restored());
  if (!scene_.visitors) {
    units = share_of(units, work_before, team_.group->rank(), team_.group->size());
  }
  rounds.run(units, [&](const Units& strips) {
    sweep(strips.empty() ? Range{} : positions_of(strips[0], strip_, set_.count));
  });
  Stopwatch watch;
  team_.device->wait();
  job.computing_seconds += watch.lap();
  team_.collectives->allreduce(data_of<std::int64_t>(results_), word_count(),
                               "adding the ranks' sums");
  Entry entry{.floor = floor_for(largest), .values = results()};
  if (fold_ != Fold::chosen) check_floor(job, entry.values);
  job.report.timings.reduction += watch.seconds();
  return entry;
}

/// Computes and folds all the sums of these targets. With sharded points it is collective.
void GroupProduct::sweep(Range targets) {
  const Range needed = labels_needed(targets);
  const Range swept = scene_.visitors ? labels_needed({0, set_.count}) : needed;
  const Index stride = round_up(targets.size(), kPanel);
  for (Index first = swept.begin; first < swept.end; first += window_labels_) {
    const Range labels = overlap({first, first + window_labels_}, swept);
    // The window holds only these targets, though kernels index it by position.
    const Sums sums{data_of<std::int64_t>(window_) - targets.begin, stride};
    const LabelSums batch{
        {sums, set_.single}, targets, overlap(labels, needed), data_of<std::int32_t>(labels_)};
    const Index bytes = batch.labels.size() * scene_.limbs() * stride * 8;
    if (bytes > 0) team_.device->zero(window_.get(), bytes);
    const Product product{.rows = set_.points(),
                          .weights = weights_.get(),
                          .weight_stride = set_.padded(),
                          .count = batch.labels.size(),
                          .sums = sums,
                          .labels = batch.label_at,
                          .first_label = batch.labels.begin,
                          .labelled = labelled(batch.labels)};
    const auto visit = [&](const Points& sources) { multiply(product, batch, sources); };
    if (scene_.visitors) {
      scene_.visitors->tour(labelled(labels), visit);
    } else {
      visit(set_.points());
    }
    if (bytes > 0) fold(batch);
  }
}

void GroupProduct::multiply(Product product, const LabelSums& batch, const Points& sources) {
  product.columns = sources;
  const Range all = overlap(cover(batch.labels), sources.positions);
  if (all.size() == 0) return;
  // Even one strip of targets may take so long that the other ranks need signs of life.
  const double sources_a_second = pace_.operations_per_second / operations_per_pair(set_.dim, 1) /
                                  static_cast<double>(batch.targets.size());
  const Index at_once = round_up(static_cast<Index>(sources_a_second) + 1, strip_);
  for (Index first = all.begin; first < all.end; first += at_once) {
    if (first > all.begin) team_.device->wait();
    team_.group->pulse("computing");
    const Range part = overlap({first, first + at_once}, all);
    std::vector<Task> tasks;
    for (Index row = batch.targets.begin; row < batch.targets.end; row += strip_) {
      const Range rows = overlap({row, row + strip_}, batch.targets);
      add_task(tasks, {rows, overlap(cover(overlap(labels_needed(rows), batch.labels)), part)});
    }
    if (!tasks.empty()) scene_.kernel->multiply(product, tasks);
  }
}

void GroupProduct::fold(const LabelSums& batch) {
  Device& device = *team_.device;
  if (fold_ == Fold::pairs) {
    run(device, TotalPairs{batch, data_of<Total>(results_)});
    return;
  }
  run(device, KeepLabel{batch, fold_ == Fold::chosen ? chosen_ : KeepLabel::kOwn,
                        data_of<double>(results_)});
  if (fold_ == Fold::nearest) {
    run(device, KeepNearestMean{batch, data_of<Index>(starts_on_device_),
                                data_of<std::uint64_t>(results_) + set_.count});
  }
}

std::vector<double> GroupProduct::results() const {
  Device& device = *team_.device;
  std::vector<double> values(result_count());
  if (fold_ == Fold::pairs) {
    const std::vector<Total> totals = download<Total>(device, results_.get(), result_count());
    std::transform(totals.begin(), totals.end(), values.begin(), [&](const Total& total) {
      return static_cast<double>(std::ldexp(value_of(total), static_cast<int>(unit_)));
    });
  } else {
    const auto words = download<std::uint64_t>(device, results_.get(), result_count());
    const PowerOfTwo to_result(unit_);
    for (Index p = 0; p < set_.count; ++p) {
      values[set_.order[p]] = to_result(from_bits(words[p]));
      if (fold_ != Fold::nearest) continue;
      values[set_.count + set_.order[p]] = to_result(from_key(~words[set_.count + p]));
    }
  }
  // With one group, no other is near.
  const auto end =
      groups_ == 1 && fold_ == Fold::nearest ? values.begin() + set_.count : values.end();
  if (!std::all_of(values.begin(), end, is_finite)) refuse_overflow(team_);
  return values;
}

/// Judges each group by its own sums, which are the smallest. Equal points rightly sum to 0, and
/// tight groups are compared with other points, so a typical entry of D is the least that counts.
void GroupProduct::check_floor(Job::State& job, const std::vector<double>& values) const {
  for (Index group = 0; group < groups_; ++group) {
    const Range members = labelled({group, group + 1});
    double least = INFINITY;
    if (fold_ == Fold::pairs) {
      least = values[pair_offset(group, group)] / static_cast<double>(members.size());
    } else {
      for (Index p = members.begin; p < members.end; ++p) {
        least = std::min(least, values[set_.order[p]]);
      }
    }
    scene_.check_floor(job, std::max(least, scene_.typical), floor_for(members.size()), 0);
  }
}

}  // namespace

std::vector<double> sum_by_group(Job::State& job, Scene& scene, Pace& pace, Fold fold, double pairs,
                                 Index chosen) {
  if (chosen < 0 || chosen + 1 >= std::ssize(scene.group_starts)) {
    refuse(*scene.team, "the problem has no group " + std::to_string(chosen));
  }
  scene.describe(job.report, false, scene.kernel->name(1));
  GroupProduct product(scene, pace, fold, chosen);
  if (const Entry* saved = job.replay()) {
    if (std::ssize(saved->values) != product.result_count()) job.journal->refuse_contents();
    job.count_batch(pairs, saved->floor);
    job.restore_pairs(pairs);
    return saved->values;
  }
  job.poll();
  Entry entry = product.compute(job, pairs);
  job.count_batch(pairs, entry.floor);
  if (job.journal) job.journal->record(entry);
  return std::move(entry.values);
}

}  // namespace pairsum::engine
