// A reduction whose state is its results, which stay on the device.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/schedule/list_schedule.hpp"

namespace pairsum::engine {

/// Its launches write or add to the results themselves.
class DeviceResults : public Reduction {
 public:
  /// The results follow the input's order, since a resumed job may order the points in another way.
  /// With a `width`, they are instead that many for each place of sharded targets. `pairs` count
  /// for `Progress`.
  DeviceResults(Job::State& job, PreparedPoints& points, std::string name, double pairs,
                std::span<double> values, std::span<std::int64_t> integers, Index width = 0)
      : job_(job),
        points_(points),
        runtime_(*points.runtime),
        name_(std::move(name)),
        pairs_(pairs),
        values_(values),
        integers_(integers),
        width_(width) {}

  /// Collective. Runs the pass, or restores its results.
  void run(const UnitList& units, Pace& pace);

  [[nodiscard]] std::string name() const final { return name_; }
  [[nodiscard]] Index column_words() const final {
    return all_of(values_.size()) + all_of(integers_.size());
  }
  [[nodiscard]] double pairs(Index /*columns*/) const final { return pairs_; }
  void start(const std::optional<Partial>& saved) final;
  [[nodiscard]] std::vector<std::span<std::int64_t>> parts() const final;
  [[nodiscard]] std::vector<HeldPart> held_parts() const final;
  Entry finish() final;
  [[nodiscard]] bool fits(const Entry& entry) const final {
    return std::ssize(entry.values) == all_of(values_.size()) &&
           std::ssize(entry.integers) == all_of(integers_.size());
  }
  void deliver(const Entry& entry) final;

 protected:
  /// Collective. It comes once the points have their order for this pass.
  virtual void prepare() {}

  Job::State& job_;
  PreparedPoints& points_;
  const Runtime& runtime_;

 private:
  /// The size of an array on all ranks, from that on this one.
  [[nodiscard]] Index all_of(std::size_t own) const {
    return width_ > 0 ? width_ * points_.targets().count : static_cast<Index>(own);
  }

  std::string name_;
  double pairs_;
  std::span<double> values_;
  std::span<std::int64_t> integers_;
  Index width_;
  bool computed_ = false;
};

/// Collective. Refuses values on the device that have overflowed on any rank. They are
/// `lines` runs of `count`, which lie `stride` apart.
void refuse_unless_finite(const Runtime& runtime, const double* values, Index count,
                          Index lines = 1, Index stride = 0);

/// Copies words from the device to where the caller wants them, if anywhere else.
void copy_out(const Runtime& runtime, const void* from, Index words, void* to, Memory memory);

}  // namespace pairsum::engine
