#include "engine/far_field/far_field.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/capacity.hpp"
#include "core/trace.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/schedule/list_schedule.hpp"
#include "engine/schedule/skipping.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kPlanning = "planning the far field";

/// What suits a back end, by the number of features.
struct Tuning {
  std::array<int, kMostFarDim> f32_degrees;
  std::array<int, kMostFarDim> f64_degrees;
  std::array<double, kMostFarDim> least_points;
  /// What the way up or down a tree costs for a point and a proxy, in entries.
  Index sweep_cost;
};
constexpr Tuning kCpuTuning{{12, 8, 6}, {19, 16, 13}, {0x1p15, 0x1p15, 0x1p17}, 12};
/// Its kernel takes 384 targets at a time, so the proxies nearly fill multiples of that.
constexpr Tuning kGpuTuning{{19, 19, 7}, {19, 19, 13}, {0x1p18, 0x1p18, 0x1p19}, 2};

/// The tiles must be this much more work, since they run in longer launches.
constexpr double kLeastGain = 1.5;
/// What is left of their work under symmetry.
constexpr double kSymmetricShare = 0.6;

/// The tasks of a larger plan are found again when they are launched.
constexpr Index kMostKeptTasks = Index{4} << 20;

const Tuning& tuning_of(const PreparedPoints& points) {
  return points.runtime->device->is_host() ? kCpuTuning : kGpuTuning;
}

bool is_forced(const PreparedPoints& points) { return points.far_field == Frame::FarUse::always; }

/// The slots' sums have two limbs in either precision, and so take as many points as float64.
bool serves(const PreparedPoints& points) {
  return points.sources().dim <= kMostFarDim && points.formula.profile != Profile::sum &&
         std::max(points.sources().count, points.targets().count) <= most_points(Precision::f64);
}

ProxyShape shape_of(const PreparedPoints& points) {
  if (!serves(points)) {
    refuse(*points.runtime, fmt::format("the far field takes up to {} points of up to {} features, "
                                        "under a kernel or, but for great circles, euclidean; "
                                        "choose the kernel auto",
                                        most_points(Precision::f64), kMostFarDim));
  }
  const Tuning& tuning = tuning_of(points);
  const bool host = points.runtime->device->is_host();
  const Index ratio =
      greatest_of(*points.runtime, points.runtime->device->info().f64_ratio, kPlanning);
  return {(points.single() ? tuning.f32_degrees : tuning.f64_degrees)[points.sources().dim - 1],
          host ? kPanel : Tree::band_of(points.sizes.strip), !host,
          points.single() ? 2 * ratio : 1};
}

Index entries_of(const std::vector<Task>& tasks) {
  Index entries = 0;
  for (const Task& task : tasks) entries += task.targets.size() * task.sources.size();
  return entries;
}

/// The slots' weights and sums.
Index slot_bytes(const std::deque<HeldSlots>& held) {
  return 8 * held.front().places() + 16 * held.back().places();
}

Intervals sources_of(const FarTasks& tasks) {
  std::vector<Range> sources;
  sources.reserve(tasks.near.size() + tasks.far.size());
  for (const Task& task : tasks.near) sources.push_back(task.sources);
  for (const Task& task : tasks.far) sources.push_back(task.sources);
  return united(std::move(sources));
}

}  // namespace

bool FarField::is_worth_trying(const PreparedPoints& points) {
  if (points.far_field != Frame::FarUse::where_faster) return is_forced(points);
  const auto both = static_cast<double>(points.sources().count + points.targets().count);
  return serves(points) &&
         2 * points.pairs() / both >= tuning_of(points).least_points[points.sources().dim - 1];
}

FarField::FarField(const PreparedPoints& points)
    : points_(points), shape_(shape_of(points)), pace_(*points.runtime->device) {
  const Runtime& runtime = *points.runtime;
  const Index dim = points.sources().dim;
  const double magnification = std::pow(lebesgue_constant(shape_.degree), dim);
  headroom_ = std::exp2(std::ceil(std::log2(1.1 * magnification)));
  aim(false);
  const Index slots = std::max(sources().sizes.slots, targets().sizes.slots);
  runtime.ranks->agree(kPlanning, [&] {
    kernel_ = runtime.device->make_kernel(
        {.dim = dim,
         .formula = points.formula,
         .centre = points.centre,
         .reach = 1,
         .strip = shape_.unit,
         .kernel = "direct",
         .positions = slots,
         .stretches = points.scaling.stretches,
         // A rank borrows about as many slots as it has.
         .places = points.sharers > 2 ? 2 * slots / points.sharers : 0});
  });
}

void FarField::aim(bool in_norm) {
  const bool before = std::exchange(in_norm_, in_norm && points_.formula.decays());
  const bool same_order = order_number_ == points_.order_number;
  if (kernel_ && (before != in_norm_ || !same_order)) release_workspace();
  if (same_order) return;
  for (std::optional<Plan>& plan : plans_) plan.reset();
  trees_.clear();
  for (const auto& set : points_.sets) trees_.emplace_back(*points_.runtime, *set, shape_);
  order_number_ = points_.order_number;
}

Index FarField::work_of(const FarTasks& tasks, Range positions) const {
  const Index sweep = positions.size() * targets().sizes.count * tuning_of(points_).sweep_cost;
  return entries_of(tasks.near) + shape_.far_cost * (entries_of(tasks.far) + sweep);
}

bool FarField::is_worth_keeping(const FarTasks& tasks) const {
  return std::ssize(tasks.near) + std::ssize(tasks.far) <= kMostKeptTasks / strips();
}

FarField::Plan& FarField::plan(Job::State& job) {
  aim(in_norm_);
  std::optional<Plan>& kept = plans_[in_norm_ ? 1 : 0];
  if (kept) return *kept;
  const TraceRange trace("pairsum: plan the far field");
  const Stopwatch watch;
  comm::Ranks& ranks = *points_.runtime->ranks;
  Plan made{Pairing(points_, targets(), sources(), shape_, in_norm_)};
  const Index count = strips();
  made.kept.resize(count);
  // A sharded rank plans its own strips, and others take turns.
  const bool sharded = points_.sharded();
  const Range own = strips_of(points_.targets().held, points_.sizes.strip);
  const int turn = sharded ? 0 : ranks.rank();
  const int size = sharded ? 1 : ranks.size();
  std::vector<Index> work(count + 1);
  std::vector<Range> needed;
  Index reached = 0;
  const Index at_once = Index{16} * points_.runtime->host_threads() * size;
  for (Index first = own.begin; first < own.end; first += at_once) {
    const Index last = std::min(first + at_once, own.end);
#pragma omp parallel for schedule(dynamic) reduction(+ : reached) num_threads(points_.runtime->host_threads())
    for (Index strip = first + turn; strip < last; strip += size) {
      FarTasks tasks = made.pairing.tasks(strip);
      work[strip + 1] = work_of(tasks, targets().nodes[targets().strips[strip]].positions);
      reached += tasks.reached;
      const Intervals met = sharded ? sources_of(tasks) : Intervals();
#pragma omp critical
      needed.insert(needed.end(), met.begin(), met.end());
      if (size == 1 && is_worth_keeping(tasks)) made.kept[strip] = std::move(tasks);
    }
    needed = united(std::move(needed));
    ranks.pulse(kPlanning);
  }
  work.push_back(reached);
  ranks.allreduce(work.data(), std::ssize(work), comm::Reduce::sum, kPlanning);
  made.reached = work.back();
  std::partial_sum(work.begin(), work.end() - 1, std::back_inserter(made.work_before));
  for (std::size_t i = 0; i < trees_.size(); ++i) {
    made.held.emplace_back(*points_.runtime, *points_.sets[i], trees_[i],
                           std::exchange(needed, {}));
  }
  job.report.timings.preparing += watch.seconds();
  return kept.emplace(std::move(made));
}

bool FarField::pays(Job::State& job, bool begun) {
  const bool is_new = !plans_[in_norm_ ? 1 : 0];
  const Plan& planned = plan(job);
  const double tiles = (points_.skips ? static_cast<double>(planned.reached) : points_.pairs()) *
                       (job.options.symmetry && trees_.size() == 1 ? kSymmetricShare : 1);
  const auto own = static_cast<double>(planned.work_before.back());
  if (kLeastGain * own > tiles && !is_forced(points_) && !begun) return false;
  if (is_new && !columns_) {
    const Index bytes = workspace_bytes(1, 1);
    require_memory(*points_.runtime, bytes - points_.spare(bytes), "the far field",
                   {"compute all pairs with {}, which is far slower", "kernel", "direct"});
  }
  return true;
}

void FarField::describe(Report& report, Index /*total_columns*/) const {
  report.symmetry = false;
  report.kernel = kName;
}

Index FarField::workspace_bytes(Index count, Index total_columns) const {
  const std::deque<HeldSlots>& held = plans_[in_norm_ ? 1 : 0].value().held;
  Index bytes = count * (slot_bytes(held) + held.front().column_bytes()) +
                kernel_->workspace_bytes(count, total_columns) +
                points_.kernel->workspace_bytes(count, total_columns);
  for (const HeldSlots& slots : held) bytes += slots.bytes();
  return bytes;
}

void FarField::release_workspace() {
  points_.runtime->device->wait();
  columns_.reset();
  column_count_ = 0;
  for (std::optional<Plan>& plan : plans_) {
    if (plan) std::ranges::for_each(plan->held, &HeldSlots::release);
  }
  kernel_->release_workspace();
  points_.kernel->release_workspace();
}

/// The slots' roundings are magnified on the way down. The weights add up to less than 2⁶³ units.
double FarField::error() const {
  const Index count = points_.sources().count;
  return summing_error(count, points_.single()) +
         headroom_ * headroom_ * summing_error(count, false) +
         (points_.formula.decays() ? points_.least_entry(count) * 0x1p63 : 0);
}

Intervals FarField::all_units() const { return {{0, strips()}}; }

const FarTasks& FarField::tasks_of(Plan& plan, Range strips) const {
  if (strips == plan.launched) return plan.tasks;
#pragma omp parallel for schedule(dynamic) num_threads(points_.runtime->host_threads())
  for (Index strip = strips.begin; strip < strips.end; ++strip) {
    if (!plan.kept[strip]) plan.kept[strip] = plan.pairing.tasks(strip);
  }
  plan.tasks.near.clear();
  plan.tasks.far.clear();
  for (Index strip = strips.begin; strip < strips.end; ++strip) {
    std::optional<FarTasks>& part = plan.kept[strip];
    std::ranges::copy(part->near, std::back_inserter(plan.tasks.near));
    std::ranges::copy(part->far, std::back_inserter(plan.tasks.far));
    if (!is_worth_keeping(*part)) part.reset();
  }
  if (points_.sharded()) {
    const HeldSlots& from = plan.held.front();
    for (Task& task : plan.tasks.near) {
      task = {task.targets + -points_.targets().held.begin, from.places_of(task.sources)};
    }
    for (Task& task : plan.tasks.far) {
      task = {plan.held.back().places_of(task.targets), from.places_of(task.sources)};
    }
  }
  plan.launched = strips;
  return plan.tasks;
}

std::pair<WeightedSum, WeightedSum> FarField::start(Plan& plan, const WeightedSum& batch) {
  const Runtime& runtime = *points_.runtime;
  for (HeldSlots& slots : plan.held) slots.place();
  if (batch.count > column_count_) {
    columns_.reset();
    columns_ = allocate_together(runtime, batch.count * slot_bytes(plan.held), "the far field");
    column_count_ = batch.count;
  }
  const Index sources = plan.held.front().places();
  const Index targets = plan.held.back().places();
  auto* weights = data_of<double>(columns_);
  auto* limbs = reinterpret_cast<std::int64_t*>(weights + batch.count * sources);
  runtime.device->zero(limbs, batch.count * 16 * targets);
  return {plan.held.front().gather_weights(batch, 1 / headroom_, weights),
          {weights, sources, batch.count, batch.total_count, {limbs, targets}}};
}

void FarField::accumulate(Job::State& job, Reduction& reduction,
                          const std::optional<Partial>& saved) {
  Plan& planned = plan(job);
  const Stopwatch watch;
  const auto batches = start(planned, std::get<WeightedSum>(reduction.epilogue()));
  points_.runtime->device->wait();
  job.computing_seconds += watch.seconds();

  const PointSet& set = points_.targets();
  const auto launch = [&](const Rounds& rounds, Range own) {
    const auto& [batch, slots] = batches;
    const HeldSlots& from = planned.held.front();
    const HeldSlots& to = planned.held.back();
    const FarTasks& tasks = tasks_of(planned, own);
    rounds.multiply({{{0, set.held.size()}, set.exact.get()}, from.points(), batch}, tasks.near);
    rounds.multiply(*kernel_, {to.slots(), from.slots(), slots}, tasks.far);
    to.spread_sums(positions_of(own, set.strip, set.count), slots.sums, headroom_, batch);
  };
  UnitList list{.units = strips(),
                .work_before = [&](Index strip) { return planned.work_before[strip]; },
                .most_units = strips(),
                .collective = false,
                .launch = launch};
  if (set.sharded) list.held = strips_of(set.held, set.strip);
  ListSchedule(points_, pace_, list).accumulate(job, reduction, saved);
}

}  // namespace pairsum::engine
