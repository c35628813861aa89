#include "engine/scene.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "core/metric.hpp"
#include "core/trace.hpp"
#include "engine/budget.hpp"
#include "engine/low_rank.hpp"
#include "engine/ordering.hpp"
#include "engine/shape.hpp"
#include "engine/staging.hpp"

namespace pairsum::engine {
namespace {

std::unique_ptr<Kernel> make_kernel(const Team& team, const Geometry& geometry) {
  std::unique_ptr<Kernel> kernel;
  team.group->agree("choosing a kernel", [&] { kernel = team.device->make_kernel(geometry); });
  return kernel;
}

/// The real kernel needs the points' centre, so a stand-in tells its needs before they are loaded.
/// Where there is ample room, small problems save that time.
Footprint foreseen(const Team& team, Footprint footprint, Geometry geometry, Index spare) {
  constexpr Index kAmple = Index{1} << 30;
  if (footprint.least_bytes(1) < spare / 64 && spare > kAmple) return footprint;
  geometry.centre.assign(geometry.dim, 0);
  geometry.reach = 1;
  footprint.add(team, *make_kernel(team, geometry));
  return footprint;
}

/// Sorts the rows by group, stably, and returns where the groups start.
std::vector<Index> order_by_group(std::span<const std::int32_t> groups, std::vector<Row>& order) {
  std::vector<Index> starts(*std::max_element(groups.begin(), groups.end()) + 2);
  for (const std::int32_t group : groups) ++starts[group + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  for (Index row = 0; row < std::ssize(groups); ++row) {
    order[next[groups[row]]++] = static_cast<Row>(row);
  }
  return starts;
}

PointSet empty_set(const Team& team, std::string role, Index count, const Shape& shape, Index block,
                   bool sharded) {
  const comm::Group& group = *team.group;
  PointSet set{
      .role = std::move(role),
      .count = count,
      .dim = shape.dim,
      .spare_features = shape.spare_features,
      .block = block,
      .single = shape.precision == Precision::f32,
      .sharded = sharded,
      .held = sharded ? block_share(count, block, group.rank(), group.size()) : Range{0, count},
      .order = std::vector<Row>(count)};
  std::iota(set.order.begin(), set.order.end(), 0);
  return set;
}

/// The argument of `rearrange` that gives the set this order, if there is one.
std::optional<std::vector<Row>> moves_to(const PointSet& set, const std::vector<Row>& order) {
  if (std::ssize(order) != set.count) return std::nullopt;
  std::vector<Row> position(set.count);
  for (Index p = 0; p < set.count; ++p) position[set.order[p]] = static_cast<Row>(p);
  std::vector<Row> source(set.count);
  for (Index p = 0; p < set.count; ++p) {
    if (order[p] < 0 || order[p] >= set.count) return std::nullopt;
    source[p] = std::exchange(position[order[p]], -1);
    if (source[p] < 0 || source[p] / set.block != p / set.block) return std::nullopt;
  }
  return source;
}

}  // namespace

Scene::Scene(Job::State& job, const Problem& problem)
    : team(job.team), memory_limit(job.options.memory_limit) {
  const TraceRange trace("pairsum: set up");
  const Stopwatch watch;
  Timings& seconds = job.report.timings;
  const double moving_before = seconds.reading + seconds.broadcast;
  const Options& options = job.options;
  const std::optional<double> bandwidth = problem.bandwidth ? problem.bandwidth : options.bandwidth;
  const Shape shape = agree_on_shape(*team, problem, options, bandwidth);
  input_dim = shape.dim;
  grain = grain_for(std::max(shape.targets, shape.sources), !problem.groups.empty());
  const bool low_rank = has_low_rank(options) && problem.groups.empty() && !problem.slice;
  Geometry geometry{.precision = shape.precision,
                    .dim = shape.dim + shape.spare_features,
                    .formula = formula_of(options.metric, 1),
                    .strip = grain.strip,
                    .kernel = options.kernel,
                    .positions = std::max(shape.targets, shape.sources)};

  const Index room = spare_bytes(*team, memory_limit, 0);
  Footprint footprint(*team->device, shape, grain.block);
  if (low_rank) footprint.add_workspace(low_rank_bytes(shape.sources, shape.dim, grain.strip));
  const bool shard =
      choose_sharding(*team, low_rank ? footprint : foreseen(*team, footprint, geometry, room),
                      problem.slice ? Distribution::replicated : options.distribution, room);

  sets.push_back(empty_set(*team, "points", shape.sources, shape, grain.block, shard));
  if (shape.targets > 0) {
    sets.push_back(empty_set(*team, "targets", shape.targets, shape, grain.block, shard));
  }
  if (!problem.groups.empty()) group_starts = order_by_group(problem.groups, sets[0].order);
  const Index chunk_bytes = std::min(Staging::kChunkBytes, room / 32);
  std::vector<Box> boxes{load(*team, sets[0], problem.points, chunk_bytes, seconds)};
  if (shape.targets > 0) {
    boxes.push_back(
        load(*team, sets[1], problem.targets.value_or(MatrixView{}), chunk_bytes, seconds));
  }
  frame = fit_frame(*team, sets, std::move(boxes), options.metric, chunk_bytes);
  if (!low_rank) {
    prepare_kernel(std::move(geometry), options.metric, bandwidth);
    footprint.add(*team, *kernel);
  }
  point_bytes = footprint.point_bytes(shard ? team->group->size() : 1);
  team->device->wait();
  seconds.preparing += watch.seconds() - (seconds.reading + seconds.broadcast - moving_before);
}

void Scene::prepare_kernel(Geometry geometry, Metric metric, std::optional<double> bandwidth) {
  const Sample sample = draw_sample(*team, sets);
  geometry.dim = sample.dim;
  geometry.formula = fit_formula(*team, frame, sample, metric, bandwidth, precision());
  geometry.centre = centre_of(sample);
  geometry.reach = reach_of(sample, geometry.centre);
  if (geometry.reach == 0) geometry.reach = std::max(frame.diagonal, 1.0);
  if (!group_starts.empty()) {
    typical = typical_entry(frame, metric, spread_of(sample, geometry.centre));
  }
  kernel = make_kernel(*team, geometry);
  // Unlike devices may choose unlike kernels, yet all must share one order.
  if (greatest_of(*team, kernel->cancels() ? 1 : 0, "comparing the kernels") != 0) {
    order_by_pivots(*team, sets, sample, geometry.centre, group_starts);
  }
  for (PointSet& set : sets) pack(*team, set, *kernel);
  if (sharded() && team->group->size() > 1) {
    const PointSet& smaller = targets().count <= sources().count ? targets() : sources();
    visitors = std::make_unique<Visitors>(*team, smaller, *kernel);
  }
}

double Scene::floor_units(Index count) const {
  const auto roundings = static_cast<double>(kernel ? ceil_div(count, kSourcesPerPartial) : 1);
  return 0.5 * roundings / (single() ? 1 : kFractionUnits);
}

void Scene::check_floor(Job::State& job, double least, double floor, Index unit) const {
  const double allowed = least * tolerance(precision());
  if (floor <= allowed || frame.diagonal == 0 || std::exchange(job.warned_of_floor, true)) return;
  const PowerOfTwo to_result(unit);
  team->say(fmt::format(
      "warning: the smallest results (down to {:.3g}) are near the accumulator's floor, so their "
      "error may reach {:.3g}, which is more than the tolerance; {}",
      to_result(least), to_result(floor),
      single() ? "use --precision f64" : "look for outliers, or widen the bandwidth"));
}

Index Scene::spare() const { return spare_bytes(*team, memory_limit, point_bytes); }

void Scene::describe(Report& report, bool symmetric, const std::string& kernel_name) const {
  report.precision = precision();
  report.distribution = sharded() ? Distribution::sharded : Distribution::replicated;
  report.symmetry = symmetric;
  report.kernel = kernel_name;
  report.bandwidth = frame.bandwidth;
}

std::optional<Partial> Scene::resume(Job::State& job, Index most_columns, Index column_words,
                                     Index unit_count) {
  if (!job.journal) return std::nullopt;
  Journal& journal = *job.journal;
  std::optional<Partial> partial = journal.take_partial(most_columns);
  if (!partial) return partial;
  const Checkpoint& saved = journal.contents();
  const Index words = greatest_of(*team, std::ssize(partial->words), "reading the checkpoint");
  if (saved.grain != grain || saved.orders.size() != sets.size() ||
      words != std::ssize(partial->unit_exponents) * column_words ||
      (!partial->done.empty() && partial->done.back().end > unit_count)) {
    journal.refuse_contents();
  }
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (!kernel || saved.orders[i] == sets[i].order) continue;
    const std::optional<std::vector<Row>> source = moves_to(sets[i], saved.orders[i]);
    if (!source) journal.refuse_contents();
    rearrange(*team, sets[i], *source);
    pack(*team, sets[i], *kernel);
  }
  return partial;
}

}  // namespace pairsum::engine
