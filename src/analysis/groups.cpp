#include "analysis/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"

namespace pairsum::analysis {

namespace {

/// Collective. Joins the groups of all ranks' rows.
Grouping joined(const engine::Runtime& runtime, Grouping own) {
  if (runtime.ranks->size() == 1) return own;
  Grouping all = group_by(engine::concatenated(runtime, own.groups.labels));
  const Index first = engine::in_rank_order(runtime, own.count())[runtime.ranks->rank()].begin;
  std::vector<Index>& sizes = all.groups.sizes;
  std::ranges::fill(sizes, 0);
  for (std::int32_t& code : own.codes) ++sizes[code = all.codes[first + code]];
  runtime.ranks->allreduce(sizes.data(), std::ssize(sizes), comm::Reduce::sum,
                           "grouping the points");
  const engine::Shares shares = engine::in_rank_order(runtime, own.points);
  return {std::move(all.groups), std::move(own.codes), shares[runtime.ranks->rank()],
          shares.back().end};
}

}  // namespace

std::vector<std::vector<Index>> Grouping::members() const {
  std::vector<std::vector<Index>> places(count());
  for (Index place = 0; place < rows.size(); ++place) places[codes[place]].push_back(place);
  return places;
}

Grouping Grouping::among(const engine::Runtime& runtime, std::span<const Index> places) const {
  std::vector<std::int64_t> labels(places.size());
  std::ranges::transform(places, labels.begin(), [&](Index place) { return codes[place]; });
  return joined(runtime, group_by(labels));
}

MatrixView Grouping::view() const {
  return {.data = codes.data(),
          .type = ElementType::i32,
          .rows = std::ssize(codes),
          .columns = 1,
          .row_stride = sizeof(std::int32_t),
          .column_stride = sizeof(std::int32_t),
          .name = "labels",
          .local = true};
}

Grouping group_by(Labels labels) {
  std::unordered_map<std::int64_t, std::int32_t> code_of;
  for (const std::int64_t label : labels) code_of.try_emplace(label);
  if (code_of.size() > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("there are more than 2147483647 different labels; merge some groups");
  }

  Grouping result{.rows = {0, std::ssize(labels)}, .points = std::ssize(labels)};
  Groups& groups = result.groups;
  for (const auto& entry : code_of) groups.labels.push_back(entry.first);
  std::sort(groups.labels.begin(), groups.labels.end());
  for (std::int32_t code = 0; code < result.count(); ++code) code_of[groups.labels[code]] = code;

  groups.sizes.resize(groups.labels.size());
  result.codes.reserve(labels.size());
  for (const std::int64_t label : labels) {
    result.codes.push_back(code_of[label]);
    ++groups.sizes[result.codes.back()];
  }
  return result;
}

Grouping share_grouping(const engine::Runtime& runtime, const MatrixView& points, Labels labels) {
  const MatrixView whole = engine::outline_of(runtime, points, "points");
  const int rank = runtime.ranks->rank();
  Grouping own;
  runtime.ranks->agree("grouping the points", [&] {
    if (rank == 0) engine::check_view(whole, "points");
    if (rank != 0 && !whole.local) return;
    if (std::ssize(labels) != points.rows) {
      throw InputError(fmt::format("{}: {} rows{}, but {} labels; give one label for each row",
                                   engine::name_of(points, "points"), points.rows,
                                   whole.local ? fmt::format(" on rank {}", rank) : "",
                                   labels.size()));
    }
    own = group_by(labels);
  });
  return joined(runtime, std::move(own));
}

}  // namespace pairsum::analysis
