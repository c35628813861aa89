#include "analysis/labels/label_folds.hpp"

#include <cmath>

namespace pairsum::analysis {
namespace {

void require_finite(const Runtime& runtime, std::span<const double> values) {
  const bool finite = std::ranges::all_of(values, is_finite);
  if (least_of(runtime, finite ? 1 : 0, "checking the result") == 0) refuse_overflow(runtime);
}

/// The pairs of labels in one pass of `LabelPairTotals`. Stored checkpoints count on it.
constexpr Index kPairsAtOnce = Index{1} << 19;

}  // namespace

std::vector<double> PointSums::totals(Pace& pace) {
  const std::vector<double> by_row = run(pace)[0];
  std::vector<Row> labels = engine::numbers_in(set_.held);
  for (Row& label : labels) label = static_cast<Row>(label_at(label));
  labels = scattered(runtime_, set_.shares, labels, set_.order);
  std::vector<long double> sums(labels_);
  in_turns(runtime_, sums, [&] {
    for (Index i = 0; i < own_rows(runtime_, set_).size(); ++i) sums[labels[i]] += by_row[i];
  });
  std::vector<double> by_label(sums.begin(), sums.end());
  require_finite(runtime_, by_label);
  return by_label;
}

std::vector<StatePart> PointSums::parts() const {
  const Index count = set_.held.size();
  std::vector<StatePart> arrays{{std::span(state(), count), set_.sharded}};
  if (between_)
    arrays.push_back({std::span(state() + count, second_words() * count), set_.sharded});
  return arrays;
}

Entry PointSums::entry() const {
  Entry entry{.name = name()};
  for (const std::vector<double>& values : results_)
    entry.values.append(runtime_,
                        {values.begin(), values.begin() + own_rows(runtime_, set_).size()});
  return entry;
}

bool PointSums::restore(Entry entry) {
  if (entry.values.size() != (between_ ? 2 : 1) * set_.count) return false;
  while (entry.values.size() > 0)
    results_.push_back(entry.values.take(set_.count).read(runtime_, set_.held));
  return true;
}

void PointSums::conclude() {
  results_.push_back(label_sums());
  if (between_ == Between::nearest) results_.push_back(nearest_means());
  if (between_ == Between::others) results_.push_back(means_of_others());
  for (std::vector<double>& values : results_)
    values = scattered(runtime_, set_.shares, values, set_.order);
}

LabelReduction::SmallSums PointSums::small_sums(const SmallSums::Take& take) const {
  return {*this, [take, held = set_.held](Index position, Index label, double sum) {
            if (position >= held.begin && position < held.end)
              take(position - held.begin, label, sum);
          }};
}

void PointSums::settle_others(SmallSums& small, std::vector<Row> doubtful) const {
  small.settle(std::move(doubtful), [&](std::span<const Row> positions) {
    for (Index label = 0; label < labels_; ++label) {
      for (const Row p : positions) {
        if (p < starts_[label] || p >= starts_[label + 1]) small.add(p, label);
      }
    }
  });
}

Range PointSums::labels_needed(Range targets) const {
  if (between_) return {0, labels_};
  if (chosen_) return {*chosen_, *chosen_ + 1};
  return {label_at(targets.begin), label_at(targets.end - 1) + 1};
}

void PointSums::fold(const LabelSums& window) {
  Device& device = *runtime_.device;
  engine::run(device, KeepLabel{window, chosen_.value_or(KeepLabel::kOwn), own()});
  if (between_ == Between::nearest)
    engine::run(device, KeepNearestMean{window, labelled_->starts(), second<std::uint64_t>()});
  if (between_ == Between::others)
    engine::run(device, AddOtherLabels{window, second<CarefulSum>()});
}

std::vector<double> PointSums::label_sums() const {
  std::vector<double> sums = download<double>(*runtime_.device, state(), set_.held.size());
  const PowerOfTwo to_result(unit_);
  SmallSums small =
      small_sums([&](Index place, Index /*label*/, double sum) { sums[place] = sum; });
  std::vector<Row> doubtful;
  for (Index label = 0; label < labels_; ++label) {
    const double least = small.least_trusted(chosen_.value_or(label));
    const Range held = overlap(members(label), set_.held);
    for (Index p = held.begin; p < held.end; ++p) {
      double& sum = sums[p - set_.held.begin];
      if (sum < least) doubtful.push_back(static_cast<Row>(p));
      sum = to_result(sum);
    }
  }
  small.settle(std::move(doubtful), [&](std::span<const Row> positions) {
    for (const Row p : positions) small.add(p, chosen_.value_or(label_at(p)));
  });
  require_finite(runtime_, sums);
  return sums;
}

std::vector<double> PointSums::nearest_means() const {
  const Range held = set_.held;
  std::vector<double> means(held.size(), INFINITY);
  if (labels_ == 1) return means;  // No other label is near.
  const auto keys = download<std::uint64_t>(*runtime_.device, state() + held.size(), held.size());
  SmallSums small = small_sums([&](Index place, Index label, double sum) {
    means[place] = std::min(means[place], sum / static_cast<double>(members(label).size()));
  });
  // If a point's least mean can be trusted, so can all its others.
  double least = 0;
  for (Index label = 0; label < labels_; ++label) {
    least =
        std::max(least, small.least_trusted(label) / static_cast<double>(members(label).size()));
  }
  const PowerOfTwo to_result(unit_);
  std::vector<Row> doubtful;
  for (Index place = 0; place < held.size(); ++place) {
    if (from_key(~keys[place]) < least) {
      doubtful.push_back(static_cast<Row>(held.begin + place));
    } else {
      means[place] = to_result(from_key(~keys[place]));
    }
  }
  settle_others(small, std::move(doubtful));
  require_finite(runtime_, means);
  return means;
}

std::vector<double> PointSums::means_of_others() const {
  const Range held = set_.held;
  std::vector<double> means(held.size());
  const auto sums = download<CarefulSum>(*runtime_.device, state() + held.size(), held.size());
  const auto take = [&](Index place, Index /*label*/, double sum) {
    const Index others = set_.count - members(label_at(held.begin + place)).size();
    means[place] += sum / static_cast<double>(others);
  };
  SmallSums small = small_sums(take);
  double least = 0;
  for (Index label = 0; label < labels_; ++label) least += small.least_trusted(label);
  const PowerOfTwo to_result(unit_);
  std::vector<Row> doubtful;
  for (Index place = 0; place < held.size(); ++place) {
    if (sums[place].value() >= least) {
      take(place, 0, to_result(sums[place].value()));
    } else {
      doubtful.push_back(static_cast<Row>(held.begin + place));
    }
  }
  settle_others(small, std::move(doubtful));
  require_finite(runtime_, means);
  return means;
}

std::vector<double> LabelPairTotals::of_all(Job::State& job, PreparedPoints& points, Pace& pace) {
  const std::vector<Index>& starts = points.label_starts;
  const Index labels = std::ssize(starts) - 1;
  std::vector<double> totals;
  totals.reserve(pair_offset(0, labels));
  for (Range highs; highs.end < labels;) {
    highs = {highs.end, highs.end + 1};
    while (highs.end < labels &&
           pair_offset(0, highs.end + 1) - pair_offset(0, highs.begin) <= kPairsAtOnce) {
      ++highs.end;
    }
    const double pairs = std::pow(starts[highs.end], 2) - std::pow(starts[highs.begin], 2);
    std::ranges::copy(LabelPairTotals(job, points, pairs, highs).run(pace)[0],
                      std::back_inserter(totals));
  }
  return totals;
}

void LabelPairTotals::fold(const LabelSums& window) {
  engine::run(*runtime_.device,
              TotalPairs{window, first_pair(), reinterpret_cast<Total*>(state())});
}

Entry LabelPairTotals::entry() const {
  Entry entry{.name = name()};
  entry.values.append_once(runtime_, results_[0]);
  return entry;
}

bool LabelPairTotals::restore(Entry entry) {
  results_ = {entry.values.read(runtime_)};
  return entry.values.size() == result_count();
}

void LabelPairTotals::conclude() {
  const std::vector<Total> totals = download<Total>(*runtime_.device, state(), result_count());
  std::vector<double>& values = results_.emplace_back(result_count());
  CarefulSum running;  // The sums of a pair of labels come one after another.
  SmallSums small(*this, [&](Index p, Index high, double sum) {
    const Index low = label_at(p);
    if (p == starts_[low]) running = {};
    running.add(sum);
    values[pair_offset(low, high) - first_pair()] = running.value();
  });
  for (Index high = highs_.begin; high < highs_.end; ++high) {
    const double least = small.least_trusted(high);
    for (Index low = 0; low <= high; ++low) {
      const Index at = pair_offset(low, high) - first_pair();
      const long double total = value_of(totals[at]);
      values[at] = static_cast<double>(std::ldexp(total, static_cast<int>(unit_)));
      if (total >= least * static_cast<double>(members(low).size())) continue;
      for (Index p = starts_[low]; p < starts_[low + 1]; ++p) small.add(p, high);
    }
  }
  small.flush();
  require_finite(runtime_, values);
}

}  // namespace pairsum::analysis
