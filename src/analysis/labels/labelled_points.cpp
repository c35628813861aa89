#include "analysis/labels/labelled_points.hpp"

namespace pairsum::analysis {

LabelledPoints::LabelledPoints(const PreparedPoints& points, double weight)
    : points_(points),
      starts_(upload(*points.runtime->device, points.label_starts)),
      memory_(allocate_together(*points.runtime, bytes(points), "the labels")) {
  const PointSet& set = points.sources();
  const Reals weights{memory_.get(), set.single};
  own_ = {.starts = data_of<Index>(starts_),
          .count = std::ssize(points.label_starts) - 1,
          .positions = set.held,
          .weight = weight,
          .weights = weights,
          .labels = static_cast<std::int32_t*>(weights.from(points.stride(set)).data)};
  run(*points.runtime->device, own_);
}

Index LabelledPoints::receive(Range block) const {
  const Index place = points_.exchange->place_of(block);
  LabelPlaces visitor = own_;
  visitor.positions = block;
  visitor.weights = own_.weights.from(place);
  visitor.labels += place;
  if (overlap(block, own_.positions).size() == 0) run(*points_.runtime->device, visitor);
  return place;
}

void LabelledPoints::multiply(const Rounds& rounds, const Panels& targets, SumByLabel epilogue,
                              std::span<const Task> tasks, Range needed) const {
  const auto meet = [&](const Panels& block, Index place) {
    epilogue.weights = own_.weights.from(place - block.positions.begin).data;
    epilogue.labels = own_.labels + (place - block.positions.begin);
    rounds.multiply({targets, block, epilogue}, tasks);
  };
  if (!points_.exchange) return meet(points_.sources().points(), 0);
  points_.exchange->broadcast(needed,
                              [&](const Panels& block) { meet(block, receive(block.positions)); });
}

void LabelledPoints::multiply(const Rounds& rounds, const Sums& sums,
                              std::span<const Task> tasks) const {
  const Panels own = points_.sources().points();
  const WeightedSum sum{.weights = own_.weights.data, .weight_stride = sums.stride, .sums = sums};
  if (!points_.exchange) return rounds.multiply({own, own, sum}, tasks);
  points_.exchange->broadcast(
      {0, points_.sources().count},
      [&](const Panels& block) {
        rounds.multiply_at(0, receive(block.positions), {own, block, sum}, tasks);
      },
      {.sums = Lines::by_line(sums.limbs, sums.stride), .sum_lines = points_.limbs()});
}

}  // namespace pairsum::analysis
