#include "engine/reductions/small_sums.hpp"

#include <utility>

#include "core/trace.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kRecomputing = "recomputing small sums";

/// The share of the tolerance that the floor may take.
constexpr double kFloorShare = 0.05;

/// The operations of one rank between two chances to stop. They take about a second.
constexpr double kGpuRound = 3e11;
constexpr double kCpuRound = 1e9;

}  // namespace

double SmallSums::least_trusted(Index sources) const {
  if (!points_.scaling.judged_by_entries || !strategy_.whole()) return 0;
  return strategy_.floor_units(sources) / (kFloorShare * tolerance(points_.precision()));
}

Index SmallSums::scratch_bytes() const {
  constexpr Index kMost = Index{16} << 20;
  // Ranks may have unlike limits, and must cut the work alike.
  return least_of(*points_.runtime,
                  points_.memory_limit > 0 ? std::min(kMost, points_.memory_limit / 64) : kMost,
                  kRecomputing);
}

Index SmallSums::strips_in(const SumRequest& request) const {
  return strips_of({request.begin, request.end}, points_.sizes.strip).size();
}

double SmallSums::cost_of(const SumRequest& request) const {
  return static_cast<double>(request.end - request.begin) *
         static_cast<double>(points_.sources().dim + 30);
}

std::vector<double> SmallSums::compute(std::span<const SumRequest> requests, const double* weights,
                                       Index columns) {
  if (requests.empty()) return {};
  const TraceRange trace("pairsum: small sums");
  const Runtime& runtime = *points_.runtime;
  const PointSet& sources = points_.sources();
  const int ranks = runtime.ranks->size();
  SumByDifferences step{
      .sources = sources.lossless(),
      .held = sources.held,
      .share = block_share(sources.count, sources.sharded ? sources.block : sources.strip,
                           runtime.ranks->rank(), ranks),
      .dim = sources.dim,
      .strip = sources.strip,
      .formula = points_.scaling.metric->formula,
      .degree = points_.scaling.metric->degree(),
      .exponent = sources.unscaled ? 0 : points_.scaling.exponent,
      .weights = weights,
      .columns = columns};
  step.to_input = PowerOfTwo(-step.degree * step.exponent);
  const double round = ranks * (runtime.device->is_host() ? kCpuRound : kGpuRound);
  const Index room = scratch_bytes();
  std::vector<double> sums;
  while (!requests.empty()) {
    Index count = 0;
    step.most_strips = 0;
    for (double cost = 0; count < std::ssize(requests) && cost < round &&
                          count * (step.most_strips + step.dim + 3) * 8 <= room;
         ++count) {
      cost += cost_of(requests[count]);
      step.most_strips = std::max(step.most_strips, strips_in(requests[count]));
    }
    const Stopwatch watch;
    compute_round(requests.first(count), step, sums);
    requests = requests.subspan(count);
    job_.computing_seconds += watch.seconds();
    job_.synchronise({}, kRecomputing);
    if (spent_ < round) continue;
    if (!std::exchange(job_.warned_of_floor, true)) {
      runtime.say(
          "many sums are tiny beside the largest distance, and are computed again by a slower "
          "method; "
          "look for extreme outliers, such as fill values");
    }
    const Intervals done = strategy_.all_units();
    if (done.empty()) {
      job_.save_or_stop();
    } else {
      job_.save_or_stop([&] { return snapshot_of(points_, reduction_, done); });
    }
  }
  if (!std::ranges::all_of(sums, is_finite)) refuse_overflow(runtime);
  return sums;
}

void SmallSums::compute_round(std::span<const SumRequest> requests, SumByDifferences step,
                              std::vector<double>& sums) {
  const Runtime& runtime = *points_.runtime;
  Device& device = *runtime.device;
  const Index count = std::ssize(requests);
  std::vector<Row> positions;
  positions.reserve(count);
  for (const SumRequest& request : requests) positions.push_back(request.target);
  const PointSet& targets = points_.targets();
  const Buffer gathered = gather(runtime, targets, targets.lossless(), positions);
  const Buffer listed = upload(device, std::vector(requests.begin(), requests.end()));
  // The last word counts the pairs.
  const Index parts = count * step.most_strips;
  const Buffer found = zeroed<double>(device, parts + 1);
  step.requests = data_of<SumRequest>(listed);
  step.request_count = count;
  step.targets = data_of<double>(gathered);
  step.parts = data_of<double>(found);
  step.pairs = data_of<std::int64_t>(found) + parts;
  run(device, step);
  runtime.collectives->allreduce(data_of<std::int64_t>(found), parts + 1, kRecomputing);
  const std::vector<double> values = download<double>(device, found.get(), parts + 1);
  const auto pairs = static_cast<Index>(bits_of(values.back()));
  if (runtime.ranks->rank() == 0) job_.pairs_computed += pairs;
  spent_ += static_cast<double>(pairs) * static_cast<double>(step.dim + 30);
  for (Index r = 0; r < count; ++r) {
    CarefulSum sum;
    for (Index k = 0; k < strips_in(requests[r]); ++k) sum.add(values[k * count + r]);
    sums.push_back(sum.value());
  }
}

}  // namespace pairsum::engine
