// A reduction whose results stay on the device, where the next pass or a last step takes them.
#pragma once

#include "engine/points/prepared_points.hpp"
#include "engine/schedule/schedule.hpp"

namespace pairsum::engine {

class DeviceResults : public Reduction {
 public:
  /// Collective. Runs the pass, or restores its results.
  void run(std::unique_ptr<Schedule> schedule, Pace& pace);

  [[nodiscard]] Index column_words() const final { return state_words_; }
  [[nodiscard]] double pairs(Index /*columns*/) const final { return pairs_; }
  void start(const std::optional<Partial>& saved) final;
  [[nodiscard]] std::span<std::int64_t> state() const final;
  [[nodiscard]] std::vector<std::int64_t> unit_exponents() const final { return {0}; }
  Entry finish() final;
  [[nodiscard]] bool fits(const Entry& entry) const final {
    return entry.values.size() == results_.size();
  }
  void deliver(const Entry& entry) final;

 protected:
  struct Sizes {
    double pairs = 0;  ///< For `Progress`.
    /// Words on the device. They must follow the input's order, since a resumed job may order the
    /// points in another way.
    std::span<double> results{};
    Index state_words = 0;  ///< With 0, the results are the state.
  };

  DeviceResults(Job::State& job, PreparedPoints& points, const Sizes& sizes)
      : job_(job),
        points_(points),
        runtime_(*points.runtime),
        pairs_(sizes.pairs),
        results_(sizes.results),
        own_state_(sizes.state_words > 0),
        state_words_(own_state_ ? sizes.state_words : std::ssize(sizes.results)) {}

  /// Collective. It comes once the points have their order for this pass.
  virtual void prepare() = 0;
  /// Turns the merged state into the results.
  virtual void conclude() {}

  Job::State& job_;
  PreparedPoints& points_;
  const Runtime& runtime_;

 private:
  double pairs_;
  std::span<double> results_;
  bool own_state_;
  Index state_words_;
  Buffer state_{};
  bool computed_ = false;
};

/// Collective. Refuses values on the device, the same on every rank, that have overflowed.
void refuse_unless_finite(const Runtime& runtime, const double* values, Index count);

/// Copies words from the device to where the caller wants them, if anywhere.
void copy_out(const Runtime& runtime, const void* from, Index words, void* to);

}  // namespace pairsum::engine
