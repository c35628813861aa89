#include "engine/frame.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/metric.hpp"

namespace pairsum::engine {
namespace {

/// A zero vector takes a feature of its own, which puts it at right angles to all other vectors.
void normalise(const Team& team, std::span<PointSet> sets) {
  Device& device = *team.device;
  const Buffer flag = zeroed<std::uint64_t>(device, 1);
  const auto normalise_into = [&](const PointSet& set, void* to, Index to_dim) {
    run(device, NormalisePoints{set.reals(),
                                {to, set.single},
                                set.held.size(),
                                set.dim,
                                to_dim,
                                data_of<std::uint64_t>(flag)});
  };
  for (const PointSet& set : sets) normalise_into(set, set.exact.get(), set.dim);
  const std::int64_t found_zero = download<std::int64_t>(device, flag.get(), 1)[0];
  if (greatest_of(team, found_zero, "normalising the points") == 0) return;
  for (PointSet& set : sets) {
    const Index bytes = set.exact_bytes(set.held.size()) / set.dim * (set.dim + 1);
    Buffer wider = allocate_together(team, bytes, "the " + set.role);
    normalise_into(set, wider.get(), set.dim + 1);
    device.wait();
    set.exact = std::move(wider);
    ++set.dim;
  }
}

/// In long double, whose range holds the square of any difference of doubles.
std::vector<long double> side_lengths(const std::vector<Box>& boxes) {
  std::vector<long double> sides;
  for (std::size_t f = 0; f < boxes[0].low.size(); ++f) {
    const long double high = std::max(boxes.front().high[f], boxes.back().high[f]);
    sides.push_back(high - std::min(boxes.front().low[f], boxes.back().low[f]));
  }
  return sides;
}

}  // namespace

Frame fit_frame(const Team& team, std::span<PointSet> sets, std::vector<Box> boxes, Metric metric) {
  if (metric == Metric::cosine) {
    normalise(team, sets);
    for (std::size_t i = 0; i < sets.size(); ++i) boxes[i] = bound(team, sets[i]);
  }
  long double square = 0;
  long double perimeter = 0;
  std::vector<std::uint8_t> varies;
  for (const long double side : side_lengths(boxes)) {
    square += side * side;
    perimeter += side;
    varies.push_back(side > 0 ? 1 : 0);
  }
  const int exponent = square > 0 ? kDiagonalExponent - 1 - std::ilogb(std::sqrt(square)) : 0;
  const Buffer varies_on_device = upload(*team.device, varies);
  for (const PointSet& set : sets) {
    run(*team.device, ScalePoints{set.reals(), set.held.size(), set.dim,
                                  data_of<std::uint8_t>(varies_on_device), PowerOfTwo(exponent)});
  }
  team.device->wait();

  Frame frame{.exponent = exponent,
              .diagonal = static_cast<double>(std::ldexp(std::sqrt(square), exponent))};
  const Formula<double> formula = formula_of(metric, 1);
  if (formula.decays || square == 0) return frame;
  if (formula.manhattan || formula.root) {
    frame.entry_exponent = -exponent;
    frame.largest_entry =
        formula.root ? frame.diagonal : static_cast<double>(std::ldexp(perimeter, exponent));
  } else {
    frame.entry_exponent = -2 * exponent - (metric == Metric::cosine ? 1 : 0);
    frame.largest_entry = frame.diagonal * frame.diagonal;
  }
  return frame;
}

double typical_entry(const Frame& frame, Metric metric, double distance) {
  const Formula<double> formula = formula_of(metric, 1);
  if (formula.decays || metric == Metric::cosine) return 1;
  return PowerOfTwo(frame.entry_exponent)(formula.manhattan || formula.root ? distance
                                                                            : distance * distance);
}

Formula<double> fit_formula(const Team& team, Frame& frame, const Sample& sample, Metric metric,
                            std::optional<double> bandwidth, Precision precision) {
  if (!is_kernel(metric)) return formula_of(metric, 1);
  if (frame.diagonal == 0) {
    frame.bandwidth = bandwidth.value_or(1);
    return formula_of(metric, 1);
  }
  double scaled = bandwidth ? PowerOfTwo(frame.exponent)(*bandwidth) : median_distance(sample);
  if (!bandwidth && scaled == 0) scaled = frame.diagonal;
  frame.bandwidth = bandwidth.value_or(PowerOfTwo(-frame.exponent)(scaled));
  // Below this the rate overflows, or squares that matter underflow.
  const double least = precision == Precision::f32 ? 0x1p-40 : 0x1p-450;
  if (scaled < least) {
    refuse(team, fmt::format("the bandwidth {} is too small beside the extent of the points; use "
                             "at least {:.3g}{}",
                             *frame.bandwidth, PowerOfTwo(-frame.exponent)(1.01 * least),
                             precision == Precision::f32 ? ", or --precision f64" : ""));
  }
  return formula_of(metric, scaled);
}

}  // namespace pairsum::engine
