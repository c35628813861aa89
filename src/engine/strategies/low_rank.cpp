#include "engine/strategies/low_rank.hpp"

namespace pairsum::engine {

Index low_rank_bytes(Index sources, Index dim, Index strip) {
  // Cosine may add a feature.
  return (dim + 1) * (ceil_div(sources, strip) * static_cast<Index>(sizeof(Moments)) + 8);
}

void LowRankStrategy::describe(Report& report, Index /*total_columns*/) const {
  report.symmetry = false;
  report.kernel = "low-rank";
}

Index LowRankStrategy::workspace_bytes(Index count, Index /*total_columns*/) const {
  const PointSet& sources = points_.sources();
  return count * low_rank_bytes(sources.count, sources.dim, points_.sizes.strip);
}

/// There are no rounds, so a batch must be short enough to stop after.
Index LowRankStrategy::most_columns() const {
  const Index rows = std::max(points_.targets().count, points_.sources().count);
  return (Index{1} << (points_.runtime->device->is_host() ? 27 : 36)) /
         (rows * points_.sources().dim);
}

void LowRankStrategy::accumulate(Job::State& job, Reduction& reduction,
                                 const std::optional<Partial>& /*saved*/) {
  const Runtime& runtime = *points_.runtime;
  const Stopwatch watch;
  const auto batch = std::get<WeightedSum>(reduction.epilogue());
  const PointSet& targets = points_.targets();
  const auto [centres, moments] = measure(batch);
  run(*runtime.device, ExpandMoments{targets.reals(), targets.held.size(), targets.dim, batch.count,
                                     centres, moments, batch.sums});
  if (runtime.ranks->size() > 1) runtime.device->wait();
  job.computing_seconds += watch.seconds();
  job.synchronise({}, "computing");
}

LowRankStrategy::Measures LowRankStrategy::measure(const WeightedSum& batch) {
  const Runtime& runtime = *points_.runtime;
  Device& device = *runtime.device;
  const PointSet& sources = points_.sources();
  const Index strip = points_.sizes.strip;
  const Index columns = batch.count;
  const Reals weights{const_cast<void*>(batch.weights), sources.single};
  if (columns != workspace_columns_) {
    device.wait();
    release_workspace();
    workspace_ = allocate_together(runtime, workspace_bytes(columns, columns), "the moments");
    workspace_columns_ = columns;
  }
  const Index strips = ceil_div(sources.count, strip);
  const Index lines = columns * sources.dim;
  auto* centres = data_of<double>(workspace_);
  auto* moments = reinterpret_cast<Moments*>(centres + lines);
  const Index bytes = strips * lines * static_cast<Index>(sizeof(Moments));
  const WeightedStrips held{sources.reals(), sources.held,        sources.dim, strip,
                            weights,         batch.weight_stride, lines};
  const auto measure_strips = [&](const double* about) {
    // One rank holds each strip, and the others add zero bits.
    if (sources.sharded) device.zero(moments, bytes);
    run(device, StripMoments{held, about, moments});
    if (sources.sharded) {
      runtime.collectives->allreduce(reinterpret_cast<std::int64_t*>(moments), bytes / 8,
                                     "adding the moments");
    }
    runtime.ranks->pulse("computing");
  };
  measure_strips(nullptr);
  run(device, JoinMeans{moments, strips, lines, centres});
  measure_strips(centres);
  run(device, JoinMoments{moments, strips, lines});
  return {centres, moments};
}

}  // namespace pairsum::engine
