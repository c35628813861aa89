#include "engine/search/components.hpp"

#include <map>

#include "engine/search/components_steps.hpp"

namespace pairsum::engine {
namespace {

std::vector<VertexTag> tags_of(Device& device, const Vertex* vertices, Index count) {
  const Buffer tags = allocate<VertexTag>(device, count);
  run(device, TagVertices{vertices, count, data_of<VertexTag>(tags)});
  return download<VertexTag>(device, tags.get(), count);
}

/// Consecutive positions of one component.
struct Run {
  Index component = 0;
  Range positions{};
};

/// Collective. A rank's first and last runs may go on in other ranks' shares.
void lengthen_ends(const Runtime& runtime, std::vector<Run>& runs) {
  const std::vector<Run> ends =
      concatenated(runtime, runs.empty() ? runs : std::vector{runs.front(), runs.back()});
  if (runs.empty()) return;
  for (auto other = ends.rbegin(); other != ends.rend(); ++other) {
    Run& own = runs.front();
    if (other->component == own.component && other->positions.end == own.positions.begin)
      own.positions.begin = other->positions.begin;
  }
  for (const Run& other : ends) {
    Run& own = runs.back();
    if (other.component == own.component && other.positions.begin == own.positions.end)
      own.positions.end = other.positions.end;
  }
}

}  // namespace

std::vector<std::int32_t> groups_for(const PreparedPoints& points, const Vertex* vertices,
                                     const std::vector<Row>& positions) {
  const Runtime& runtime = *points.runtime;
  const std::vector<VertexTag> tags =
      tags_of(*runtime.device, vertices, own_rows(runtime, points.sources()).size());
  std::map<Row, Row> least;  // By component.
  for (std::size_t i = 0; i < tags.size(); ++i) {
    if (!tags[i].apart) continue;
    Row& first = least.try_emplace(tags[i].component, positions[i]).first->second;
    first = std::min(first, positions[i]);
  }
  std::vector<std::array<Row, 2>> firsts;
  firsts.reserve(least.size());
  for (const auto& [component, position] : least) firsts.push_back({position, component});
  firsts = concatenated(runtime, firsts);
  std::ranges::sort(firsts);
  std::map<Row, std::int32_t> numbers;  // All other components share the number 0.
  for (const auto& [position, component] : firsts)
    numbers.try_emplace(component, numbers.size() + 1);
  std::vector<std::int32_t> groups(tags.size());
  std::ranges::transform(tags, groups.begin(), [&](const VertexTag& tag) {
    return 2 * (tag.apart ? numbers[tag.component] : 0) + (tag.open ? 0 : 1);
  });
  return groups;
}

Turns::Turns(const PreparedPoints& points, const Vertex* vertices, Index band) {
  const Runtime& runtime = *points.runtime;
  Device& device = *runtime.device;
  const PointSet& set = points.sources();
  const Range held = set.held;
  by_place = allocate_together(runtime, bytes(points), "the components");
  auto* placed = data_of<Vertex>(by_place);
  pull_rows(runtime, set, Lines::of(vertices), Lines::of(placed), Lines::kIn<Vertex>);
  const std::vector<VertexTag> tags = tags_of(device, placed, held.size());

  // Short runs leave nothing out, and only those at the ends may prove long.
  std::vector<Run> runs;
  for (Index place = 0, first = 0; place < held.size(); ++place) {
    if (place + 1 < held.size() && tags[place + 1].component == tags[first].component) continue;
    if (first == 0 || place + 1 == held.size() || place + 1 - first >= kPanel)
      runs.push_back({tags[first].component, Range{first, place + 1} + held.begin});
    first = place + 1;
  }
  if (set.sharded) lengthen_ends(runtime, runs);

  left_out.fill(std::vector<Range>(ceil_div(set.count, band), kAll));
  std::vector<std::uint8_t> turns(held.size());
  std::uint8_t turn = 0;
  Index next = held.begin;
  const auto take = [&](Index end, Range own) {
    for (; next < end; ++next) {
      turns[next - held.begin] = turn;
      Range& left = left_out[turn][next / band];
      if (tags[next - held.begin].open) left = overlap(left, own);
    }
  };
  for (const Run& each : runs) {
    const bool is_long = each.positions.size() >= band;
    const bool after_long = &each != runs.data() && (&each - 1)->positions.size() >= band;
    if (after_long && next < each.positions.begin) turn = 1 - turn;
    const bool follows_long = after_long && next == each.positions.begin;
    take(each.positions.begin, {});
    if (is_long || follows_long) turn = 1 - turn;
    take(std::min(each.positions.end, held.end), each.positions);
  }
  const Buffer on_device = upload(device, turns);
  run(device, GiveTurns{data_of<std::uint8_t>(on_device), held.size(), placed});
  device.wait();
}

}  // namespace pairsum::engine
