// Products in about linear time at one to three features. Between boxes that lie apart D is smooth,
// and a few proxies can stand for all points of a box. The weights go up the sources' tree, the
// ordinary kernels compute proxies against proxies in float64, and the sums come down the targets'.
//
// A unit of work is a strip of targets, which one rank completes. It adds the same integers to the
// sums on any rank and in any launch.
#pragma once

#include <array>
#include <deque>

#include "engine/far_field/held_slots.hpp"
#include "engine/far_field/pairing.hpp"
#include "engine/schedule/rounds.hpp"
#include "engine/strategies/strategy.hpp"

namespace pairsum::engine {

/// It serves `WeightedSum` alone.
class FarField final : public Strategy {
 public:
  static constexpr const char* kName = "far-field";
  static constexpr const char* kMethod = " by interpolation";

  /// Whether it is forced, or the problem is so large that ordering it and planning cost little.
  static bool is_worth_trying(const PreparedPoints& points);

  /// Collective. It refuses a metric or a number of features that it cannot serve.
  explicit FarField(const PreparedPoints& points);

  /// Collective. Sets whether the next products need only be right in norm.
  void aim(bool in_norm);
  /// Collective. Whether it is forced, has `begun`, or is then clearly faster than the pairs.
  bool pays(Job::State& job, bool begun);

  void describe(Report& report, Index total_columns) const override;
  [[nodiscard]] std::string method() const override { return kMethod; }
  [[nodiscard]] Index workspace_bytes(Index count, Index total_columns) const override;
  void release_workspace() override;
  [[nodiscard]] double error() const override;
  [[nodiscard]] Intervals all_units() const override;
  void accumulate(Job::State& job, Reduction& reduction,
                  const std::optional<Partial>& saved) override;

 private:
  struct Plan {
    Pairing pairing;
    std::vector<Index> work_before{};  ///< By strip, in near entries.
    Index reached = 0;
    std::vector<std::optional<FarTasks>> kept{};  ///< By strip.
    Range launched{};  ///< The strips of `tasks`, which the next product is likely to want again.
    FarTasks tasks{};  ///< Between places.
    std::deque<HeldSlots> held{};  ///< As `PreparedPoints::sets`.
  };

  [[nodiscard]] const ProxyTree& targets() const { return trees_.back(); }
  [[nodiscard]] const ProxyTree& sources() const { return trees_.front(); }
  [[nodiscard]] Index strips() const { return std::ssize(targets().strips); }
  /// Collective. For the present order and aim.
  Plan& plan(Job::State& job);
  [[nodiscard]] Index work_of(const FarTasks& tasks, Range positions) const;
  [[nodiscard]] bool is_worth_keeping(const FarTasks& tasks) const;
  const FarTasks& tasks_of(Plan& plan, Range strips) const;
  /// Collective. The batch as the points and as the slots see it. The latter have no sums yet.
  std::pair<WeightedSum, WeightedSum> start(Plan& plan, const WeightedSum& batch);

  const PreparedPoints& points_;
  ProxyShape shape_;
  /// The slots' weights are smaller by this power of two, since interpolation magnifies them.
  double headroom_;
  std::unique_ptr<Kernel> kernel_{};
  Pace pace_;
  Index order_number_ = -1;
  std::vector<ProxyTree> trees_{};  ///< As `PreparedPoints::sets`.
  bool in_norm_ = false;
  std::array<std::optional<Plan>, 2> plans_{};  ///< By `in_norm_`.
  Buffer columns_{};
  Index column_count_ = 0;
};

}  // namespace pairsum::engine
