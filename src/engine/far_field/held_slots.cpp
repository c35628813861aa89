#include "engine/far_field/held_slots.hpp"

namespace pairsum::engine {
namespace {

constexpr const char* kFarField = "the far field";

}  // namespace

HeldSlots::HeldSlots(const Runtime& runtime, const PointSet& set, const ProxyTree& tree,
                     std::vector<Range> needed)
    : runtime_(runtime), set_(set), tree_(tree), view_(tree.sizes) {
  own_levels_ = list_nodes(runtime.ranks->rank());
  if (set.sharded) shared_levels_ = list_nodes(kShared);
  for (const ProxyNode& node : nodes_) needed.push_back(node.slots);
  for (Range& slots : needed) slots = padded(slots);
  kept_ = united(std::move(needed));
  for (const Range slots : kept_) {
    first_places_.push_back(first_places_.back() + slots.size());
    point_places_ += overlap(slots, padded({0, set.count})).size();
  }
  view_.slots = first_places_.back();
  if (set.held.size() > 0) own_points_ = places_of(set.held);
  for (ProxyNode& node : nodes_) node.slots = places_of(node.slots);
}

int HeldSlots::holder(const ProxyNode& node) const {
  if (!set_.sharded) return runtime_.ranks->rank();
  const int first = holder_of(set_.shares, node.positions.begin);
  return node.positions.end <= set_.shares[first].end ? first : kShared;
}

std::vector<Range> HeldSlots::list_nodes(int wanted) {
  const std::vector<ProxyNode>& all = tree_.nodes;
  std::vector<Row> numbers(all.size(), -1);
  std::vector<Range> levels;
  for (const Range level : tree_.levels) {
    const Index first = std::ssize(nodes_);
    for (Index i = level.begin; i < level.end; ++i) {
      ProxyNode node = all[i];
      node.parent = node.parent >= 0 ? numbers[node.parent] : -1;
      node.borrowed = holder(node) != wanted;
      if (node.borrowed && node.parent < 0) continue;
      const Index number = std::ssize(nodes_);
      if (!node.borrowed) numbers[i] = static_cast<Row>(number);
      if (node.parent >= 0) {
        Range& children = nodes_[node.parent].children;
        children = {children.size() > 0 ? children.begin : number, number + 1};
      }
      node.children = {};
      nodes_.push_back(node);
    }
    levels.push_back({first, std::ssize(nodes_)});
  }
  return levels;
}

Range HeldSlots::places_of(Range slots) const {
  const Index run = holder_of(kept_, slots.begin);
  return slots + (first_places_[run] - kept_[run].begin);
}

Index HeldSlots::table_bytes(Index parents) const {
  return 2 * parents * view_.most_slots * view_.dim * view_.degree * 8;
}

Index HeldSlots::parents_at_once() const {
  const Index bytes = Index{runtime_.device->is_host() ? 1 : 128} << 20;
  return std::max<Index>(std::min(bytes / table_bytes(1), ceil_div(std::ssize(nodes_), 4)), 1);
}

Index HeldSlots::bytes() const {
  // Other ranks borrow about as many slots as this one does.
  const Index borrowing = 2 * places() * Route::kOwnBytes + set_.exact_bytes(point_places_);
  return std::ssize(nodes_) * (Index{sizeof(ProxyNode)} + set_.dim * Index{sizeof(ProxyAxis)}) +
         places() * set_.dim * 8 + (set_.sharded ? borrowing : 0) + table_bytes(parents_at_once());
}

Index HeldSlots::column_bytes() const {
  return set_.sharded ? point_places_ * set_.reals().element_bytes() + places() : 0;
}

Route HeldSlots::route_to_borrowed() const {
  std::vector<Route::Wish> wishes;
  const int rank = runtime_.ranks->rank();
  for (const ProxyNode& node : tree_.nodes) {
    const Index run = holder_of(kept_, node.slots.begin);
    if (run == std::ssize(kept_) || holder(node) == rank || holder(node) == kShared) continue;
    // A task takes a leaf or a node's proxies whole.
    const Range slots = padded(node.slots);
    if (overlap(slots, kept_[run]) != slots) continue;
    for (Index slot = slots.begin, place = places_of(slots).begin; slot < slots.end; ++slot) {
      wishes.push_back({holder(node), static_cast<Row>(slot), static_cast<Row>(place++)});
    }
  }
  return {runtime_, std::ssize(wishes), [&](Index i) { return wishes[i]; },
          [&](Row slot) {
            return static_cast<Row>(places_of({slot, slot + 1}).begin);
          }};
}

void HeldSlots::place() {
  if (exact_) return;
  Device& device = *runtime_.device;
  const Index count = std::ssize(nodes_);
  node_memory_ = allocate_together(runtime_, count * Index{sizeof(ProxyNode)}, kFarField);
  axes_ = allocate_together(runtime_, count * set_.dim * Index{sizeof(ProxyAxis)}, kFarField);
  exact_ = allocate_together(runtime_, places() * set_.dim * 8, kFarField);
  upload(device, node_memory_.get(), nodes_);
  view_.nodes = data_of<ProxyNode>(node_memory_);
  view_.axes = data_of<ProxyAxis>(axes_);
  view_.exact = data_of<double>(exact_);
  run(device, FindProxyAxes{view_, count});
  run(device, PlaceProxies{view_, count, tree_.unit, set_.reals(), set_.held.begin});
  if (!set_.sharded) return;
  const Lines exact = Lines::in_panels({view_.exact}, set_.dim);
  borrowing_.emplace(route_to_borrowed()).pull(exact, exact, set_.dim);
  points_ = allocate_together(runtime_, set_.exact_bytes(point_places_), kFarField);
  const Index values = point_places_ * set_.dim;
  run(device, ScaleLines{{view_.exact}, 0, 1, {points_.get(), set_.single}, values, {0, values}});
}

void HeldSlots::release() {
  borrowing_.reset();
  for (Buffer* buffer : {&node_memory_, &axes_, &exact_, &table_, &points_, &point_weights_}) {
    buffer->reset();
  }
}

WeightedSum HeldSlots::gather_weights(const WeightedSum& batch, double factor, double* weights) {
  Device& device = *runtime_.device;
  if (!table_) table_ = allocate_together(runtime_, table_bytes(parents_at_once()), kFarField);
  const Reals given{const_cast<void*>(batch.weights), set_.single};
  run(device,
      ScaleLines{
          given, batch.weight_stride, factor, {weights}, places(), own_points_, batch.count});
  gather_up(own_levels_, batch.count, weights);
  if (!borrowing_) return batch;
  borrowing_->pull(Lines::by_line(weights, places()), Lines::by_line(weights, places()),
                   batch.count);
  gather_up(shared_levels_, batch.count, weights);
  point_weights_.reset();
  point_weights_ =
      allocate_together(runtime_, batch.count * point_places_ * given.element_bytes(), kFarField);
  run(device, ScaleLines{{weights},
                         places(),
                         1 / factor,
                         {point_weights_.get(), set_.single},
                         point_places_,
                         {0, point_places_},
                         batch.count});
  return {point_weights_.get(), point_places_, batch.count, batch.total_count, batch.sums};
}

void HeldSlots::gather_up(const std::vector<Range>& levels, Index columns, double* weights) {
  const Index at_once = parents_at_once();
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    for (Index first = level->begin; first < level->end; first += at_once) {
      const Range parents{first, std::min(first + at_once, level->end)};
      Range children{};
      for (Index i = parents.begin; i < parents.end; ++i) {
        if (children.size() == 0) children.begin = nodes_[i].children.begin;
        children.end = std::max(children.end, nodes_[i].children.end);
      }
      if (children.size() == 0) continue;
      const ParentBases bases{view_, children, data_of<double>(table_)};
      run(*runtime_.device, bases);
      run(*runtime_.device, GatherWeights{bases, parents, columns, weights});
      runtime_.ranks->pulse("computing");
    }
  }
}

void HeldSlots::spread_sums(Range positions, Sums sums, double factor,
                            const WeightedSum& batch) const {
  for (const Range level : own_levels_) {
    const auto first_from = [&](Index position) {
      const auto start_of = [](const ProxyNode& node) { return node.positions.begin; };
      return std::ranges::lower_bound(nodes_.begin() + level.begin, nodes_.begin() + level.end,
                                      position, {}, start_of) -
             nodes_.begin();
    };
    run(*runtime_.device, SpreadSums{view_,
                                     {first_from(positions.begin), first_from(positions.end)},
                                     batch.count,
                                     sums,
                                     factor,
                                     {batch.sums, set_.single},
                                     own_points_.begin});
  }
}

}  // namespace pairsum::engine
