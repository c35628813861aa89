#include "engine/far_field/proxy_tree.hpp"

#include "engine/points/ordering.hpp"

namespace pairsum::engine {
namespace {

/// Wide enough for distinct proxies, which rounding moves by little.
Extent thickened(Extent extent) {
  const double least = std::max(0x1p-36 * std::abs(extent.middle()), 0x1p-400);
  return {std::min(extent.low, extent.middle() - least),
          std::max(extent.high, extent.middle() + least)};
}

}  // namespace

ProxyTree::ProxyTree(const Runtime& runtime, const PointSet& set, ProxyShape shape)
    : unit(shape.unit),
      strips(ceil_div(set.count, set.strip)),
      sizes{.slots = round_up(set.count, shape.unit),
            .dim = static_cast<int>(set.dim),
            .degree = shape.degree,
            .count = std::lround(std::pow(shape.degree, set.dim))} {
  sizes.most_slots = round_up(sizes.count, shape.unit);
  split(set, shape.pads ? sizes.most_slots : sizes.count);
  find_boxes(Hulls(runtime, set, nullptr));
}

void ProxyTree::split(const PointSet& set, Index largest_leaf) {
  nodes.push_back({.positions = {0, set.count}});
  for (Range level{0, 1}; level.size() > 0; level = {level.end, std::ssize(nodes)}) {
    levels.push_back(level);
    for (Index number = level.begin; number < level.end; ++number) {
      ProxyNode node = nodes[number];
      const Range all = node.positions;
      const bool has_parent = node.parent >= 0;
      node.slots = all;
      node.above_strips = all.size() > set.strip;
      if (!node.above_strips && (!has_parent || nodes[node.parent].above_strips)) {
        strips[all.begin / set.strip] = number;
      }
      // One unit cannot be halved. If it has proxies, its only child is the leaf with its points.
      const bool only_child = has_parent && nodes[node.parent].positions == all;
      if (node.above_strips || (all.size() > largest_leaf && !only_child)) {
        node.slots = {sizes.slots, sizes.slots + sizes.count};
        sizes.slots += sizes.most_slots;
        const Index cut = all.size() > unit ? *cut_of(all, set.strip) : all.end;
        node.children.begin = std::ssize(nodes);
        for (const Range half : {Range{all.begin, cut}, Range{cut, all.end}}) {
          if (half.size() > 0) nodes.push_back({.positions = half, .parent = number});
        }
        node.children.end = std::ssize(nodes);
      }
      nodes[number] = node;
    }
  }
}

void ProxyTree::find_boxes(const Hulls& panels) {
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    std::fill_n(node->box, sizes.dim, Extent{INFINITY, -INFINITY});
    const auto include = [&](const Extent* part) {
      for (Index f = 0; f < sizes.dim; ++f) node->box[f] = joined(node->box[f], part[f]);
    };
    if (node->has_proxies()) {
      for (Index i = node->children.begin; i < node->children.end; ++i) include(nodes[i].box);
      std::transform(node->box, node->box + sizes.dim, node->box, thickened);
    } else {
      for (Index p = node->positions.begin; p < node->positions.end; p += kPanel) {
        include(panels.box(p));
      }
    }
  }
}

}  // namespace pairsum::engine
