#include "engine/points/districts.hpp"

#include <numeric>

#include "engine/points/gathering_steps.hpp"
#include "engine/points/ordering.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kDividing = "dividing the points into districts";

/// A band of targets meets a district as a whole, and should seldom lie in two.
constexpr Index kLeastResidents = 2048;
constexpr Index kMostDistricts = 1024;
constexpr Index kSampledResidents = 32;
constexpr int kMeanSteps = 2;

Index districts_for(const PointSet& set) {
  return std::min(round_up(ceil_div(set.count, kLeastResidents), Centres::kRun), kMostDistricts);
}

/// Collective. The first rank decides, since unlike devices may round differently.
std::vector<std::int32_t> assign(const Runtime& runtime, const Residents& points) {
  run(*runtime.device, AssignDistricts{points});
  runtime.collectives->broadcast(points.districts, points.count * 4, 0, kDividing);
  return download<std::int32_t>(*runtime.device, points.districts, points.count);
}

/// Collective. In spatial order, which the centres inherit.
PointSet sample_of(const Runtime& runtime, const PointSet& set, Index count) {
  Device& device = *runtime.device;
  PointSet sample{.role = set.role,
                  .count = count,
                  .dim = set.dim,
                  .strip = kPanel,
                  .block = kPanel,
                  .single = set.single,
                  .held = {0, count}};
  for (Index i = 0; i < count; ++i) {
    sample.order.push_back(static_cast<Row>(static_cast<Index>(scramble(i + 1) >> 1) % set.count));
  }
  sample.order_on_device = upload(device, sample.order);
  sample.exact = allocate_together(runtime, set.exact_bytes(count), "a sample of the points");
  run(device, GatherPanels{set.reals(), set.held, set.dim, sample.rows(), count, sample.reals()});
  order_in_space(runtime, sample, {});
  return sample;
}

/// Sorts the places by district, stably, and returns where the districts start.
std::vector<Index> sort_places(std::span<const std::int32_t> districts, std::vector<Row>& places) {
  std::vector<Index> starts(std::ranges::max(districts) + 2);
  for (const std::int32_t district : districts) ++starts[district + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  places.resize(districts.size());
  for (Row place = 0; place < std::ssize(places); ++place) places[next[districts[place]]++] = place;
  return starts;
}

}  // namespace

Index DistrictCentres::bytes(const PointSet& set) {
  const Index count = districts_for(set);
  return 8 * set.count + 16 * count * count + 2 * set.exact_bytes(count * kSampledResidents);
}

DistrictCentres::DistrictCentres(const Runtime& runtime, const PointSet& set,
                                 const std::vector<double>& origin) {
  Device& device = *runtime.device;
  const Index count = districts_for(set);
  const Index bytes = count * (set.dim + 1) * 4;
  memory = allocate_together(runtime, bytes + set.dim * 8, "the districts");
  view = {.count = count,
          .dim = set.dim,
          .origin = {memory.get() + bytes, set.single},
          .offsets = data_of<Centres::Run>(memory),
          .norms = data_of<float>(memory) + count * set.dim};
  if (set.single) {
    upload(device, view.origin.data, std::vector<float>(origin.begin(), origin.end()));
  } else {
    upload(device, view.origin.data, origin);
  }

  const PointSet sample = sample_of(runtime, set, count * kSampledResidents);
  const Buffer numbers = allocate<std::int32_t>(device, sample.count);
  const Residents residents{view, sample.reals(), sample.count, data_of<std::int32_t>(numbers)};
  // The first centres are the means of runs of the sample.
  std::vector<std::int32_t> districts(sample.count);
  for (Index i = 0; i < sample.count; ++i)
    districts[i] = static_cast<std::int32_t>(i / kSampledResidents);
  for (int step = 0; step <= kMeanSteps; ++step) {
    if (step > 0) districts = assign(runtime, residents);
    std::vector<Row> members;
    std::vector<Index> starts = sort_places(districts, members);
    starts.resize(count + 1, sample.count);
    const Buffer sorted = upload(device, members);
    const Buffer bounds = upload(device, starts);
    run(device, MoveCentres{residents, data_of<Row>(sorted), data_of<Index>(bounds)});
    run(device, MeasureCentres{view});
    device.wait();
  }
  runtime.collectives->broadcast(memory.get(), bytes, 0, kDividing);
}

void order_by_district(const Runtime& runtime, PointSet& set, const Centres& centres,
                       const std::vector<Index>& label_starts) {
  auto found = std::make_shared<Districts>();
  found->of_position = allocate_together(runtime, set.padded() * 4, "the districts");
  std::vector<std::int32_t> districts =
      assign(runtime, {centres, set.reals(), set.count, data_of<std::int32_t>(found->of_position)});
  const std::vector<Index> labels =
      label_starts.empty() ? std::vector<Index>{0, set.count} : label_starts;
  std::vector<Row> source;
  source.reserve(set.count);
  for (std::size_t label = 0; label + 1 < labels.size(); ++label) {
    const Index first = labels[label];
    if (first == labels[label + 1]) continue;
    const auto own = std::span(districts).subspan(first, labels[label + 1] - first);
    std::vector<Row> order;
    const std::vector<Index> starts = sort_places(own, order);
    for (const Row place : order) source.push_back(static_cast<Row>(first + place));
    for (std::int32_t district = 0; district + 1 < std::ssize(starts); ++district) {
      if (starts[district] == starts[district + 1]) continue;
      std::fill(own.begin() + starts[district], own.begin() + starts[district + 1], district);
      found->starts.push_back(first + starts[district]);
      found->of_run.push_back(district);
    }
  }
  found->starts.push_back(set.count);
  districts.resize(set.padded(), found->of_run.back());
  upload(*runtime.device, found->of_position.get(), districts);
  rearrange(runtime, set, source);
  set.districts = std::move(found);
}

}  // namespace pairsum::engine
