#include "engine/points/directions.hpp"

#include <fmt/format.h>

#include <limits>
#include <utility>

#include "engine/points/directions_steps.hpp"

namespace pairsum::engine {

void find_inverse_lengths(const Runtime& runtime, PointSet& set) {
  const Index count = set.held.size();
  const Buffer found = allocate_together(runtime, count * 8, "the vectors' lengths");
  run(*runtime.device, FindInverseLengths{{set.reals(), count, set.dim}, data_of<double>(found)});
  set.inverse_lengths = download<double>(*runtime.device, found.get(), count);
}

Buffer placed_inverse_lengths(const Runtime& runtime, const PointSet& set) {
  const Index count = set.held.size();
  Buffer placed = allocate_together(runtime, count * 8, "the vectors' lengths");
  const Lines lengths = Lines::by_line(data_of<double>(placed));
  std::vector<double> values = set.inverse_lengths;
  for (Index p = 0; !set.sharded && p < count; ++p) values[p] = set.inverse_lengths[set.order[p]];
  upload(*runtime.device, placed.get(), values);
  if (set.sharded) route_of(runtime, set).pull(lengths, lengths, 1);
  return placed;
}

void check_degrees(const Runtime& runtime, const Box& box, std::span<const MatrixView> views) {
  for (const int f : {0, 1}) {
    const double worst = -box.low[f] > box.high[f] ? box.low[f] : box.high[f];
    if (std::abs(worst) <= (f == 0 ? 90 : 360)) continue;
    refuse(runtime, fmt::format("{}{} has the {} {}; give degrees, with the latitude first",
                                name_of(views[0], "the input"),
                                views.size() > 1 ? " or " + name_of(views[1], "a target") : "",
                                f == 0 ? "latitude" : "longitude", worst));
  }
}

void raise_onto_sphere(const Runtime& runtime, PointSet& set, Transform transform, bool keeps) {
  const Buffer vectors = copy_points(runtime, set);
  RaiseVectors step{
      .vectors = {{vectors.get(), set.single}, round_up(set.held.size(), kPanel), set.dim},
      .degrees = transform == Transform::sphere};
  if (!step.degrees && set.role == "points") {
    find_inverse_lengths(runtime, set);
    double least = std::numeric_limits<double>::max();
    for (const double inverse : std::exchange(set.inverse_lengths, {})) {
      if (inverse > 0) least = std::min(least, inverse);
    }
    step.inverse_longest = from_bits(least_of(runtime, bits_of(least), "measuring the points"));
  }
  ++set.dim;
  --set.spare_features;
  if (keeps) {
    set.unscaled =
        allocate_together(runtime, set.exact_bytes(set.held.size()), "a copy of the " + set.role);
  }
  step.raised = set.reals();
  step.kept = {set.unscaled.get(), set.single};
  run(*runtime.device, step);
  runtime.device->wait();
}

std::vector<double> vectors_of_places(const Runtime& runtime, const std::vector<double>& degrees,
                                      const MatrixView& view) {
  std::vector<double> furthest(2);  // From 0.
  const auto take = [&](std::size_t i, double value) {
    if (std::abs(value) > std::abs(furthest[i % 2])) furthest[i % 2] = value;
  };
  std::vector<double> vectors;
  for (std::size_t i = 0; i < degrees.size(); i += 2) {
    const PlaceVector place = vector_of_place(degrees[i], degrees[i + 1]);
    vectors.insert(vectors.end(), std::begin(place.at), std::end(place.at));
  }
  in_turns(runtime, furthest, [&] {
    for (std::size_t i = 0; i < degrees.size(); ++i) take(i, degrees[i]);
  });
  const Box box{furthest, furthest};
  check_degrees(runtime, box, {&view, 1});
  return vectors;
}

}  // namespace pairsum::engine
