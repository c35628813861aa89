#include "engine/neighbours.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/element.hpp"
#include "cpu/memory.hpp"
#include "engine/points/store.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/search/search.hpp"

namespace pairsum {
namespace engine {
namespace {

/// A row and a distance.
constexpr Index kNeighbourBytes = 16;

constexpr Index kMostUngroupedDim = 4;

/// An estimate from a sample must be this many times too large to be believed.
constexpr double kEstimateSlack = 3;

void keep_rows(Neighbourhoods& found, Range rows) {
  const auto cut = [](auto& values, Index begin, Index end) {
    values = {values.begin() + begin, values.begin() + end};
  };
  cut(found.starts, rows.begin, rows.end + 1);
  cut(found.indices, found.starts.front(), found.starts.back());
  cut(found.distances, found.starts.front(), found.starts.back());
  for (const std::int64_t first = found.starts.front(); std::int64_t & start : found.starts)
    start -= first;
}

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

Index Searcher::points() const { return points_->sources().count; }

Range Searcher::own_rows() const {
  const PointSet& targets = points_->targets();
  return targets.sharded ? targets.held : on_first_rank(runtime_, targets.count);
}

void Searcher::nearest(Index k, const NeighbourOutput& output, const Remedy& fewer) {
  enter(runtime_, [&] {
    const PointSet& targets = points_->targets();
    const bool exists = output.indices != nullptr || output.distances != nullptr;
    const Range rows =
        rows_in(runtime_, targets, exists, output.size, output.local, k, "the output");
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
    search(
        {{.k = k, .by_place = targets.sharded}, targets.held.size() * k, points_->pairs(), spare},
        output, {rows.begin * k, rows.end * k});
  });
}

void Searcher::least_edges(const Vertex* vertices, bool floods, double pairs,
                           const NeighbourOutput& output) {
  enter(runtime_, [&] {
    if (first_order_.empty()) first_order_ = points_->whole_sources().order;
    // At few features, a GPU passes the closed vertices sooner than the host could part them.
    if (floods || runtime_.device->is_host() || points_->sources().dim > kMostUngroupedDim)
      points_->regroup(job_->state(), groups_for(*runtime_.device, vertices, first_order_));
    const Index spare = spare_beside(points() * kNeighbourBytes);
    const Index least = Search::least_bytes(*points_, Search::kEdgeListK) +
                        points_->sources().padded() * Index{sizeof(Vertex)};
    require_memory(runtime_, least - spare, "the lists of neighbours");
    search({{.k = 1}, points(), pairs, spare, vertices}, output, {0, points()});
  });
}

Buffer Searcher::hold(Index bytes, const std::string& purpose, const Remedy& less) {
  require_memory(runtime_, bytes - points_->spare(bytes), purpose, less);
  held_bytes_ = bytes;
  return allocate_together(runtime_, bytes, purpose);
}

Index Searcher::spare_beside(Index result, std::optional<Index> wanted) const {
  const bool in_place = held_bytes_ > 0 && !points_->sharded();
  return spare_bytes(runtime_, points_->memory_limit, points_->point_bytes + held_bytes_, wanted) -
         (in_place ? 0 : result);
}

/// One pass counts the neighbours, so that the second has room for exactly those.
Neighbourhoods Searcher::within(double radius) {
  Neighbourhoods result;
  enter(runtime_, [&] {
    Device& device = *runtime_.device;
    const Index targets = points_->targets().count;
    const Index spare = points_->spare() - (targets + 1) * 8;
    const Index least = Search::least_bytes(*points_, 0);
    require_memory(runtime_, least - spare, "the lists of neighbours");
    const Index room = std::min(spare - least, host_room());
    const double estimate = estimate_pairs_within(*points_, radius);
    if (estimate / kEstimateSlack * kNeighbourBytes > static_cast<double>(room)) {
      refuse_size(radius, fmt::format("about {:.2g}", estimate), estimate, room);
    }

    const Buffer starts = allocate_together(runtime_, (targets + 1) * 8, "the counts");
    const Found counts{.radius = radius,
                       .rows = data_of<std::int64_t>(starts) + 1,
                       .without_own_row = !has_targets_};
    Search(job_->state(), *points_, {counts, targets, points_->pairs() / 2, spare}).run();
    result.starts = download<std::int64_t>(device, starts.get(), targets + 1);
    result.starts[0] = 0;
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    const Index count = result.starts.back();
    if (count > room / kNeighbourBytes) {
      refuse_size(radius, std::to_string(count), static_cast<double>(count), room);
    }
    if (count == 0) return;
    upload(device, starts.get(), result.starts);
    result.indices.resize(count);
    result.distances.resize(count);
    search({{.radius = radius, .starts = data_of<Index>(starts)},
            count,
            points_->pairs() / 2,
            spare - count * kNeighbourBytes},
           {result.indices.data(), result.distances.data()}, {0, count});
  });
  if (const std::optional<Range> own = points_->targets().given) keep_rows(result, *own);
  result.report = job_->finish();
  return result;
}

void Searcher::search(Query query, const NeighbourOutput& output, Range wanted) {
  Found& found = query.found;
  found.without_own_row = !has_targets_;
  const PointSet& targets = points_->targets();
  const Index count = query.count;
  const Index first = found.by_place ? targets.held.begin * found.k : 0;
  // The search works in the caller's own arrays where the device can.
  const bool in_place =
      !needs_transfer(*runtime_.device, output.memory) && wanted == Range{first, first + count};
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
    touching[i] =
        cpu::touch_pages(outputs[i], wanted.size() * 8, (runtime_.host_threads() + 3) / 4);
  }
  Search(job_->state(), *points_, query).run();
  const Stopwatch watch;
  touching = {};
  refuse_unless_finite(runtime_, found.distances, count);
  for (const int i : {0, 1}) {
    if (!found.by_place) {
      copy_out(runtime_, static_cast<std::int64_t*>(arrays[i]) + wanted.begin, wanted.size(),
               outputs[i], output.memory);
      continue;
    }
    const Lines own = Lines::by_item(arrays[i], found.k);
    route_of(runtime_, targets).push(own, own, found.k);
    const Range rows{wanted.begin / found.k, wanted.end / found.k};
    Dealing{runtime_, targets.shares, outputs[i] != nullptr ? rows : Range{}, targets.piece_bytes}
        .run(own, Lines::by_item(outputs[i], found.k).hosted(output.memory == Memory::host),
             found.k, "fetching the result");
    memory[i].reset();
  }
  job_->state().report.timings.reduction += watch.seconds();
}

Index Searcher::host_room() const {
  const std::string& host = runtime_.members[runtime_.ranks->rank()].host;
  const Index copies = std::ranges::count(runtime_.members, host, &Member::host);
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
