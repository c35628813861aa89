// A reduction whose state is its results, which stay on the device.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/schedule/list_schedule.hpp"

namespace pairsum::engine {

/// Its launches write or add to the results themselves.
class DeviceResults : public Reduction {
 public:
  /// Without an `order` the results follow the input's order, since a resumed job may order the
  /// points in another way. Either array may be absent. `pairs` count for `Progress`.
  DeviceResults(Job::State& job, PreparedPoints& points, std::string name, double pairs,
                std::optional<std::span<double>> values,
                std::optional<std::span<std::int64_t>> integers, const RowOrder* order = nullptr)
      : job_(job),
        points_(points),
        runtime_(*points.runtime),
        name_(std::move(name)),
        pairs_(pairs),
        values_(values),
        integers_(integers),
        order_(order) {}

  /// Collective. Runs the pass, or restores its results.
  void run(const UnitList& units, Pace& pace);

  [[nodiscard]] std::string name() const final { return name_; }
  [[nodiscard]] Index column_words() const final { return all_of(values_) + all_of(integers_); }
  [[nodiscard]] double pairs(Index /*columns*/) const final { return pairs_; }
  void start(const std::optional<Partial>& saved) final;
  [[nodiscard]] std::vector<StatePart> parts() const final;
  void finish() final;
  [[nodiscard]] Entry entry() const final;
  [[nodiscard]] bool restore(Entry entry) final;

 protected:
  /// Collective. It comes once the points have their order for this pass.
  virtual void prepare() {}

  Job::State& job_;
  PreparedPoints& points_;
  const Runtime& runtime_;

 private:
  /// The size of an array on all ranks.
  template <class T>
  [[nodiscard]] Index all_of(const std::optional<std::span<T>>& own) const {
    return !own ? 0 : order_ != nullptr ? order_->all_words : std::ssize(*own);
  }
  template <class T>
  [[nodiscard]] StatePart part_of(std::span<T> own) const {
    return {{reinterpret_cast<std::int64_t*>(own.data()), own.size()}, order_ != nullptr, order_};
  }

  std::string name_;
  double pairs_;
  std::optional<std::span<double>> values_;
  std::optional<std::span<std::int64_t>> integers_;
  const RowOrder* order_;
};

/// Collective. Refuses values on the device that have overflowed on any rank. They are
/// `lines` runs of `count`, which lie `stride` apart.
void refuse_unless_finite(const Runtime& runtime, const double* values, Index count,
                          Index lines = 1, Index stride = 0);

/// Copies words from the device to where the caller wants them, if anywhere else.
void copy_out(const Runtime& runtime, const void* from, Index words, void* to, Memory memory);

}  // namespace pairsum::engine
