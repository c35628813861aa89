#include "engine/points/store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <tuple>

#include "engine/runtime/local.hpp"
#include "engine/runtime/team.hpp"
#include "engine/schedule/budget.hpp"

namespace pairsum {
namespace engine {
namespace {

using Store = Points::Store;

constexpr std::string_view kFinding = "finding the prepared points";

/// A guest has at most this part of its host's points, and a host at least this many values.
/// Otherwise little is saved, and preparing both together suits them better.
constexpr Index kGuestShare = 8;
constexpr Index kLeastHostValues = 1 << 17;

auto layout_of(const MatrixView& view) {
  return std::tuple(view.data, view.type, view.rows, view.columns, view.row_stride,
                    view.column_stride, view.memory, view.byte_swapped, view.local);
}

/// Collective. Null unless every rank has an unchanged view of the same `Points`.
std::shared_ptr<Store> store_of(const Runtime& runtime, const MatrixView& view) {
  auto store = std::static_pointer_cast<Store>(view.store.lock());
  if (store && (store->runtime.get() != &runtime || layout_of(store->view) != layout_of(view))) {
    store.reset();
  }
  return all_equal(runtime, store ? store->number : 0, kFinding) ? store : nullptr;
}

/// All that preparing depends on, besides the points.
std::string key_of(const Options& options, const Problem& problem, const Shape& shape) {
  return fmt::format("{} {} {} {} {} {} {} {} {}", static_cast<int>(options.metric),
                     bandwidth_of(problem, options).value_or(0), fmt::join(options.bandwidths, ","),
                     static_cast<int>(shape.precision), static_cast<int>(options.distribution),
                     options.memory_limit, options.kernel, problem.searches,
                     static_cast<int>(options.coordinates));
}

/// Collective. A store keeps its latest entry beside a new one only where memory is ample.
std::shared_ptr<PreparedPoints> kept(Job::State& job, Store& store, const std::string& key,
                                     const Problem& problem, const Shape& shape) {
  std::list<Store::Entry>& entries = store.entries;
  if (const auto found = std::ranges::find(entries, key, &Store::Entry::key);
      found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
    return entries.front().points;
  }
  if (entries.size() > 1) entries.pop_back();
  if (!entries.empty()) {
    const Index need = 4 * entries.front().points->point_bytes;
    const Index spare = spare_bytes(*job.runtime, 0, 0, need);
    const bool tight = job.options.memory_limit > 0 || spare < need;
    if (greatest_of(*job.runtime, tight ? 1 : 0, kFinding) != 0) entries.clear();
  }
  entries.push_front({key, std::make_shared<PreparedPoints>(job, problem, shape)});
  return entries.front().points;
}

}  // namespace

std::shared_ptr<PreparedPoints> prepare(Job::State& job, const Problem& problem) {
  const Runtime& runtime = *job.runtime;
  const Options& options = job.options;
  const Shape shape = agree_on_shape(runtime, problem, options);
  const auto afresh = [&] { return std::make_shared<PreparedPoints>(job, problem, shape); };
  if (job.journal || problem.groups || problem.slice) return afresh();
  const auto sources = store_of(runtime, problem.points);
  const auto targets = store_of(runtime, problem.targets.value_or(MatrixView{}));
  if (!sources && !targets) return afresh();

  const std::string key = key_of(options, problem, shape);
  const bool targets_host = shape.targets > shape.sources;
  const auto [fewer, more] = std::minmax(shape.sources, shape.targets);
  const std::shared_ptr<Store>& host = targets_host ? targets : sources;
  // The default bandwidth is that of the sources, and under dot a host is prepared as sources.
  const bool needs_bandwidth =
      is_kernel(options.metric) && !bandwidth_of(problem, options) && options.bandwidths.empty();
  const bool needs_guest = targets_host && (needs_bandwidth || options.metric == kDotProduct);
  // A search's results do not depend on the frame, so one serves with and without targets.
  if (host && !needs_guest && (fewer > 0 || problem.searches) && fewer * kGuestShare <= more &&
      more * shape.dim >= kLeastHostValues) {
    const Problem alone{.points = host->view,
                        .bandwidth = problem.bandwidth,
                        .searches = problem.searches,
                        .expects_guests = true};
    auto points = kept(job, *host, key + " host", alone,
                       {more, 0, shape.dim, shape.precision, shape.spare_features});
    if (fewer == 0) return points;
    auto both = points->with_guest(job, targets_host ? problem.points : *problem.targets, fewer,
                                   targets_host);
    if (both) return both;
  }
  if (!sources || (!targets && shape.targets > 0)) return afresh();
  return kept(job, *sources, fmt::format("{} {}", key, targets ? targets->number : 0), problem,
              shape);
}

}  // namespace engine

Points::Points(const Context& context, const MatrixView& matrix, Hold hold)
    : store_(std::make_shared<Store>(Store{.runtime = engine::Runtime::of(context)})) {
  if (engine::Team::of(context) != nullptr) {
    std::vector<std::optional<Points>> others(context.ranks() - 1);
    store_ = engine::on_threads(context, [&](const engine::Thread& own) {
      const Points points(own.context, own.input(matrix), hold);
      if (own.number > 0) others[own.number - 1] = points;
      return points.store_;
    });
    store_->others = std::move(others);
    return;
  }
  store_->number = ++engine::Runtime::of(context)->made;
  const engine::Runtime& runtime = *store_->runtime;
  engine::enter(runtime, [&] {
    MatrixView view = with_strides(matrix);
    const MatrixView whole = engine::outline_of(runtime, view, "points");
    const Range own =
        whole.local ? engine::holders_of(runtime, view)[runtime.ranks->rank()] : Range{};
    runtime.ranks->agree("checking the points", [&] {
      if (runtime.ranks->rank() == 0) engine::check_view(whole, "points");
      if (whole.local ? view.rows == 0 : runtime.ranks->rank() != 0) return;
      engine::check_elements(runtime, view, "points", false, own.begin);
      store_->view = hold == Hold::copy ? engine::copy_of(runtime, view, store_->copy) : view;
    });
    engine::require_same(runtime, view, "points");
    std::array<Index, 2> shared{whole.rows, whole.columns};
    runtime.ranks->broadcast(shared.data(), sizeof shared, 0, "checking the points");
    store_->view.rows = whole.local ? view.rows : shared[0];
    store_->view.columns = shared[1];
    store_->view.local = whole.local;
    store_->view = with_strides(store_->view);
    store_->view.store.reset();
  });
}

MatrixView Points::view() const {
  MatrixView view = store_->view;
  view.store = store_;
  return view;
}

}  // namespace pairsum
