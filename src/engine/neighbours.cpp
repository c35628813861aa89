#include "engine/neighbours.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/capacity.hpp"
#include "core/element.hpp"
#include "cpu/memory.hpp"
#include "engine/pass.hpp"
#include "engine/points/store.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/search/search.hpp"
#include "engine/shares/uneven_lists.hpp"

namespace pairsum {
namespace engine {
namespace {

/// A row and a distance.
constexpr Index kNeighbourBytes = 16;

constexpr Index kMostUngroupedDim = 4;

/// An estimate from a sample must be this many times too large to be believed.
constexpr double kEstimateSlack = 3;

}  // namespace

Searcher::Searcher(const Context& context, const MatrixView* targets, const MatrixView& points,
                   const Options& options, const std::string& identity,
                   const std::function<void(Index choices)>& check, Index k)
    : views_{with_strides(points), targets != nullptr ? with_strides(*targets) : MatrixView{}},
      runtime_(*Runtime::of(context)),
      has_targets_(targets != nullptr) {
  enter(runtime_, [&] {
    const bool same = all_equal(
        runtime_, static_cast<std::int64_t>(fingerprint_of(identity)[0] / 2), "checking the input");
    const MatrixView whole = outline_of(runtime_, views_[0], "points");
    runtime_.ranks->agree("checking the input", [&] {
      if (!same) throw InputError("the ranks were given different searches; pass the same on all");
      if (is_kernel(options.metric)) {
        throw InputError(fmt::format(
            "neighbours need a distance, and {} is a kernel; euclidean ranks them as it would",
            metric_name(options.metric)));
      }
      if (runtime_.ranks->rank() != 0) return;
      check_view(whole, "points");
      check(whole.rows - (targets == nullptr ? 1 : 0));
    });
  });
  job_.emplace(context, options, identity, views_);
  Problem problem{.points = views_[0], .searches = true, .result_bytes = k * kNeighbourBytes};
  // Under dot a point has one form as a target, and another as a source.
  if (has_targets_ || options.metric == kDotProduct) problem.targets = views_[has_targets_ ? 1 : 0];
  enter(runtime_, [&] { points_ = prepare(job_->state(), problem); });
  job_->expect_pairs(points_->pairs());
}

const PointSet& Searcher::targets() const { return points_->targets(); }

Range Searcher::own_rows() const { return engine::own_rows(runtime_, targets()); }

void Searcher::nearest(Index k, const NeighbourOutput& output, const Remedy& fewer) {
  enter(runtime_, [&] {
    const PointSet& targets = points_->targets();
    const bool exists = output.indices != nullptr || output.distances != nullptr;
    const Range rows = held_bytes_ > 0 ? targets.held
                                       : rows_in(runtime_, targets, exists, output.size,
                                                 output.local, k, "the output");
    const Index most = targets.sharded ? targets.most_places() : targets.count;
    // The cap keeps an absurd request from overflowing.
    const Index bytes = std::min(most * k, Index{1} << 56) * kNeighbourBytes;
    const Index spare = spare_beside(bytes, bytes + Search::wanted_bytes(*points_, k));
    const Index missing = std::max(Search::least_bytes(*points_, k),
                                   targets.sharded ? most * Route::moving_bytes(8 * k) : 0) -
                          spare;
    if (missing > 0) {
      refuse(
          runtime_,
          with_remedies(
              fmt::format("too little memory for {} neighbours of {} targets: a rank needs {} more",
                          k, points_->targets().count, describe_bytes(missing)),
              {fewer,
               {has_targets_ ? "pass the targets in parts" : ""},
               {"raise {} if it is set", "memory-limit"}}));
    }
    search({{.k = k}, targets.held.size() * k, points_->pairs(), spare}, output, rows);
  });
}

void Searcher::least_edges(const Vertex* vertices, bool floods, double pairs,
                           const NeighbourOutput& output) {
  enter(runtime_, [&] {
    const PointSet& set = targets();
    // At few features, a GPU passes the closed vertices sooner than the host could part them.
    if (floods || runtime_.device->is_host() || set.dim > kMostUngroupedDim) {
      if (points_->label_starts.empty())
        first_positions_ = scattered(runtime_, set.shares, numbers_in(set.held), set.order);
      points_->regroup(job_->state(), groups_for(*points_, vertices, first_positions_));
    }
    const Index spare = spare_beside(0);
    const Index least = Search::least_bytes(*points_, Search::kEdgeListK) +
                        greatest_of(runtime_, Turns::bytes(*points_), "comparing free memory");
    require_memory(runtime_, least - spare, "the lists of neighbours");
    search({{.k = 1}, set.held.size(), pairs, spare, vertices}, output, set.held);
  });
}

Buffer Searcher::hold(Index bytes, const std::string& purpose, const Remedy& less) {
  require_memory(runtime_, bytes - points_->spare(bytes), purpose, less);
  held_bytes_ = bytes;
  return allocate_together(runtime_, bytes, purpose);
}

Index Searcher::spare_beside(Index result, std::optional<Index> wanted) const {
  return spare_bytes(runtime_, points_->memory_limit, points_->point_bytes + held_bytes_, wanted) -
         (held_bytes_ > 0 ? 0 : result);
}

void Searcher::run_search(Query query, const RowOrder& order) {
  query.found.without_own_row = !has_targets_;
  query.found.by_place = targets().sharded;
  Search(job_->state(), *points_, query, targets().sharded ? &order : nullptr).run();
}

RowOrder Searcher::order_of(Index length) const {
  return {targets().held.size() * length, targets().count * length,
          [this, length](void* by_place, void* by_row, bool to_rows) {
            const Route& route = route_of(runtime_, targets());
            if (to_rows)
              return route.push(Lines::by_item(by_place, length), Lines::by_item(by_row, length),
                                length);
            route.pull(Lines::by_item(by_row, length), Lines::by_item(by_place, length), length);
          }};
}

std::vector<Index> Searcher::count_within(double radius, Index spare) {
  const PointSet& set = targets();
  const Buffer counts = allocate_together(runtime_, set.held.size() * 8, "the counts");
  const Found found{.radius = radius, .rows = data_of<std::int64_t>(counts)};
  const RowOrder order = order_of(1);
  run_search({found, set.held.size(), points_->pairs() / 2, spare}, order);
  if (set.sharded) order.move(counts.get(), counts.get(), true);
  return download<Index>(*runtime_.device, counts.get(), set.held.size());
}

void Searcher::list_within(double radius, const UnevenLists& lists, const Shares& have,
                           Range wanted, Index spare, Neighbourhoods& found) {
  const Index own = have[is_spread(have) ? runtime_.ranks->rank() : 0].size();
  Device& device = *runtime_.device;
  const PointSet& set = targets();
  const Buffer starts = upload(device, lists.starts());
  const Index placed = lists.starts().back();
  const RowOrder order{own, have.back().end, [&](void* by_place, void* by_row, bool to_rows) {
                         lists.move(Lines::by_item(by_place, 1), Lines::by_item(by_row, 1),
                                    to_rows);
                       }};
  // A CPU works in the result itself, unless that must move.
  const bool in_place = device.is_host() && !set.sharded;
  found.distances.resize(in_place ? own : 0);
  found.indices.resize(in_place ? own : 0);
  std::array<Buffer, 2> memory;
  for (Buffer& array : memory)
    array = allocate_together(runtime_, in_place ? 0 : placed * 8, "the neighbours");
  const Found room{.radius = radius,
                   .starts = data_of<Index>(starts),
                   .distances = in_place ? found.distances.data() : data_of<double>(memory[0]),
                   .rows = in_place ? found.indices.data() : data_of<std::int64_t>(memory[1])};
  run_search({room, placed, points_->pairs() / 2, spare}, order);
  const Stopwatch watch;
  refuse_unless_finite(runtime_, room.distances, placed);
  const auto fetch = [&]<class T>(Buffer array, std::vector<T>& result) {
    if (set.sharded ? device.is_host() : !in_place) result.resize(own);
    const Buffer by_row = allocate_together(
        runtime_, set.sharded && !device.is_host() ? own * Index{sizeof(T)} : 0, "the neighbours");
    if (set.sharded) {
      T* to = device.is_host() ? result.data() : data_of<T>(by_row);
      lists.move(Lines::of(data_of<T>(array)), Lines::of(to), true);
      if (!device.is_host()) result = download<T>(device, to, own);
    } else if (!in_place) {
      copy_out(runtime_, array.get(), own, result.data(), Memory::host);
    }
    array.reset();
    result = dealt(runtime_, have, std::move(result), wanted);
  };
  if (set.sharded) {  // The rows' low halves leave more room for the copies that moving takes.
    Buffer halves = allocate_together(runtime_, placed * 4, "the neighbours");
    run(device,
        MoveItems{Lines::by_item(room.rows, 2, 4), Lines::of(data_of<Row>(halves)), placed, 1});
    device.wait();
    memory[1].reset();
    fetch(std::move(memory[0]), found.distances);
    std::vector<Row> rows;
    fetch(std::move(halves), rows);
    found.indices.assign(rows.begin(), rows.end());
  } else {
    fetch(std::move(memory[0]), found.distances);
    fetch(std::move(memory[1]), found.indices);
  }
  job_->state().report.timings.reduction += watch.seconds();
}

/// One pass counts the neighbours, so that the second has room for exactly those.
Neighbourhoods Searcher::within(double radius) {
  Neighbourhoods found;
  enter(runtime_, [&] {
    const PointSet& set = targets();
    const Index spare = points_->spare() - (set.most_places() + 1) * 8;
    const Index least = Search::least_bytes(*points_, 0);
    require_memory(runtime_, least - spare, "the lists of neighbours");
    Index room = std::min(spare - least, host_room());
    // Sharded lists are numbered in 32 bits, and one half has a copy while it moves to its rows.
    const bool spread = set.sharded && set.given;
    if (set.sharded) room = std::min(spread ? room / 3 * 2 : room, kMostRows * kNeighbourBytes);
    const double estimate = estimate_pairs_within(*points_, radius);
    const double share = spread ? estimate / runtime_.ranks->size() : estimate;
    if (share / kEstimateSlack * kNeighbourBytes > static_cast<double>(room)) {
      refuse_size(radius, fmt::format("about {:.2g}", estimate), share, room);
    }

    const std::vector<Index> counts = count_within(radius, spare);
    const Index own = std::reduce(counts.begin(), counts.end());
    const Shares have = set.sharded ? in_rank_order(runtime_, own) : Shares{{0, own}};
    found.starts =
        starts_of(dealt(runtime_, set.shares, counts, set.given.value_or(Range{0, set.count})));
    const Range wanted = set.given
                             ? in_rank_order(runtime_, found.starts.back())[runtime_.ranks->rank()]
                             : Range{0, found.starts.back()};
    take_saved_order(job_->state(), *points_);
    const UnevenLists lists(runtime_, set, counts);
    const Index most = greatest_of(runtime_, std::max({own, wanted.size(), lists.starts().back()}),
                                   "comparing free memory");
    if (most > room / kNeighbourBytes) {
      refuse_size(radius, std::to_string(have.back().end), static_cast<double>(most), room);
    }
    if (most == 0) return;
    list_within(radius, lists, have, wanted, spare - most * kNeighbourBytes, found);
  });
  found.report = job_->finish();
  return found;
}

void Searcher::search(Query query, const NeighbourOutput& output, Range wanted) {
  const PointSet& targets = points_->targets();
  Found& found = query.found;
  const RowOrder order = order_of(found.k);
  const Index count = query.count;
  // The search works in the caller's own arrays where the device can.
  const bool in_place = !needs_transfer(*runtime_.device, output.memory) && wanted == targets.held;
  const std::array<void*, 2> outputs{output.distances, output.indices};
  std::array<void*, 2> arrays = outputs;
  std::array<Buffer, 2> memory;
  for (const int i : {0, 1}) {
    const bool own = !in_place || outputs[i] == nullptr;
    memory[i] = allocate_together(runtime_, own ? count * 8 : 0, "the neighbours");
    if (own) arrays[i] = memory[i].get();
  }
  found.distances = static_cast<double*>(arrays[0]);
  found.rows = static_cast<std::int64_t*>(arrays[1]);
  // The host has little to do while a GPU searches.
  std::array<std::vector<std::jthread>, 2> touching;
  for (const int i : {0, 1}) {
    if (!needs_transfer(*runtime_.device, output.memory)) break;
    touching[i] = cpu::touch_pages(outputs[i], wanted.size() * found.k * 8,
                                   (runtime_.host_threads() + 3) / 4);
  }
  run_search(query, order);
  const Stopwatch watch;
  touching = {};
  refuse_unless_finite(runtime_, found.distances, count);
  for (const int i : {0, 1}) {
    if (!targets.sharded) {
      copy_out(runtime_, static_cast<std::int64_t*>(arrays[i]) + wanted.begin * found.k,
               wanted.size() * found.k, outputs[i], output.memory);
      continue;
    }
    order.move(arrays[i], arrays[i], true);
    Dealing{runtime_, targets.shares, outputs[i] != nullptr ? wanted : Range{}, targets.piece_bytes}
        .run(Lines::by_item(arrays[i], found.k),
             Lines::by_item(outputs[i], found.k).hosted(output.memory == Memory::host), found.k,
             "fetching the result");
    memory[i].reset();
  }
  job_->state().report.timings.reduction += watch.seconds();
}

Index Searcher::host_room(bool only_copy) const {
  const std::string& host = runtime_.members[runtime_.ranks->rank()].host;
  const Index copies = only_copy ? 1 : std::ranges::count(runtime_.members, host, &Member::host);
  return least_of(runtime_, cpu::host_memory().available / copies, "comparing free memory");
}

void Searcher::refuse_size(double radius, const std::string& pairs, double count,
                           Index room) const {
  refuse(
      runtime_,
      fmt::format("{} pairs lie within the radius {}, which would take {} on each rank, where "
                  "there is room for {}; use a smaller radius, or ask for a number of neighbours "
                  "instead{}",
                  pairs, radius,
                  describe_bytes(static_cast<Index>(std::min(count * kNeighbourBytes, 0x1p62))),
                  describe_bytes(room), has_targets_ ? ", or pass the targets in parts" : ""));
}

Searcher searcher_for(const Context& context, const MatrixView* targets, const MatrixView& points,
                      const Options& options, Index k) {
  const auto check = [&](Index choices) {
    if (k < 1) throw InputError(fmt::format("k is {}; ask for at least 1 neighbour", k));
    if (k <= choices) return;
    throw InputError(fmt::format("k is {}, but {} has only {} points{}; ask for {}", k,
                                 name_of(points, "the input"), choices,
                                 targets == nullptr ? " besides each one itself" : "",
                                 choices > 0 ? "fewer neighbours" : "the neighbours of targets"));
  };
  return {context, targets, points, options, fmt::format("nearest {}", k), check, k};
}

namespace {

Report nearest(const Context& context, const MatrixView* targets, const MatrixView& points, Index k,
               const NeighbourOutput& output, const Options& options) {
  return on_threads(context, [&](const Thread& own) {
    const MatrixView view = targets != nullptr ? own.input(*targets) : MatrixView{};
    Searcher searcher = searcher_for(own.context, targets != nullptr ? &view : nullptr,
                                     own.input(points), own.options(options), k);
    searcher.nearest(k, own.output(output), {"ask for fewer neighbours"});
    return searcher.job().finish();
  });
}

Neighbourhoods within_radius(const Context& context, const MatrixView* targets,
                             const MatrixView& points, double radius, const Options& options) {
  const auto check = [&](Index /*choices*/) {
    if (options.metric == kDotProduct) {
      throw InputError("the metric dot is no distance, and has no radius; ask for k neighbours");
    }
    if (radius >= 0) return;
    throw InputError(fmt::format("the radius is {}; pass 0 or a positive number", radius));
  };
  const std::string identity = fmt::format("within {:016x}", bits_of(radius));
  return on_threads(context, [&](const Thread& own) {
    const MatrixView view = targets != nullptr ? own.input(*targets) : MatrixView{};
    return Searcher(own.context, targets != nullptr ? &view : nullptr, own.input(points),
                    own.options(options), identity, check)
        .within(radius);
  });
}

}  // namespace
}  // namespace engine

Report nearest(const Context& context, const MatrixView& points, std::int64_t k,
               const NeighbourOutput& output, const Options& options) {
  return engine::nearest(context, nullptr, points, k, output, options);
}

Report nearest(const Context& context, const MatrixView& targets, const MatrixView& points,
               std::int64_t k, const NeighbourOutput& output, const Options& options) {
  return engine::nearest(context, &targets, points, k, output, options);
}

Neighbourhoods within_radius(const Context& context, const MatrixView& points, double radius,
                             const Options& options) {
  return engine::within_radius(context, nullptr, points, radius, options);
}

Neighbourhoods within_radius(const Context& context, const MatrixView& targets,
                             const MatrixView& points, double radius, const Options& options) {
  return engine::within_radius(context, &targets, points, radius, options);
}

}  // namespace pairsum
