#include "engine/budget.hpp"

#include <fmt/format.h>

namespace pairsum::engine {

Index spare_bytes(const Team& team, Index limit, Index held) {
  // The rest of what is free is left to libraries and to the allocator's rounding.
  Index spare = team.device->free_bytes() / 16 * 15;
  if (limit > 0) spare = std::min(spare, limit - held);
  team.group->allreduce(&spare, 1, comm::Reduce::min, "comparing free memory");
  return spare;
}

Index Footprint::point_bytes(int ranks) const {
  Index bytes = (targets + sources) * static_cast<Index>(sizeof(Row));
  for (const Index count : {targets, sources}) {
    const Index panels = ceil_div(block_share(count, block, 0, ranks).size(), kPanel);
    bytes += panels * (exact_panel_bytes + packed_panel_bytes);
  }
  if (ranks == 1) return bytes;
  const Index travelling = std::min(block, targets > 0 ? std::min(targets, sources) : sources);
  return bytes + ceil_div(travelling, kPanel) * (2 * exact_panel_bytes + packed_panel_bytes);
}

bool choose_sharding(const Team& team, const Footprint& footprint, Distribution wanted,
                     Index spare) {
  const int ranks = team.group->size();
  const bool sharded = wanted == Distribution::sharded ||
                       (wanted == Distribution::automatic && footprint.least_bytes(1) > spare &&
                        footprint.least_bytes(ranks) < footprint.least_bytes(1));
  const Index needed = footprint.least_bytes(sharded ? ranks : 1);
  if (needed <= spare) return sharded;
  const bool could_shard = wanted == Distribution::replicated && ranks > 1;
  refuse(team,
         fmt::format("too little memory: each rank needs {} for {} points and one column, but has "
                     "{}; raise --memory-limit if it is set, use --precision f32, or {}",
                     describe_bytes(needed), sharded ? "its share of the" : "the",
                     describe_bytes(std::max<Index>(spare, 0)),
                     could_shard ? "use --distribution sharded" : "run on more ranks"));
}

}  // namespace pairsum::engine
