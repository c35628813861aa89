#include "engine/low_rank.hpp"

namespace pairsum::engine {

Index low_rank_bytes(Index sources, Index dim, Index strip) {
  // Cosine may add a feature.
  return (dim + 1) * (ceil_div(sources, strip) * static_cast<Index>(sizeof(Moments)) + 8);
}

void multiply_low_rank(const Team& team, const PointSet& targets, const PointSet& sources,
                       Index strip, const Reals& weights, Index columns, const Sums& sums,
                       void* workspace) {
  Device& device = *team.device;
  const Index strips = ceil_div(sources.count, strip);
  const Index lines = columns * sources.dim;
  auto* centres = static_cast<double*>(workspace);
  auto* moments = reinterpret_cast<Moments*>(centres + lines);
  const Index bytes = strips * lines * static_cast<Index>(sizeof(Moments));
  const WeightedStrips held{sources.reals(), sources.held,     sources.dim, strip,
                            weights,         sources.padded(), lines};
  const auto measure_strips = [&](const double* about) {
    // One rank holds each strip, and the others add zero bits.
    if (sources.sharded) device.zero(moments, bytes);
    run(device, StripMoments{held, about, moments});
    if (sources.sharded) {
      team.collectives->allreduce(reinterpret_cast<std::int64_t*>(moments), bytes / 8,
                                  "adding the moments");
    }
    team.group->pulse("computing");
  };
  measure_strips(nullptr);
  run(device, JoinMeans{moments, strips, lines, centres});
  measure_strips(centres);
  run(device, JoinMoments{moments, strips, lines});
  run(device,
      ExpandMoments{targets.reals(), targets.held, targets.dim, columns, centres, moments, sums});
}

}  // namespace pairsum::engine
