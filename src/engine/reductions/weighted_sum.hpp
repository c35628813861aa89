// The reduction y = D·alpha, or its logarithm, for one batch of alpha's columns.
#pragma once

#include "engine/reductions/gradient.hpp"
#include "engine/reductions/weights.hpp"
#include "engine/second_pass/second_pass.hpp"

namespace pairsum::engine {

/// A product with any number of columns.
struct ProductRequest {
  Alpha alpha{};
  Destination y{};
  std::optional<Destination> gradient{};  ///< For one column.
  /// Takes the place of `y`. Such sums need only be right in norm, and get no second pass. Every
  /// rank gets all rows.
  Rows* y_vectors = nullptr;

  /// Whether a column's total is its quadratic form, and there is no y.
  [[nodiscard]] bool forms() const { return alpha.source != nullptr; }
};

/// A column's results are its total, and then its lines in the input's order. The total is NaN
/// while some rows are marked. A finished quadratic form has only that, and a log-sum's says
/// whether there is any weight.
class WeightedSumReduction final : public Reduction {
 public:
  /// The batch starts at alpha's column `first`.
  WeightedSumReduction(Job::State& job, const PreparedPoints& points, const Strategy& strategy,
                       BatchMemory& memory, Weights& weights, const ProductRequest& request,
                       Index first);

  [[nodiscard]] std::string name() const override {
    return request_.gradient ? "gradient" : "sums";
  }
  [[nodiscard]] std::string method() const override { return strategy_.method(); }
  [[nodiscard]] Index columns() const override { return count_; }
  [[nodiscard]] Index column_words() const override;
  [[nodiscard]] double pairs(Index columns) const override;
  void start(const std::optional<Partial>& saved) override;
  [[nodiscard]] std::vector<StatePart> parts() const override;
  [[nodiscard]] Cargo cargo() const override;
  [[nodiscard]] std::vector<std::int64_t> unit_exponents() const override;
  [[nodiscard]] Epilogue epilogue() const override;
  void finish() override;
  [[nodiscard]] Entry entry() const override;
  [[nodiscard]] bool restore(Entry entry) override;

  /// Collective, after the pass. Settles the marked rows, writes the outputs, and returns the
  /// columns' totals.
  std::vector<double> complete();

 private:
  /// Whether the pass sums the gradient beside y.
  [[nodiscard]] bool sums_gradient() const;
  [[nodiscard]] Sums y_sums() const;
  /// Of this rank.
  [[nodiscard]] Index rows() const { return points_.targets().held.size(); }
  /// The results take the place of the sums' first limbs.
  [[nodiscard]] Rows lines() const;
  [[nodiscard]] Rows y_lines() const {
    return lines().part({lines().columns() - count_, lines().columns()});
  }
  [[nodiscard]] SecondPass second_pass(const Rows& y) const;
  [[nodiscard]] bool writes_early() const;
  void write(bool with_y) const;
  void add_tops();
  void settle(const std::vector<Index>& columns);
  [[nodiscard]] double total_of(Index column) const;

  Job::State& job_;
  const PreparedPoints& points_;
  const Runtime& runtime_;
  const Strategy& strategy_;
  BatchMemory& memory_;
  Weights& weights_;
  const ProductRequest& request_;
  Index first_;
  Index count_;
  ColumnArrays batch_{};
  std::optional<GradientSums> gradient_{};
  std::span<const Column> columns_{};  ///< On the host.
  std::vector<double> totals_{};
  bool written_ = false;
};

}  // namespace pairsum::engine
