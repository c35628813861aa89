#include "engine/point_set.hpp"

#include "engine/units.hpp"

namespace pairsum::engine {

void rearrange(const Team& team, PointSet& set, const std::vector<Row>& source) {
  Device& device = *team.device;
  std::vector<Row> order(set.count);
  for (Index p = 0; p < set.count; ++p) order[p] = set.order[source[p]];
  set.order = std::move(order);
  upload(device, set.order_on_device.get(), set.order);
  if (set.held.size() == 0) return;

  std::vector<Row> within_block(source.begin() + set.held.begin, source.begin() + set.held.end);
  for (Row& position : within_block) position %= static_cast<Row>(set.block);
  const Buffer moves = upload(device, within_block);
  const Buffer scratch = device.allocate(set.exact_bytes(std::min(set.block, set.count)));
  for (Index first = set.held.begin; first < set.held.end; first += set.block) {
    const Index count = overlap({first, first + set.block}, set.held).size();
    device.copy(scratch.get(), set.reals_from(first).data, set.exact_bytes(count));
    run(device, ArrangePoints{.from = {scratch.get(), set.single},
                              .to = set.reals_from(first),
                              .count = count,
                              .dim = set.dim,
                              .source = data_of<Row>(moves) + (first - set.held.begin)});
    team.group->pulse("ordering the points");
  }
  device.wait();
}

void pack(const Team& team, PointSet& set, Kernel& kernel) {
  if (!set.packed) {
    const Index bytes = ceil_div(set.held.size(), kPanel) * kernel.packed_bytes();
    set.packed = allocate_together(team, bytes, "the packed " + set.role);
  }
  if (set.held.size() == 0) return;
  const Index rest = set.held.size() % kPanel;
  const Reals last = set.reals_from(set.held.end - rest);
  run(*team.device, ArrangePoints{.from = last, .to = last, .count = rest, .dim = set.dim});
  kernel.pack(set.points());
}

}  // namespace pairsum::engine
