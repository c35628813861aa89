#include "engine/points/scaling.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "core/great_circle.hpp"
#include "core/metric.hpp"

#include "core/remedy.hpp"
#include "engine/points/scaling_steps.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kNormalising = "normalising the points";

/// A zero vector takes a feature of its own, which puts it at right angles to all other vectors.
/// The points spread into their spare room from the end, so none is overwritten before it moves.
void add_zero_feature(const Runtime& runtime, PointSet& set, const Buffer& flag,
                      Index chunk_bytes) {
  Device& device = *runtime.device;
  const Index piece =
      std::clamp<Index>(chunk_bytes / set.exact_bytes(kPanel), 1, set.padded() / kPanel) * kPanel;
  const Buffer scratch = allocate_together(runtime, set.exact_bytes(piece), "the " + set.role);
  for (Index first = round_up(set.held.size(), piece) - piece; first >= 0; first -= piece) {
    const Index count = round_up(std::min(piece, set.held.size() - first), kPanel);
    device.copy(scratch.get(), set.reals().from(first * set.dim).data, set.exact_bytes(count));
    run(device, NormalisePoints{.from = {{scratch.get(), set.single}, count, set.dim},
                                .to = set.reals().from(first * (set.dim + 1)),
                                .to_dim = set.dim + 1,
                                .found_zero = data_of<std::uint64_t>(flag)});
    runtime.ranks->pulse(kNormalising);
  }
  device.wait();
  ++set.dim;
  --set.spare_features;
}

/// Collective.
void split_factors(const Runtime& runtime, Scaling& scaling, bool single) {
  for (const double bandwidth : scaling.bandwidths) {
    const double factor = std::ranges::min(scaling.bandwidths) / bandwidth;
    if (!std::isnormal(factor)) {
      refuse(runtime,
             fmt::format("the bandwidth of feature {} (counting from 0) is too large beside "
                         "the others for float64; rescale that feature",
                         scaling.powers.size()));
    }
    scaling.powers.push_back(std::ldexp(1.0, std::ilogb(factor)));
    const double stretch = factor / scaling.powers.back();
    scaling.stretches.push_back(single ? static_cast<float>(stretch) : stretch);
  }
  if (std::ranges::all_of(scaling.stretches, [](double stretch) { return stretch == 1; }))
    scaling.stretches.clear();
}

/// Sets all that follows from `scaling.box`, and the exponent too if there is a `headroom`.
void measure(Scaling& scaling, bool single, std::optional<int> headroom) {
  const MetricRecord& record = *scaling.metric;
  const Box& box = scaling.box;
  std::vector<double> factors = scaling.powers;
  factors.resize(box.low.size(), 1);
  // The range of long double holds the square of any difference of doubles.
  long double square = 0;
  long double perimeter = 0;
  long double least = INFINITY;  // The least size of a coordinate but 0.
  std::vector<double> constants;
  for (std::size_t f = 0; f < factors.size(); ++f) {
    const long double side = (static_cast<long double>(box.high[f]) - box.low[f]) * factors[f] *
                             (scaling.stretches.empty() ? 1 : scaling.stretches[f]);
    square += side * side;
    perimeter += side;
    if (side > 0) least = std::min<long double>(least, box.least[f] * factors[f]);
    constants.push_back(side == 0 ? box.low[f] : 0);
    if (constants.back() != 0) factors[f] = 0;
  }
  if (std::ranges::all_of(factors, [](double factor) { return factor == 1; })) factors.clear();
  scaling.factors = std::move(factors);
  if (headroom && square > 0) {
    scaling.exponent = kDiagonalExponent - 1 - *headroom - std::ilogb(std::sqrt(square));
  }
  const auto exponent = static_cast<int>(scaling.exponent);
  least = std::ldexp(least, exponent);
  scaling.diagonal = static_cast<double>(std::ldexp(std::sqrt(square), exponent));
  scaling.judged_by_entries =
      record.degree() > 0 && square > 0 &&
      (record.transform == Transform::none || record.formula.term == Term::arc);
  // Larger coordinates that differ at all do so by more than the root of `kLeastSquare`.
  scaling.may_lose_squares = least < (single ? 0x1p-39 : 0x1p-458);
  scaling.loses_digits =
      scaling.judged_by_entries && exponent < 0 && least < (single ? 0x1p-126 : 0x1p-1022);
  if (record.degree() == 0 || square == 0) return;
  scaling.constants = std::move(constants);
  scaling.entry_exponent = record.exponent - record.degree() * exponent;
  const double longest = record.formula.term == Term::absolute
                             ? static_cast<double>(std::ldexp(perimeter, exponent))
                             : scaling.diagonal;
  scaling.largest_entry = record.degree() == 2 ? longest * longest : longest;
}

}  // namespace

void normalise(const Runtime& runtime, const Sets& sets, bool marks_zeros, bool keeps) {
  Device& device = *runtime.device;
  const Index dim = sets[0]->dim;
  std::vector<Buffer> vectors;
  for (std::size_t i = 0; keeps && i < sets.size(); ++i)
    vectors.push_back(copy_points(runtime, *sets[i]));
  const Buffer flag = zeroed<std::uint64_t>(device, 1);
  auto* found = data_of<std::uint64_t>(flag);
  for (const auto& set : sets)
    run(device, NormalisePoints{{set->reals(), set->places(), dim}, set->reals(), dim, found});
  const std::int64_t found_zero = download<std::int64_t>(device, found, 1)[0];
  if (greatest_of(runtime, found_zero, kNormalising) != 0 || marks_zeros) {
    for (const auto& set : sets) add_zero_feature(runtime, *set, flag, sets[0]->piece_bytes);
  }
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    PointSet& set = *sets[i];
    set.unscaled =
        allocate_together(runtime, set.exact_bytes(set.held.size()), "a copy of the " + set.role);
    const HeldVectors given{{vectors[i].get(), set.single}, set.held.size(), dim};
    run(device, NormalisePoints{given, set.lossless(), set.dim, found, true});
    device.wait();
    vectors[i].reset();
  }
}

Scaling choose_scaling(const Runtime& runtime, const MetricRecord& metric, Box box,
                       const Options& options, bool single, int headroom) {
  Scaling scaling{.metric = &metric, .bandwidths = options.bandwidths, .box = std::move(box)};
  split_factors(runtime, scaling, single);
  measure(scaling, single, headroom);
  return scaling;
}

std::optional<Scaling> widened(const Scaling& scaling, const Box& box, bool single) {
  if (scaling.diagonal == 0 || box.low.size() != scaling.box.low.size()) return std::nullopt;
  Scaling wide = scaling;
  wide.box.join(box);
  measure(wide, single, std::nullopt);
  const bool suits = wide.diagonal < std::ldexp(1.0, kDiagonalExponent) &&
                     wide.factors == scaling.factors && wide.loses_digits == scaling.loses_digits;
  return suits ? std::optional(std::move(wide)) : std::nullopt;
}

std::vector<double> middle_of(const Scaling& scaling) {
  std::vector<double> middle;
  for (std::size_t f = 0; f < scaling.box.low.size(); ++f) {
    const double factor = scaling.factors.empty() ? 1 : scaling.factors[f];
    const double value = std::midpoint(scaling.box.low[f], scaling.box.high[f]);
    middle.push_back(PowerOfTwo(scaling.exponent)(value * factor));
  }
  return middle;
}

void scale_points(const Runtime& runtime, PointSet& set, const Scaling& scaling) {
  Device& device = *runtime.device;
  if (scaling.loses_digits) set.unscaled = copy_points(runtime, set, "an unscaled copy");
  const Buffer factors = scaling.factors.empty() ? Buffer() : upload(device, scaling.factors);
  run(device, ScalePoints{set.reals(), set.held.size(), set.dim, data_of<double>(factors),
                          PowerOfTwo(scaling.exponent)});
  if (factors) device.wait();
}

Formula<double> fit_formula(const Runtime& runtime, Scaling& scaling, const Sample& sample,
                            Metric metric, std::optional<double> bandwidth, Precision precision) {
  if (scaling.metric->formula.term == Term::arc)
    return {.term = Term::arc, .rate = PowerOfTwo(-scaling.exponent)(1 / kEarthRadius)};
  if (!is_kernel(metric)) return formula_of(metric, 1);
  const bool by_feature = !scaling.bandwidths.empty();
  if (by_feature) bandwidth = std::ranges::min(scaling.bandwidths);
  if (scaling.diagonal == 0) {
    if (!by_feature) scaling.bandwidth = bandwidth.value_or(1);
    return formula_of(metric, 1);
  }
  double scaled = bandwidth ? PowerOfTwo(scaling.exponent)(*bandwidth) : median_distance(sample);
  if (!bandwidth && scaled == 0) scaled = scaling.diagonal;
  const double chosen = bandwidth.value_or(PowerOfTwo(-scaling.exponent)(scaled));
  if (!by_feature) scaling.bandwidth = chosen;
  // Below this the rate overflows, or squares that matter underflow.
  const double least = precision == Precision::f32 ? 0x1p-40 : 0x1p-450;
  if (scaled < least) {
    refuse(
        runtime,
        fmt::format("the bandwidth {} is too small beside the extent of the points; use "
                    "at least {:.3g}{}",
                    chosen, PowerOfTwo(-scaling.exponent)(1.01 * least),
                    precision == Precision::f32 ? ", or " + option_text("precision", "f64") : ""));
  }
  return formula_of(metric, scaled);
}

}  // namespace pairsum::engine
