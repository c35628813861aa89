#include "engine/points/point_set.hpp"

#include <utility>

#include "engine/schedule/intervals.hpp"

#include "engine/points/gathering_steps.hpp"

namespace pairsum::engine {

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

void rearrange(const Runtime& runtime, PointSet& set, const std::vector<Row>& source) {
  Device& device = *runtime.device;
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
    runtime.ranks->pulse("ordering the points");
  }
  device.wait();
}

void pack(const Runtime& runtime, PointSet& set, Kernel& kernel) {
  if (!set.packed) {
    const Index bytes = ceil_div(set.held.size(), kPanel) * kernel.packed_bytes();
    set.packed = allocate_together(runtime, bytes, "the packed " + set.role);
  }
  if (set.held.size() == 0) return;
  const Index rest = set.held.size() % kPanel;
  const Reals last = set.reals_from(set.held.end - rest);
  run(*runtime.device, ArrangePoints{.from = last, .to = last, .count = rest, .dim = set.dim});
  kernel.pack(set.points());
}

}  // namespace pairsum::engine
