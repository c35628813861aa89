#include "engine/points/point_set.hpp"

#include "engine/points/gathering_steps.hpp"

namespace pairsum::engine {
namespace {

/// Lets `move` rearrange each of the set's arrays, and mends what follows from them.
void move_points(const Runtime& runtime, PointSet& set,
                 const std::function<void(const Lines& array, Index lines)>& move) {
  Device& device = *runtime.device;
  const Index count = set.held.size();
  for (const Buffer* array : {&set.exact, &set.unscaled}) {
    if (!*array) continue;
    const Lines points = Lines::in_panels({array->get(), set.single}, set.dim);
    move(points, set.dim);
    if (count == set.places()) continue;
    Lines last = points.from(count - 1);
    last.item_stride = 0;
    run(device, MoveItems{last, points.from(count), set.places() - count, set.dim});
  }
  move(Lines::by_line(set.rows()), 1);
  device.copy(set.order.data(), set.rows(), count * Index{sizeof(Row)});
  device.wait();
  set.kept_route.reset();
}

}  // namespace

Buffer gather(const Runtime& runtime, const PointSet& set, const Reals& coordinates,
              const std::vector<Row>& positions) {
  Device& device = *runtime.device;
  const Index count = std::ssize(positions);
  const Buffer chosen = upload(device, positions);
  Buffer rows = allocate<double>(device, count * set.dim);
  run(device, GatherPoints{coordinates, set.held, set.dim, data_of<Row>(chosen), count,
                           data_of<double>(rows)});
  if (set.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(rows), count * set.dim,
                                   "gathering points");
  }
  device.wait();
  return rows;
}

Buffer gather_own(const Runtime& runtime, const PointSet& set, const Row* positions, Index count) {
  Device& device = *runtime.device;
  Buffer rows = allocate_together(runtime, count * set.dim * 8, "gathering points");
  GatherPoints step{set.reals(), set.held, set.dim, positions, count, data_of<double>(rows)};
  Buffer arrived;
  Buffer places;
  if (is_spread(set.shares)) {
    arrived = allocate_together(runtime, set.exact_bytes(count), "gathering points");
    step.exact.data = arrived.get();
    step.positions = {0, count};
    step.chosen = data_of<Row>(places = upload(device, numbers_in(step.positions)));
    std::vector<Row> wanted = download<Row>(device, positions, count);
    std::ranges::replace(wanted, -1, std::min(set.held.begin, set.count - 1));
    Route(runtime, set.shares, wanted)
        .pull(Lines::in_panels(set.reals(), set.dim), Lines::in_panels(step.exact, set.dim),
              set.dim);
  }
  run(device, step);
  device.wait();
  return rows;
}

Buffer copy_points(const Runtime& runtime, const PointSet& set, const std::string& name) {
  const Index bytes = set.exact_bytes(set.held.size());
  Buffer copy = allocate_together(runtime, bytes, name + " of the " + set.role);
  runtime.device->copy(copy.get(), set.exact.get(), bytes);
  return copy;
}

const Route& route_of(const Runtime& runtime, const PointSet& set) {
  if (!set.kept_route) set.kept_route = std::make_shared<Route>(runtime, set.shares, set.order);
  return *set.kept_route;
}

void pull_rows(const Runtime& runtime, const PointSet& set, const Lines& by_row,
               const Lines& by_place, Index lines) {
  if (set.sharded) return route_of(runtime, set).pull(by_row, by_place, lines);
  run(*runtime.device, MoveItems{by_row, by_place, set.count, lines, set.rows()});
  runtime.device->wait();
}

std::vector<Row> positions_of_rows(const Runtime& runtime, const PointSet& set,
                                   std::span<const Row> rows) {
  return looked_up(runtime, set.shares,
                   scattered(runtime, set.shares, numbers_in(set.held), set.order), rows);
}

void rearrange(const Runtime& runtime, PointSet& set, const Buffer& source) {
  Device& device = *runtime.device;
  const Index count = set.held.size();
  // A few features at a time, so that no second copy of the points is needed.
  const Index point_bytes = std::min<Index>(set.dim * set.reals().element_bytes(), 16);
  const Buffer scratch =
      allocate_together(runtime, count * point_bytes, "ordering the " + set.role);
  move_points(runtime, set, [&](const Lines& array, Index lines) {
    const Index at_once = point_bytes / array.word_bytes;
    const Lines moved = Lines::by_line(Reals{scratch.get(), array.word_bytes == 4}, count);
    for (Index first = 0; first < lines; first += at_once) {
      const Index part = std::min(at_once, lines - first);
      run(device, MoveItems{array.from(0, first), moved, count, part, data_of<Row>(source)});
      run(device, MoveItems{moved, array.from(0, first), count, part});
      runtime.ranks->pulse("ordering the points");
    }
  });
}

void rearrange(const Runtime& runtime, PointSet& set, std::span<const Row> source) {
  if (!set.sharded) {
    return rearrange(runtime, set,
                     upload(*runtime.device, std::vector(source.begin(), source.end())));
  }
  const Route route(runtime, set.shares, source);
  move_points(runtime, set,
              [&](const Lines& array, Index lines) { route.pull(array, array, lines); });
}

void pack(const Runtime& runtime, PointSet& set, Kernel& kernel) {
  if (!set.packed) {
    const Index bytes = ceil_div(set.held.size(), kPanel) * kernel.packed_bytes();
    set.packed = allocate_together(runtime, bytes, "the packed " + set.role);
  }
  if (set.held.size() > 0) kernel.pack(set.points());
}

}  // namespace pairsum::engine
