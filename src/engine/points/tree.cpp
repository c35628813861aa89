#include "engine/points/tree.hpp"

#include <cmath>

#include "engine/runtime/staging.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kLocating = "locating the points";

/// Fewer are joined before other threads would wake.
constexpr Index kLeastParallelExtents = 1 << 16;

}  // namespace

void find_strip_centres(const Runtime& runtime, PointSet& set) {
  const Index words = ceil_div(set.count, set.strip) * set.dim;
  if (!set.centres) set.centres = allocate_together(runtime, words * 8, "the strips' centres");
  runtime.device->zero(set.centres.get(), words * 8);
  run(*runtime.device,
      FindStripCentres{set.reals(), set.held, set.dim, set.strip, data_of<double>(set.centres)});
  if (set.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(set.centres), words, kLocating);
  }
}

Hulls::Hulls(const Runtime& runtime, const PointSet& set, const double* stretches)
    : dim_(set.dim), runs_(ceil_div(set.count, kPanel)), threads_(runtime.host_threads()) {
  Device& device = *runtime.device;
  const Index words = runs_ * (2 * dim_ + 1);
  const Buffer found = allocate_together(runtime, words * 8, "the panels' bounds");
  device.zero(found.get(), words * 8);
  auto* extents = data_of<Extent>(found);
  auto* radii = data_of<std::uint64_t>(found) + 2 * runs_ * dim_;
  run(device, FindPanelBoxes{set.reals(), set.held, dim_, stretches, extents});
  run(device, FindPanelRadii{set.reals(), set.held, dim_, stretches, extents, radii});
  if (set.sharded) runtime.collectives->allreduce(data_of<std::int64_t>(found), words, kLocating);
  boxes_ = std::make_unique_for_overwrite<Extent[]>(runs_ * dim_);
  Staging(runtime).fetch(data_of<double>(found), runs_, 2 * dim_, &boxes_[0].low, 2 * dim_);
  for (const double radius : download<double>(device, radii, runs_)) {
    balls_.push_back({radius, 0, radius});
  }
}

Hulls::Hulls(const Hulls& parts, Index run_length)
    : dim_(parts.dim_),
      length_(run_length),
      runs_(ceil_div(parts.runs_ * parts.length_, run_length)),
      threads_(parts.threads_),
      boxes_(std::make_unique_for_overwrite<Extent[]>(runs_ * dim_)),
      balls_(runs_) {
  const Index end = parts.runs_ * parts.length_;
#pragma omp parallel for num_threads(threads_) if (parts.runs_ * dim_ >= kLeastParallelExtents)
  for (Index first = 0; first < end; first += length_) {
    const Index last = std::min(first + length_, end);
    Extent* own = &boxes_[first / length_ * dim_];
    std::copy_n(parts.box(first), dim_, own);
    for (Index p = first; p < last; p += parts.length_) {
      const Extent* part = parts.box(p);
      for (Index f = 0; f < dim_; ++f) own[f] = joined(own[f], part[f]);
    }
    Ball whole{.least_panel = INFINITY};
    for (Index p = first; p < last; p += parts.length_) {
      const double offset = between_middles(own, parts.box(p));
      const Ball& part = parts.ball(p);
      whole = {std::max(whole.radius, offset + part.radius),
               std::max(whole.spread, offset + part.spread),
               std::min(whole.least_panel, part.least_panel)};
    }
    balls_[first / length_] = whole;
  }
}

Tree::Tree(const Runtime& runtime, const PointSet& set, const double* stretches) {
  levels.emplace_back(runtime, set, stretches);
  bands = Hulls(levels[0], band_of(set.strip));
  strips = Hulls(levels[0], set.strip);
  for (int level = 1; panels_at(level - 1) * kPanel < set.count; ++level) {
    Hulls nodes(levels.back(), panels_at(level) * kPanel);
    levels.push_back(std::move(nodes));
  }
}

}  // namespace pairsum::engine
