// What can be kept of the sums by label.
#pragma once

#include "analysis/labels/by_label.hpp"
#include "pairsum/analysis.hpp"

namespace pairsum::analysis {

inline constexpr const char* kOwnSums = "own sums";
inline constexpr const char* kGroupDistances = "group distances";

/// Each point's sum over the `chosen` label, or else over its own. `between` adds a second result:
/// its least mean over another label, or its mean over all the other points.
class PointSums : public LabelReduction {
 public:
  PointSums(Job::State& job, PreparedPoints& points, double pairs,
            std::optional<Index> chosen = std::nullopt,
            std::optional<Between> between = std::nullopt)
      : LabelReduction(job, points, pairs), chosen_(chosen), between_(between) {}

  /// Collective. Runs the pass, and adds up the results of each label's points. It does so in the
  /// input's order, which is the same on any device.
  std::vector<double> totals(Pace& pace);

  [[nodiscard]] std::string name() const final {
    return between_ ? kGroupDistances : chosen_ ? "control's sums" : kOwnSums;
  }
  [[nodiscard]] Index column_words() const override { return (1 + second_words()) * set_.count; }
  [[nodiscard]] std::vector<StatePart> parts() const override;
  [[nodiscard]] Entry entry() const final;
  [[nodiscard]] bool restore(Entry entry) final;

 protected:
  [[nodiscard]] Index own_words() const override { return (1 + second_words()) * set_.held.size(); }
  void conclude() override;

  /// The state's arrays, by position.
  [[nodiscard]] double* own() const { return reinterpret_cast<double*>(state()) - set_.held.begin; }
  template <class T>
  [[nodiscard]] T* second() const {
    return reinterpret_cast<T*>(state() + set_.held.size()) - set_.held.begin;
  }

 private:
  /// What the state has for each point in the second array.
  [[nodiscard]] Index second_words() const {
    return !between_ ? 0 : between_ == Between::nearest ? 1 : Lines::kIn<CarefulSum>;
  }
  [[nodiscard]] Range labels_needed(Range targets) const final;
  void fold(const LabelSums& window) final;

  /// Passes on the sums of the held positions, with their places.
  [[nodiscard]] SmallSums small_sums(const SmallSums::Take& take) const;
  /// Collective. Makes the sums of some positions over each label but their own.
  void settle_others(SmallSums& small, std::vector<Row> doubtful) const;
  /// Collective. The results, by place.
  [[nodiscard]] std::vector<double> label_sums() const;
  [[nodiscard]] std::vector<double> nearest_means() const;
  [[nodiscard]] std::vector<double> means_of_others() const;

  std::optional<Index> chosen_;
  std::optional<Between> between_;
};

/// The sum over each two labels, by `pair_offset`. One pass takes the pairs whose higher label lies
/// in a range, so that its state stays small.
class LabelPairTotals final : public LabelReduction {
 public:
  /// Collective. Runs all passes.
  static std::vector<double> of_all(Job::State& job, PreparedPoints& points, Pace& pace);

  [[nodiscard]] std::string name() const override { return "pair sums"; }
  [[nodiscard]] Index column_words() const override { return result_count() * Total::kDigits; }
  [[nodiscard]] std::vector<StatePart> parts() const override {
    return {{std::span(state(), own_words())}};
  }
  [[nodiscard]] Entry entry() const override;
  [[nodiscard]] bool restore(Entry entry) override;

 private:
  LabelPairTotals(Job::State& job, PreparedPoints& points, double pairs, Range highs)
      : LabelReduction(job, points, pairs), highs_(highs) {}

  [[nodiscard]] Range labels_needed(Range targets) const override {
    return overlap({label_at(targets.begin), labels_}, highs_);
  }
  [[nodiscard]] Index first_pair() const { return pair_offset(0, highs_.begin); }
  [[nodiscard]] Index own_words() const override { return column_words(); }
  [[nodiscard]] Index result_count() const { return pair_offset(0, highs_.end) - first_pair(); }
  void fold(const LabelSums& window) override;
  void conclude() override;

  Range highs_;
};

}  // namespace pairsum::analysis
