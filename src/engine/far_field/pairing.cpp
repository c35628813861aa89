#include "engine/far_field/pairing.hpp"

#include <array>

#include "core/scalar_math.hpp"

namespace pairsum::engine {
namespace {

/// The share of the tolerance for an interpolated entry. The rest is for weights and sums.
constexpr double kEntryShare = 0.8;

/// The allowance for rounding, in float64's units of the largest entry between two boxes: for the
/// way up and down the trees, and for the proxies' entries before interpolation magnifies it.
constexpr double kSweepRoundings = 256;
constexpr double kEntryRoundings = 2;

/// Adds a task, or lengthens the last one if that keeps it from crossing a multiple of `stretch`.
void add(std::vector<Task>& tasks, Range targets, Range sources, Index stretch) {
  if (!tasks.empty() && tasks.back().targets == targets &&
      tasks.back().sources.end == sources.begin && sources.begin % stretch != 0) {
    tasks.back().sources.end = sources.end;
  } else {
    tasks.push_back({targets, sources});
  }
}

}  // namespace

Pairing::Pairing(const PreparedPoints& points, const ProxyTree& targets, const ProxyTree& sources,
                 ProxyShape shape, bool in_norm)
    : points_(points),
      targets_(targets),
      sources_(sources),
      shape_(shape),
      in_norm_(in_norm),
      interpolation_(points.formula, shape.degree),
      stretches_(points.scaling.stretches) {
  stretches_.resize(points.sources().dim, 1);
  if (!points.formula.decays()) return;
  reach_ = points.reach(points.sources().count);
  slack_ = points.least_entry(points.sources().count);
  // The norm of a symmetric D is at least N times its mean entry.
  if (in_norm)
    slack_ += tolerance(points.precision()) * least_sum(sources.nodes[0]) / points.pairs();
}

Pairing::Distances Pairing::distances(const ProxyNode& a, const ProxyNode& b) const {
  Distances squares;
  for (Index f = 0; f < std::ssize(stretches_); ++f) {
    const Extent x = a.box[f];
    const Extent y = b.box[f];
    const double gap = stretches_[f] * std::max({x.low - y.high, y.low - x.high, 0.0});
    const double span = stretches_[f] * std::max(x.high - y.low, y.high - x.low);
    squares = {squares.gap + gap * gap, squares.span + span * span};
  }
  return {std::sqrt(squares.gap), std::sqrt(squares.span)};
}

Range Pairing::padded(Range slots) const {
  return {slots.begin, shape_.pads ? round_up(slots.end, shape_.unit) : slots.end};
}

double Pairing::entry(double distance) const {
  double values[] = {distance * distance};
  apply_formula<ScalarMath>(points_.formula, values);
  return values[0];
}

double Pairing::size(double distance) const {
  if (!points_.formula.decays()) return distance;
  const double value = entry(distance);
  return value * (1 - std::log(value));
}

double Pairing::least_sum(const ProxyNode& node) const {
  double apart = 0;
  for (Index i = node.children.begin; i < node.children.end; ++i) {
    apart += least_sum(sources_.nodes[i]);
  }
  const auto count = static_cast<double>(node.positions.size());
  return std::max({apart, count, count * count * entry(distances(node, node).span)});
}

Pairing::Verdict Pairing::judge(const ProxyNode& target, const ProxyNode& source) const {
  auto [gap, span] = distances(target, source);
  if (gap > reach_) return Verdict::skip;
  const bool are_few = !source.above_strips && target.positions.size() * source.positions.size() <=
                                                   shape_.far_cost * padded(target.slots).size() *
                                                       padded(source.slots).size();
  if (are_few) return Verdict::compute;  // Two leaves always are.

  std::array<double, 2 * kMostFarDim> half_widths{};
  std::array<double, 2> diagonals{};
  Index axes = 0;
  for (const int side : {0, 1}) {
    const ProxyNode& node = side == 0 ? target : source;
    if (!node.has_proxies()) continue;
    for (Index f = 0; f < std::ssize(stretches_); ++f) {
      const double width = stretches_[f] * (node.box[f].high - node.box[f].low);
      half_widths[axes++] = width / 2;
      diagonals[side] += width * width;
    }
    diagonals[side] = std::sqrt(diagonals[side]);
  }
  std::ranges::sort(half_widths, std::greater());
  // Under a distance the nearest points are the hardest, however far a leaf's others lie.
  if (!points_.formula.decays()) span = std::min(span, gap + diagonals[0] + diagonals[1]);
  const auto [least, most] = std::minmax({size(gap), size(span)});
  const double roundings = kSweepRoundings + kEntryRoundings * interpolation_.magnification(axes);
  const double error = interpolation_.error(std::span(half_widths).first(axes), gap) +
                       roundings * 0x1p-53 * (in_norm_ ? least : most);
  if (error <= kEntryShare * tolerance(points_.precision()) * least + slack_) {
    return Verdict::interpolate;
  }
  return diagonals[0] > diagonals[1] ? Verdict::split_targets : Verdict::split_sources;
}

void Pairing::meet(const ProxyNode& target, Index source, FarTasks& tasks,
                   std::vector<Index>& deferred) const {
  const ProxyNode& node = sources_.nodes[source];
  switch (judge(target, node)) {
    case Verdict::skip:
      return;
    case Verdict::split_targets:
      return deferred.push_back(source);
    case Verdict::split_sources:
      for (Index i = node.children.begin; i < node.children.end; ++i) {
        meet(target, i, tasks, deferred);
      }
      return;
    case Verdict::compute:
      // A part of a cell is never joined with another, since kernels round by where a task starts.
      add(tasks.near, target.positions, node.positions, points_.sizes.strip);
      break;
    case Verdict::interpolate:
      add(tasks.far, padded(target.slots), padded(node.slots), sources_.sizes.slots);
      break;
  }
  tasks.reached += target.positions.size() * node.positions.size();
}

void Pairing::visit(const ProxyNode& target, const std::vector<Index>& sources,
                    FarTasks& tasks) const {
  std::vector<Index> deferred;
  for (const Index source : sources) meet(target, source, tasks, deferred);
  for (Index i = target.children.begin; i < target.children.end && !deferred.empty(); ++i) {
    visit(targets_.nodes[i], deferred, tasks);
  }
}

FarTasks Pairing::tasks(Index strip) const {
  FarTasks tasks;
  visit(targets_.nodes[targets_.strips[strip]], {0}, tasks);
  return tasks;
}

}  // namespace pairsum::engine
