#include "engine/search/planes.hpp"

#include "engine/search/planes_steps.hpp"

namespace pairsum::engine {
namespace {

/// The kernels compute this many pairs in the time that one test of a district takes.
constexpr Index kTestCost = 16;

/// Limits fall ever more slowly, so each test waits this many times longer than the last.
constexpr Index kTestSpacing = 16;

Residents residents_of(const PointSet& set, const Centres& centres, Range positions) {
  return {centres, set.reals().from(positions.begin * set.dim), positions.size(),
          data_of<std::int32_t>(set.districts->of_position) + positions.begin};
}

const Border* borders_of(Device& device, const PointSet& sources, const Centres& centres) {
  Buffer& borders = sources.districts->borders;
  if (!borders) {
    const Buffer least = zeroed<std::uint64_t>(device, centres.count * centres.count);
    borders = allocate<Border>(device, centres.count * centres.count);
    run(device, FindLeastExcesses{residents_of(sources, centres, sources.held),
                                  data_of<std::uint64_t>(least)});
    run(device, DrawBorders{centres, data_of<std::uint64_t>(least), data_of<Border>(borders)});
    device.wait();
  }
  return data_of<Border>(borders);
}

}  // namespace

Planes::Planes(const PreparedPoints& points, const Lists& lists) : points_(points), lists_(lists) {
  if (!points.sources().districts || !points.targets().districts) return;
  const Index districts = points.district_centres->view.count;
  words_ = ceil_div(districts, 64);
  next_test_ = kTestCost * districts * lists.targets;
}

void Planes::follow(std::span<const Task> tasks) {
  for (const Task& task : tasks)
    pairs_ += task.targets.size() * task.sources.size() * (task.mirror == Mirror::none ? 1 : 2);
  if (pairs_ < next_test_) return;
  next_test_ = kTestSpacing * pairs_;
  Device& device = *points_.runtime->device;
  const Centres& centres = points_.district_centres->view;
  const Index first = lists_.near.first_target;
  const Index words = ceil_div(lists_.targets, lists_.band) * words_;
  const Buffer marks = zeroed<std::uint64_t>(device, words);
  // No Manhattan distance is below the Euclidean one.
  run(device,
      MarkDistricts{residents_of(points_.targets(), centres, {first, first + lists_.targets}),
                    borders_of(device, points_.sources(), centres), lists_.near.limits,
                    points_.formula.term == Term::square, lists_.band,
                    data_of<std::uint64_t>(marks)});
  marks_ = download<std::uint64_t>(device, marks.get(), words);
}

Verdict Planes::judge(Index band, Range node) const {
  if (marks_.empty()) return Verdict::compute;
  const Districts& sources = *points_.sources().districts;
  const auto needs = [&](Index run) {
    const std::int32_t district = sources.of_run[run];
    return (marks_[band * words_ + district / 64] >> district % 64 & 1) != 0;
  };
  const Index runs = std::ssize(sources.of_run);
  const Index first = last_up_to(sources.starts.data(), runs, node.begin);
  for (Index run = first + 1; run < runs && sources.starts[run] < node.end; ++run) {
    if (needs(run) != needs(first)) return Verdict::split;
  }
  return needs(first) ? Verdict::compute : Verdict::skip;
}

}  // namespace pairsum::engine
