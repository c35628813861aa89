// Reductions over each target's sums by label, at a cost that does not grow with the labels.
//
// The points lie in order of label. A unit of work is a strip of targets against all the sources
// that it needs, so one rank sees all of a target's entries. A launch makes the sums of a few
// strips in a *window*, and folds them into the state at once, so the ranks add up only the folded
// results.
#pragma once

#include <map>

#include "analysis/labels/labelled_points.hpp"
#include "engine/second_pass/by_differences.hpp"

namespace pairsum::analysis {

/// A list for each quantity. Those by point are for the input's rows whose numbers are the
/// positions that this rank holds.
using LabelResults = std::vector<std::vector<double>>;

class LabelReduction : public Reduction {
 public:
  /// `pairs` count for `Progress`.
  LabelReduction(Job::State& job, PreparedPoints& points, double pairs)
      : job_(job),
        points_(points),
        runtime_(*points.runtime),
        set_(points.sources()),
        starts_(points.label_starts),
        labels_(std::ssize(starts_) - 1),
        list_{.units = ceil_div(set_.count, set_.strip),
              .work_before = [this](Index unit) { return first_work_[unit]; }},
        pairs_(pairs) {}

  /// Collective. Runs the pass, and returns its results.
  LabelResults run(Pace& pace);

  [[nodiscard]] std::string method() const override { return " by strips"; }
  [[nodiscard]] double pairs(Index /*columns*/) const final { return pairs_; }
  void start(const std::optional<Partial>& saved) final;
  [[nodiscard]] std::vector<std::int64_t> unit_exponents() const final { return {unit_}; }
  void finish() final;

 protected:
  /// The labels that these targets, which are not none, need their sums for.
  [[nodiscard]] virtual Range labels_needed(Range targets) const = 0;
  /// Of the state on this rank.
  [[nodiscard]] virtual Index own_words() const = 0;
  /// Takes a window into the state.
  virtual void fold(const LabelSums& window) = 0;
  /// Collective. Sets `results_` from the merged state.
  virtual void conclude() = 0;

  [[nodiscard]] std::int64_t* state() const { return data_of<std::int64_t>(state_); }

  /// Collective. Completes the list of units, once the state and the weights exist. A subclass that
  /// fills the state in another way replaces it.
  virtual void plan();

  /// Collective. The bytes that a window may take.
  [[nodiscard]] Index room() const;
  /// Of every source. It turns a kernel's entry into units of the first limb.
  [[nodiscard]] double weight() const {
    return PowerOfTwo(points_.scaling.entry_exponent - unit_)(1);
  }

  [[nodiscard]] Index label_at(Index position) const {
    return std::upper_bound(starts_.begin(), starts_.end(), position) - starts_.begin() - 1;
  }
  /// The positions with these labels.
  [[nodiscard]] Range labelled(Range labels) const {
    return labels.size() > 0 ? Range{starts_[labels.begin], starts_[labels.end]} : Range{};
  }
  [[nodiscard]] Range members(Index label) const { return labelled({label, label + 1}); }

  /// The second pass, for sums of one point over one label. It passes them on in the order of the
  /// requests.
  class SmallSums {
   public:
    using Take = std::function<void(Index position, Index label, double sum)>;

    SmallSums(const LabelReduction& pass, Take take);

    /// A sum over this label is within the tolerance if it is at least this many units.
    [[nodiscard]] double least_trusted(Index label) const;
    /// Both are collective.
    void add(Index position, Index label);
    void flush();
    /// Collective. Lets `ask` add the sums of all ranks' `doubtful` positions, some at a time.
    void settle(std::vector<Row> doubtful, const std::function<void(std::span<const Row>)>& ask);

   private:
    bool is_one_point(Range members);

    const LabelReduction& pass_;
    engine::ByDifferences plain_;
    Take take_;
    std::vector<SumRequest> requests_{};
    std::map<Row, bool> one_point_{};  ///< By a label's first position.
  };

  Job::State& job_;
  PreparedPoints& points_;
  const Runtime& runtime_;
  const PointSet& set_;
  const std::vector<Index>& starts_;
  Index labels_;
  Index unit_ = 0;  ///< A first limb counts 2 to this power.
  std::optional<LabelledPoints> labelled_{};
  LabelResults results_{};
  UnitList list_;
  std::vector<Index> first_work_{};  ///< By unit, and the end.

 private:
  [[nodiscard]] Index largest_label() const;
  void allocate_window();
  /// A strip of targets against the whole strips that hold those of the sources that it needs.
  [[nodiscard]] Task task_of(Index strip, Range sources) const;
  void launch(const Rounds& rounds, Range strips);

  double pairs_;
  std::optional<ListSchedule> schedule_{};
  std::optional<engine::Skipping> skipping_{};
  Index spare_ = 0;  ///< Bytes, before the pass took any.
  Index window_labels_ = 0;
  Buffer state_{};
  Buffer window_{};
};

}  // namespace pairsum::analysis
