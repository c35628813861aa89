#include "engine/second_pass/by_tiles.hpp"

#include <numbers>

#include "core/capacity.hpp"
#include "engine/points/gathering_steps.hpp"
#include "engine/schedule/walk.hpp"
#include "engine/second_pass/by_differences.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kPurpose = "the second pass";

/// One in this many sources gives the first scales.
constexpr Index kSampleSpacing = 32;
constexpr Index kLeastSampledPanels = 8;

/// A float32 exponent beyond this would be rounded by more than its share of the tolerance.
constexpr double kHighestTop = 31;
/// A term may be this many times what `ScaledSum::largest` says.
constexpr double kUnseen = 2 * std::numbers::e;

/// Some targets as a set of their own, which every rank holds.
PointSet gathered(const PreparedPoints& points, const Row* positions, Index count) {
  const Runtime& runtime = *points.runtime;
  const PointSet& all = points.targets();
  PointSet set{.role = all.role,
               .count = count,
               .dim = all.dim,
               .strip = all.strip,
               .single = all.single,
               .held = {0, count}};
  const Index bytes = set.exact_bytes(count);
  set.exact = allocate_together(runtime, bytes, std::string(kPurpose));
  run(*runtime.device, GatherPanels{all.reals(), all.held, all.dim, positions, count, set.reals()});
  if (all.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(set.exact), bytes / 8, kPurpose);
  }
  if (all.centres) find_strip_centres(runtime, set);
  pack(runtime, set, *points.kernel);
  return set;
}

}  // namespace

bool ByTiles::serves(const PreparedPoints& points, bool gradient) {
  // `ScaledSum` has the limbs of float64.
  return points.formula.decays() && points.sources().count <= most_points(Precision::f64) &&
         !(gradient && points.scaling.may_lose_squares);
}

ByTiles::ByTiles(Job::State& job, const PreparedPoints& points, const ExactWeights& weights,
                 Index column, double* y, const Rows* gradient)
    : points_(points),
      runtime_(*points.runtime),
      pace_(*runtime_.device),
      launcher_(job, points, pace_, 1),
      logs_(weights.logs),
      terms_(gradient != nullptr ? ScaledSum::Terms::slopes
             : weights.others    ? ScaledSum::Terms::others
                                 : ScaledSum::Terms::all),
      y_(y),
      gradient_(gradient),
      derivative_(derivative_of(points.formula, 1)) {
  Device& device = *runtime_.device;
  const PointSet& sources = points.sources();
  const Index padded = sources.places();
  memory_ = allocate_together(runtime_, 3 * padded * sources.reals().element_bytes(),
                              std::string(kPurpose));
  const Reals all{memory_.get(), sources.single};
  weights_ = {weights, column, sources.held.size(), all, all.from(padded), all.from(2 * padded)};
  run(device, weights_);
  if (!points.skips) return;
  const Buffer found = allocate<double>(device, padded / kPanel);
  run(device, FindHeaviest{weights_.logs, padded / kPanel, data_of<double>(found)});
  heaviest_.push_back(
      joined(runtime_, sources, download<double>(device, found.get(), padded / kPanel)));
  while (heaviest_.back().size() > 1) {
    std::vector<double> nodes(ceil_div(std::ssize(heaviest_.back()), 4), -INFINITY);
    for (std::size_t i = 0; i < heaviest_.back().size(); ++i) {
      nodes[i / 4] = std::max(nodes[i / 4], heaviest_.back()[i]);
    }
    heaviest_.push_back(std::move(nodes));
  }
}

std::vector<Row> ByTiles::settle(std::vector<Row> positions) {
  std::vector<double> scales;
  for (int round = 0; round < 2 && !positions.empty(); ++round) {
    scales = go_round(positions, scales);
    std::size_t left = 0;
    for (std::size_t slot = 0; slot < positions.size(); ++slot) {
      if (std::isnan(scales[slot])) continue;
      positions[left] = positions[slot];
      scales[left++] = scales[slot];
    }
    positions.resize(left);
    scales.resize(left);
  }
  return positions;
}

std::vector<double> ByTiles::go_round(const std::vector<Row>& positions,
                                      const std::vector<double>& scales) {
  Device& device = *runtime_.device;
  const Index count = std::ssize(positions);
  const Index padded = round_up(count, kPanel);
  const Buffer memory = allocate_together(runtime_, 6 * padded * 8, std::string(kPurpose));
  auto* words = data_of<std::int64_t>(memory);
  const Index sources = points_.sources().count;
  const double allowed = kSummingShare * tolerance(points_.precision());
  Slots slots{
      .positions = reinterpret_cast<Row*>(words),
      .count = count,
      .held = points_.targets().held,
      .scales = reinterpret_cast<double*>(words + padded),
      .shifts = {words + 2 * padded, points_.single()},
      .largest = reinterpret_cast<std::uint64_t*>(words + 3 * padded),
      .sums = {words + 4 * padded, padded},
      .bottom =
          std::log(rounding_error(ceil_div(sources, kSourcesPerPartial), false) / allowed) + 1,
      .top = std::min(kHighestTop, std::log(0x1p62 / kUnseen / static_cast<double>(sources)))};
  if (!logs_) {
    const GradientUnits units = gradient_units(points_, derivative_, 0);
    // A feature's own factor is below 2.
    const double gain = std::log(2 * std::abs(units.factor)) +
                        std::numbers::ln2 * static_cast<double>(units.exponent);
    slots.least_scale =
        std::log(std::numeric_limits<double>::min()) - (gradient_ != nullptr ? gain : 0);
  }
  device.zero(words + padded, 5 * padded * 8);
  device.copy(words, positions.data(), count * Index{sizeof(Row)});
  device.copy(slots.scales, scales.data(), std::ssize(scales) * 8);

  const PointSet targets = gathered(points_, slots.positions, count);
  std::optional<Tree> tree;
  if (points_.skips) tree.emplace(runtime_, targets, points_.stretches());
  const Tree* bands = tree ? &*tree : nullptr;
  if (scales.empty()) measure(targets, slots, likely_tasks(bands, count));
  run(device, ShiftSlots{slots, scales.empty()});
  const std::vector<Task> tasks = needed_tasks(bands, slots);
  measure(targets, slots, tasks);
  run(device, SettleSlots{slots, terms_, logs_, y_});
  if (gradient_ != nullptr) add_slopes(targets, slots, tasks);
  return download<double>(device, slots.scales, count);
}

void ByTiles::measure(const PointSet& targets, const Slots& slots, std::span<const Task> tasks) {
  const bool of_slopes = gradient_ != nullptr;
  launcher_.multiply_at(
      0, 0,
      {targets.points(), points_.sources().points(),
       ScaledSum{.weights = of_slopes ? weights_.sizes.data : weights_.factors.data,
                 .shifting = {weights_.logs.data, slots.shifts.data},
                 .terms = terms_,
                 .slope = derivative_.slope,
                 .largest = slots.largest,
                 .sums = slots.sums}},
      tasks);
  if (runtime_.ranks->size() == 1) return;
  runtime_.collectives->allreduce(slots.sums.limbs, 2 * slots.sums.stride, kPurpose);
  keep_greatest(runtime_, slots.largest, slots.count);
}

void ByTiles::add_slopes(const PointSet& targets, const Slots& slots, std::span<const Task> tasks) {
  Device& device = *runtime_.device;
  const Index words = points_.input_dim * points_.limbs() * slots.padded();
  const Buffer limbs = allocate_together(runtime_, words * 8, std::string(kPurpose));
  device.zero(limbs.get(), words * 8);
  const Sums sums{data_of<std::int64_t>(limbs), slots.padded()};
  launcher_.multiply_at(0, 0,
                        {targets.points(), points_.sources().points(),
                         Gradient{weights_.factors.data,
                                  {weights_.logs.data, slots.shifts.data},
                                  derivative_.slope,
                                  sums}},
                        tasks);
  runtime_.collectives->allreduce(sums.limbs, words, kPurpose);
  run(device, StoreSlopes{slots, sums, points_.input_dim, gradient_units(points_, derivative_, 0),
                          logs_ ? y_ : nullptr, gradient_->data(), gradient_->stride()});
}

bool ByTiles::owns(Index source) const {
  const PointSet& sources = points_.sources();
  if (sources.sharded) return source >= sources.held.begin && source < sources.held.end;
  return source / sources.strip % runtime_.ranks->size() == runtime_.ranks->rank();
}

std::vector<Task> ByTiles::whole_cells(Index slots, Index spacing) const {
  const PointSet& sources = points_.sources();
  std::vector<Task> tasks;
  for (Index first = 0; first < sources.count; first += spacing * sources.strip) {
    if (owns(first))
      add_task(tasks, {{0, slots}, {first, std::min(first + sources.strip, sources.count)}});
  }
  return tasks;
}

std::vector<Task> ByTiles::by_bands(Index slots,
                                    const std::function<Intervals(Range band)>& runs_of) const {
  const Index strip = points_.sizes.strip;
  const Index band = Tree::band_of(strip);
  std::vector<Intervals> runs(ceil_div(slots, band));
#pragma omp parallel for schedule(dynamic) num_threads(runtime_.host_threads()) if (runs.size() > 8)
  for (Index i = 0; i < std::ssize(runs); ++i) runs[i] = runs_of(run_of(i, band, slots));
  std::vector<Task> tasks;
  for (Index i = 0; i < std::ssize(runs); ++i) {
    for (const Range run : runs[i]) {
      for (Index first = run.begin; first < run.end; first = round_up(first + 1, strip)) {
        const Range part{first, std::min(round_up(first + 1, strip), run.end)};
        if (owns(first)) tasks.push_back({run_of(i, band, slots), part});
      }
    }
  }
  return tasks;
}

std::vector<Task> ByTiles::likely_tasks(const Tree* bands, Index slots) const {
  const PointSet& sources = points_.sources();
  if (bands == nullptr) {
    return whole_cells(slots, std::clamp<Index>(sources.count / (kLeastSampledPanels * kPanel), 1,
                                                kSampleSpacing));
  }
  const Tree& tree = *points_.sources().tree;
  const Formula<double>& formula = points_.formula;
  return by_bands(slots, [&](Range band) {
    const Index home =
        cheapest_panel(std::ssize(tree.levels), {0, sources.count}, [&](int level, Index position) {
          const double r = bands->bands.separation(band.begin, tree.levels[level], position);
          return formula.rate * (formula.takes_root() ? r : r * r) - heaviest(level, position);
        });
    const auto weighted = [&](int level, Index position) {
      return std::isfinite(heaviest(level, position)) ? Verdict::split : Verdict::skip;
    };
    return Walk({0, sources.count}, home).runs(weighted, kLeastSampledPanels);
  });
}

std::vector<Task> ByTiles::needed_tasks(const Tree* bands, const Slots& slots) const {
  if (bands == nullptr) return whole_cells(slots.count, 1);
  const PointSet& sources = points_.sources();
  const Tree& tree = *points_.sources().tree;
  const auto scales = download<double>(*runtime_.device, slots.scales, slots.count);
  const double margin = std::log(kUnseen * static_cast<double>(sources.count) /
                                 (kSummingShare * tolerance(points_.precision())));
  const int finest = tests_panels(*runtime_.device, sources.dim) ? 0 : 2;
  return by_bands(slots.count, [&](Range band) {
    const double least = *std::min_element(&scales[band.begin], scales.data() + band.end) - margin;
    double weight = NAN;
    double reach = 0;
    return Walk({0, sources.count}).runs([&](int level, Index position) {
      if (!std::isfinite(heaviest(level, position))) return Verdict::skip;
      if (heaviest(level, position) != weight) {
        weight = heaviest(level, position);
        // The scales have the kernels' error.
        reach = 1.0001 * reach_of(points_.formula, least - weight, gradient_ != nullptr);
      }
      if (bands->bands.apart(band.begin, tree.levels[level], position, reach)) return Verdict::skip;
      return level > finest ? Verdict::split : Verdict::compute;
    });
  });
}

}  // namespace pairsum::engine
