#include "engine/reductions/label_folds.hpp"

#include <cmath>

namespace pairsum::engine {
namespace {

void require_finite(const Runtime& runtime, std::span<const double> values) {
  if (!std::ranges::all_of(values, is_finite)) refuse_overflow(runtime);
}

}  // namespace

OneLabelSums::OneLabelSums(Job::State& job, PreparedPoints& points, double pairs,
                           std::optional<Index> chosen)
    : LabelReduction(job, points, pairs), chosen_(chosen) {
  if (chosen.value_or(0) < 0 || chosen.value_or(0) >= labels_) {
    refuse(runtime_, "the problem has no group " + std::to_string(chosen.value_or(0)));
  }
}

Range OneLabelSums::labels_needed(Range targets) const {
  if (chosen_) return {*chosen_, *chosen_ + 1};
  return {label_at(targets.begin), label_at(targets.end - 1) + 1};
}

void OneLabelSums::fold(const LabelSums& window) {
  engine::run(*runtime_.device, KeepLabel{window, chosen_.value_or(KeepLabel::kOwn),
                                          reinterpret_cast<double*>(state().data())});
}

std::vector<double> OneLabelSums::results() {
  const auto sums = download<double>(*runtime_.device, state().data(), set_.count);
  const PowerOfTwo to_result(unit_);
  std::vector<double> values(set_.count);
  for (Index label = 0; label < labels_; ++label) {
    double least = INFINITY;
    for (Index p = starts_[label]; p < starts_[label + 1]; ++p) {
      least = std::min(least, values[set_.order[p]] = to_result(sums[p]));
    }
    if (!chosen_) check_floor(label, least);
  }
  require_finite(runtime_, values);
  return values;
}

void NearestLabelMeans::fold(const LabelSums& window) {
  OneLabelSums::fold(window);
  engine::run(*runtime_.device,
              KeepNearestMean{window, data_of<Index>(starts_on_device_),
                              reinterpret_cast<std::uint64_t*>(state().data()) + set_.count});
}

std::vector<double> NearestLabelMeans::results() {
  std::vector<double> values = OneLabelSums::results();
  values.resize(2 * set_.count);
  const std::span<double> means = std::span(values).subspan(set_.count);
  const auto keys =
      download<std::uint64_t>(*runtime_.device, state().data() + set_.count, set_.count);
  const PowerOfTwo to_result(unit_);
  for (Index p = 0; p < set_.count; ++p) means[set_.order[p]] = to_result(from_key(~keys[p]));
  if (labels_ > 1) require_finite(runtime_, means);  // With one label, no other is near.
  return values;
}

void LabelPairTotals::fold(const LabelSums& window) {
  engine::run(*runtime_.device, TotalPairs{window, reinterpret_cast<Total*>(state().data())});
}

std::vector<double> LabelPairTotals::results() {
  std::vector<double> values;
  values.reserve(result_count());
  for (const Total& total : download<Total>(*runtime_.device, state().data(), result_count())) {
    values.push_back(static_cast<double>(std::ldexp(value_of(total), static_cast<int>(unit_))));
  }
  require_finite(runtime_, values);
  for (Index label = 0; label < labels_; ++label) {
    check_floor(label,
                values[pair_offset(label, label)] / static_cast<double>(members(label).size()));
  }
  return values;
}

}  // namespace pairsum::engine
