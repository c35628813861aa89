#include "engine/frame.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/metric.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kNormalising = "normalising the points";

/// A zero vector takes a feature of its own, which puts it at right angles to all other vectors.
/// The points spread into their spare room from the end, so none is overwritten before it moves.
void add_zero_feature(const Team& team, PointSet& set, const Buffer& flag, Index chunk_bytes) {
  Device& device = *team.device;
  const Index piece =
      std::clamp<Index>(chunk_bytes / set.exact_bytes(kPanel), 1, set.padded() / kPanel) * kPanel;
  const Buffer scratch = allocate_together(team, set.exact_bytes(piece), "the " + set.role);
  for (Index first = round_up(set.held.size(), piece) - piece; first >= 0; first -= piece) {
    const Index count = std::min(piece, set.held.size() - first);
    device.copy(scratch.get(), set.reals().from(first * set.dim).data, set.exact_bytes(count));
    run(device, NormalisePoints{.from = {scratch.get(), set.single},
                                .to = set.reals().from(first * (set.dim + 1)),
                                .count = count,
                                .dim = set.dim,
                                .to_dim = set.dim + 1,
                                .found_zero = data_of<std::uint64_t>(flag)});
    team.group->pulse(kNormalising);
  }
  device.wait();
  ++set.dim;
  --set.spare_features;
}

void normalise(const Team& team, std::span<PointSet> sets, Index chunk_bytes) {
  Device& device = *team.device;
  const Buffer flag = zeroed<std::uint64_t>(device, 1);
  for (const PointSet& set : sets) {
    run(device, NormalisePoints{.from = set.reals(),
                                .to = set.reals(),
                                .count = set.held.size(),
                                .dim = set.dim,
                                .to_dim = set.dim,
                                .found_zero = data_of<std::uint64_t>(flag)});
  }
  const std::int64_t found_zero = download<std::int64_t>(device, flag.get(), 1)[0];
  if (greatest_of(team, found_zero, kNormalising) == 0) return;
  for (PointSet& set : sets) add_zero_feature(team, set, flag, chunk_bytes);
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

Frame fit_frame(const Team& team, std::span<PointSet> sets, std::vector<Box> boxes, Metric metric,
                Index chunk_bytes) {
  if (metric == Metric::cosine) {
    normalise(team, sets, chunk_bytes);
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
