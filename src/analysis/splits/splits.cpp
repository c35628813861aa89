#include "analysis/splits/splits.hpp"

#include <numeric>
#include <utility>

#include "analysis/splits/splits_steps.hpp"
#include "engine/reductions/device_results.hpp"

namespace pairsum::analysis {
namespace {

// Stored checkpoints count in the units that these sizes give.
constexpr Index kArrayValues = Index{1} << 20;  ///< The aim for each array of scratch.
constexpr Index kPassValues = Index{1} << 22;   ///< The groups' coordinates in one pass.
constexpr Index kMostRuns = 64;                 ///< The parts of a sum over the control.
constexpr Index kControlsInUnit = 1024;
constexpr Index kSplitsInUnit = 1024;
constexpr Index kGroupsInUnit = 32;

constexpr const char* kControlRows = "control's rows";

constexpr Index kSharedLanes = 256;
constexpr Index kOwnLanes = 16;

constexpr Index kCountWords = sizeof(SplitCounts) / sizeof(double);

/// Below this the squares of the scaled coordinates may have underflowed.
constexpr double kLeastTotal = 0x1p-300;

double total_of(std::span<const double> values) {
  CarefulSum sum;
  for (const double value : values) sum.add(value);
  return sum.value();
}

/// Groups of one size that are tested together.
struct EqualGroups {
  Range groups{};  ///< Places in the list by size.
  Index size = 0;
  Index first_member = 0;  ///< Among those of the pass.
};

class Splitter {
 public:
  Splitter(Job::State& job, PreparedPoints& points, const SplitRequest& test)
      : job_(job),
        points_(points),
        runtime_(*points.runtime),
        device_(*runtime_.device),
        test_(test),
        pace_(device_),
        adder_{points.formula, points.sources().dim, points.stretches()},
        control_count_(size_of(test.control)),
        by_size_(test.groups.size()) {
    std::iota(by_size_.begin(), by_size_.end(), 0);
    std::ranges::stable_sort(by_size_, {}, [&](Index i) { return size_of(test.groups[i]); });
  }

  std::vector<SplitCounts> run() {
    sum_controls();
    if (control_total_ < kLeastTotal) return {};
    std::vector<SplitCounts> counts(by_size_.size());
    for (Index first = 0; first < std::ssize(by_size_);) {
      for (const SplitCounts& found : count(batches_from(first))) counts[by_size_[first++]] = found;
    }
    return counts;
  }

 private:
  [[nodiscard]] Index size_of(Index label) const {
    return points_.label_starts[label + 1] - points_.label_starts[label];
  }
  [[nodiscard]] std::int32_t group_at(Index place) const { return test_.groups[by_size_[place]]; }

  /// Collective. Appends the group's positions, in the input's order.
  void list(Index label, std::vector<Row>& positions) const {
    const PointSet& set = points_.sources();
    const Range all{points_.label_starts[label], points_.label_starts[label + 1]};
    const Range held = overlap(all, set.held);
    std::vector<Index> rows(all.size());
    for (Index p = held.begin; p < held.end; ++p)
      rows[p - all.begin] = set.order[p - set.held.begin];
    if (set.sharded) join_disjoint(runtime_, rows);
    std::vector<Row> own = engine::numbers_in(all);
    std::ranges::sort(own, {}, [&](Row position) { return rows[position - all.begin]; });
    positions.insert(positions.end(), own.begin(), own.end());
  }

  /// Collective. Gathers points, and makes room for `scratch` values.
  Buffer prepare(const std::vector<Row>& positions, Index scratch) {
    scratch_.reset();
    const Index held = controls_ ? control_count_ * (adder_.dim + 1) : 0;
    points_.require(8 * (held + scratch + std::ssize(positions) * adder_.dim),
                    "the permutation tests");
    scratch_ = allocate_together(runtime_, scratch * 8, "the permutation tests");
    return gather(runtime_, points_.sources(), points_.sources().reals(), positions);
  }

  /// `parts` has room for `kMostRuns` values of each target.
  void sum_over_controls(const double* targets, Index count, double* parts, double* sums) {
    const Index length = round_up(ceil_div(control_count_, kMostRuns), RowAdder::kAtOnce);
    const SumOverRuns runs{adder_,         targets, count, data_of<double>(controls_),
                           control_count_, length,  parts};
    engine::run(device_, runs);
    engine::run(device_, JoinRuns{runs, sums});
    job_.pairs_computed += count * control_count_;
  }

  void sum_controls() {
    std::vector<Row> positions;
    list(test_.control, positions);
    controls_ = prepare(positions, std::min(control_count_, kControlsInUnit) * kMostRuns);
    control_rows_ = allocate_together(runtime_, control_count_ * 8, "the splits' results");
    const std::span sums(data_of<double>(control_rows_), control_count_);
    const auto launch = [&](const Rounds& /*rounds*/, Range units) {
      const Range rows = run_of(units.begin, kControlsInUnit, control_count_);
      sum_over_controls(data_of<double>(controls_) + rows.begin * adder_.dim, rows.size(),
                        data_of<double>(scratch_), &sums[rows.begin]);
    };
    engine::DeviceResults(job_, points_, kControlRows, 0, sums, std::nullopt)
        .run({.units = ceil_div(control_count_, kControlsInUnit),
              .work_before = [&](Index unit) { return unit * kControlsInUnit * control_count_; },
              .launch = launch},
             pace_);
    control_total_ = total_of(download<double>(device_, sums.data(), control_count_));
  }

  /// Those of one pass.
  [[nodiscard]] std::vector<EqualGroups> batches_from(Index first) const {
    const Index most = std::clamp<Index>(kArrayValues / control_count_, 1, kGroupsInUnit);
    std::vector<EqualGroups> batches;
    Index members = 0;
    for (Index at = first; at < std::ssize(by_size_) && members * adder_.dim < kPassValues; ++at) {
      const Index size = size_of(group_at(at));
      if (batches.empty() || batches.back().size != size || batches.back().groups.size() == most) {
        batches.push_back({{at, at}, size, members});
      }
      ++batches.back().groups.end;
      members += size;
    }
    return batches;
  }

  /// The scratch arrays of one batch, by their first values.
  struct Layout {
    Layout(const EqualGroups& batch, Index controls, Index splits)
        : lanes(std::min(batch.size, kSharedLanes)),
          member_rows(batch.groups.size() * controls),
          parts(member_rows + 2 * batch.groups.size() * batch.size),
          own(parts + splits * lanes),
          sums(own + splits * kOwnLanes * batch.groups.size()),
          samples(sums + 2 * splits * batch.groups.size()),
          end(std::max(samples + ceil_div(splits * batch.size, 2),
                       parts + batch.groups.size() * batch.size * kMostRuns)) {}

    Index lanes, member_rows, parts, own, sums, samples, end;
  };

  /// Collective. The counts of each group. A unit is some splits of one batch.
  std::vector<SplitCounts> count(const std::vector<EqualGroups>& batches) {
    const Index splits =
        std::min({test_.splits, kSplitsInUnit, ceil_div(4 * kArrayValues, batches.back().size)});
    const Index chunks = ceil_div(test_.splits, splits);
    std::vector<Row> positions;
    std::vector<Index> first_work{0};  // For one chunk of each batch.
    Index scratch = 0;
    double pairs = 0;
    for (const EqualGroups& batch : batches) {
      for (Index at = batch.groups.begin; at < batch.groups.end; ++at) {
        list(group_at(at), positions);
        pairs += test_.pairs(batch.size);
      }
      const Index rows = 2 * batch.groups.size() * control_count_ / chunks;
      first_work.push_back(first_work.back() + batch.size * (rows + splits * batch.size));
      scratch = std::max(scratch, Layout(batch, control_count_, splits).end);
    }
    first_work.push_back(first_work.back());
    const Buffer members = prepare(positions, scratch);
    const Index first = batches.front().groups.begin;
    const Index words = kCountWords * (batches.back().groups.end - first);
    const Buffer memory = allocate_together(runtime_, words * 8, "the splits' results");
    const std::span counts(data_of<std::int64_t>(memory), words);
    const EqualGroups* ready = nullptr;
    const auto launch = [&](const Rounds& /*rounds*/, Range units) {
      const EqualGroups& batch = batches[units.begin / chunks];
      const Layout layout(batch, control_count_, splits);
      if (std::exchange(ready, &batch) != &batch) pool(batch, layout, data_of<double>(members));
      count_chunk(layout, run_of(units.begin % chunks, splits, test_.splits),
                  counts.data() + kCountWords * (batch.groups.begin - first));
    };
    const auto work_before = [&](Index unit) {
      const Index* work = &first_work[unit / chunks];
      return work[0] * chunks + (work[1] - work[0]) * (unit % chunks);
    };
    engine::DeviceResults(job_, points_, "split counts", pairs, std::nullopt, counts)
        .run({.units = std::ssize(batches) * chunks, .work_before = work_before, .launch = launch},
             pace_);
    return download<SplitCounts>(device_, counts.data(), words / kCountWords);
  }

  /// Queues the row sums of a batch's pools.
  void pool(const EqualGroups& batch, const Layout& layout, const double* members) {
    auto* scratch = data_of<double>(scratch_);
    const Index count = batch.groups.size() * batch.size;
    pools_ = {.adder = adder_,
              .controls = data_of<double>(controls_),
              .control_count = control_count_,
              .members = members + batch.first_member * adder_.dim,
              .size = batch.size,
              .groups = batch.groups.size(),
              .control_rows = data_of<double>(control_rows_),
              .control_by_group = scratch,
              .member_rows = scratch + layout.member_rows,
              .member_by_group = scratch + layout.member_rows + count};
    sum_over_controls(pools_.members, count, scratch + layout.parts, pools_.member_rows);
    engine::run(device_, SumOverRuns{adder_, pools_.controls, control_count_, pools_.members, count,
                                     batch.size, pools_.control_by_group});
    engine::run(device_, SumOverOwnGroup{pools_});
    job_.pairs_computed += count * (control_count_ + batch.size);
  }

  void count_chunk(const Layout& layout, Range splits, std::int64_t* words) {
    auto* scratch = data_of<double>(scratch_);
    const Index size = pools_.size;
    std::vector<Row> samples(splits.size() * size);
    test_.draw(size, splits, samples);
    auto* drawn = reinterpret_cast<Row*>(scratch + layout.samples);
    upload(device_, drawn, samples);
    const JoinSamples join{
        {pools_, drawn, splits.size(), true, layout.lanes, scratch + layout.parts},
        {pools_, drawn, splits.size(), false, kOwnLanes, scratch + layout.own},
        scratch + layout.sums};
    engine::run(device_, join.shared);
    engine::run(device_, join.own);
    engine::run(device_, join);
    for (Index i = 0; i < std::ssize(samples); ++i) {
      job_.pairs_computed += i % size * (samples[i] < control_count_ ? 1 : pools_.groups);
    }

    const PowerOfTwo to_input(points_.scaling.entry_exponent);
    auto sums = download<SampleSums>(device_, join.sums, join.indices());
    for (SampleSums& sample : sums) sample = {to_input(sample.within), to_input(sample.rows)};
    const auto rows = download<double>(device_, pools_.member_rows, 2 * pools_.groups * size);
    auto counts = download<SplitCounts>(device_, words, pools_.groups);
    for (Index group = 0; group < pools_.groups; ++group) {
      const double across = total_of(std::span(rows).subspan(group * size, size));
      const double within = total_of(std::span(rows).subspan((pools_.groups + group) * size, size));
      test_.count({.size = size,
                   .total = to_input(control_total_ + 2 * across + within),
                   .group = {to_input(within), to_input(within + across)},
                   .samples = std::span(sums).subspan(group * splits.size(), splits.size())},
                  counts[group]);
    }
    upload(device_, words, counts);
  }

  Job::State& job_;
  PreparedPoints& points_;
  const Runtime& runtime_;
  Device& device_;
  const SplitRequest& test_;
  Pace pace_;
  RowAdder adder_;
  Index control_count_;
  std::vector<Index> by_size_;  ///< Places in `SplitRequest::groups`.
  Buffer controls_{};
  Buffer control_rows_{};
  double control_total_ = 0;
  Buffer scratch_{};
  Pools pools_{};
};

}  // namespace

std::vector<SplitCounts> count_splits(Job::State& job, PreparedPoints& points,
                                      const SplitRequest& test) {
  const std::string saved = job.saved_next();
  if (points.sources().unscaled || (!saved.empty() && saved != kControlRows)) return {};
  return Splitter(job, points, test).run();
}

}  // namespace pairsum::analysis
