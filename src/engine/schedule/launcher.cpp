#include "engine/schedule/launcher.hpp"

#include <limits>

namespace pairsum::engine {
namespace {

/// A longer launch is cut up, since the other ranks need signs of life.
constexpr double kLongestLaunchSeconds = 1;

Index pairs_of(const Task& task, Range sources) {
  const Index met = overlap(task.sources, sources).size();
  return task.mirror == Mirror::diagonal ? met * (met + 1) / 2 : task.targets.size() * met;
}

}  // namespace

void Launcher::multiply(Kernel& kernel, const Product& product, std::span<const Task> tasks) const {
  const Range held = product.sources.positions;
  Range wanted = held;
  if (const auto* batch = std::get_if<SumByLabel>(&product.epilogue)) {
    wanted = overlap(held, positions_of(strips_of(batch->labelled, kPanel), kPanel, held.end));
  }
  Index pairs = 0;
  Range span{std::numeric_limits<Index>::max(), 0};
  for (const Task& task : tasks) {
    pairs += pairs_of(task, wanted);
    span = {std::min(span.begin, task.sources.begin), std::max(span.end, task.sources.end)};
  }
  if (pairs == 0) return;
  job_.pairs_computed += pairs;
  const double seconds = static_cast<double>(pairs) / pairs_per_second();
  const Index parts = static_cast<Index>(seconds / kLongestLaunchSeconds) + 1;
  if (parts == 1 && overlap(span, held) == span) return kernel.multiply(product, tasks);

  const Index strip = points_.sizes.strip;
  const Range strips = strips_of(overlap(span, held), strip);
  const Index at_once = ceil_div(strips.size(), parts);
  for (Index first = strips.begin; first < strips.end; first += at_once) {
    if (first > strips.begin) points_.runtime->device->wait();
    points_.runtime->ranks->pulse("computing");
    std::vector<Task> part;
    const Range run = overlap(positions_of({first, first + at_once}, strip, held.end), held);
    for (Task task : tasks) {
      // A task that one cell could hold is never cut, since kernels round by where a task starts.
      if (task.sources.size() > strip) task.sources = overlap(task.sources, run);
      const bool starts_here = task.sources.begin >= run.begin && task.sources.begin < run.end;
      if (starts_here && task.targets.size() > 0 && task.sources.size() > 0) part.push_back(task);
    }
    kernel.multiply(product, part);
  }
}

void Launcher::multiply_at(Index target_place, Index source_place, Product product,
                           std::span<const Task> tasks) const {
  if (tasks.empty()) return;
  const Index target_shift = target_place - product.targets.positions.begin;
  const Index source_shift = source_place - product.sources.positions.begin;
  const auto renumber = [&](Panels& side, Index shift) {
    side.positions = side.positions + shift;
    if (side.centres != nullptr)
      side.centres -= shift / points_.sizes.strip * points_.sources().dim;
  };
  renumber(product.targets, target_shift);
  renumber(product.sources, source_shift);
  std::vector<Task> moved(tasks.begin(), tasks.end());
  for (Task& task : moved)
    task = {task.targets + target_shift, task.sources + source_shift, task.mirror};
  multiply(product, moved);
}

}  // namespace pairsum::engine
