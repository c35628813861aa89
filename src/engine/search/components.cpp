#include "engine/search/components.hpp"

#include "engine/search/components_steps.hpp"

namespace pairsum::engine {
namespace {

std::vector<Row> tags_of(Device& device, const Vertex* vertices, const Row* order, Index count) {
  const Buffer tags = allocate<Row>(device, count);
  run(device, TagVertices{vertices, order, count, data_of<Row>(tags)});
  return download<Row>(device, tags.get(), count);
}

Row component_of(Row tag) { return tag < 0 ? ~tag : tag; }

}  // namespace

std::vector<std::int32_t> groups_for(Device& device, const Vertex* vertices,
                                     const std::vector<Row>& order) {
  const std::vector<Row> tags =
      tags_of(device, vertices, data_of<Row>(upload(device, order)), std::ssize(order));
  std::vector<Row> sizes(order.size());
  std::vector<bool> searches(order.size());
  for (const Row tag : tags) {
    ++sizes[component_of(tag)];
    if (tag >= 0) searches[tag] = true;
  }
  std::vector<std::int32_t> numbers(order.size());  // All other components share the number 0.
  std::vector<std::int32_t> groups(order.size());
  std::int32_t last = 0;
  for (std::size_t p = 0; p < order.size(); ++p) {
    const Row own = component_of(tags[p]);
    if (searches[own] && sizes[own] >= kLeastGrouped && numbers[own] == 0) numbers[own] = ++last;
    groups[order[p]] = 2 * numbers[own] + (tags[p] >= 0 ? 0 : 1);
  }
  return groups;
}

Turns::Turns(const Runtime& runtime, const Vertex* vertices, const PointSet& whole, Index band) {
  Device& device = *runtime.device;
  const Index count = whole.count;
  by_position =
      allocate_together(runtime, whole.padded() * Index{sizeof(Vertex)}, "the components");
  const std::vector<Row> tags = tags_of(device, vertices, whole.rows(), count);
  left_out.fill(std::vector<Range>(ceil_div(count, band), kAll));
  std::vector<std::uint8_t> turns(count);
  std::uint8_t turn = 0;
  for (Range own; own.end < count;) {
    const bool after_long = own.size() >= band;
    own.begin = own.end;
    const Row component = component_of(tags[own.begin]);
    while (own.end < count && component_of(tags[own.end]) == component) ++own.end;
    if (after_long || own.size() >= band) turn = 1 - turn;
    for (Index p = own.begin; p < own.end; ++p) {
      turns[p] = turn;
      if (tags[p] >= 0) left_out[turn][p / band] = overlap(left_out[turn][p / band], own);
    }
  }
  const Buffer on_device = upload(device, turns);
  run(device, PlaceVertices{vertices, whole.rows(), count, data_of<std::uint8_t>(on_device),
                            data_of<Vertex>(by_position)});
  device.wait();
}

}  // namespace pairsum::engine
