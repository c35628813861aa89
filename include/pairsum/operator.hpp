#pragma once

#include <cstdint>
#include <memory>

#include "pairsum/context.hpp"
#include "pairsum/error.hpp"
#include "pairsum/export.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"
#include "pairsum/report.hpp"

namespace pairsum {

/// The matrix D(targets, points), never stored. It copies the points to the GPUs once, and then
/// applies to any number of alphas.
///
/// Rank 0's matrices count. The other ranks pass either empty views or the same points. In the
/// second case a sharded operator lets each read its own share, and compares only a few rows.
class PAIRSUM_API Operator {
 public:
  Operator(const Context& context, const MatrixView& points, const Options& options = {});
  Operator(const Context& context, const MatrixView& targets, const MatrixView& points,
           const Options& options = {});
  Operator(Operator&&) noexcept;
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  /// Writes y = D·alpha, which has `targets()` rows and alpha's columns, and returns the sum of
  /// all of y. An empty alpha on rank 0 stands for one column of ones.
  double apply(const MatrixView& alpha, const Output& y);

  [[nodiscard]] std::int64_t targets() const;
  [[nodiscard]] std::int64_t points() const;
  [[nodiscard]] std::int64_t dim() const;
  /// Describes the set-up and the latest product.
  [[nodiscard]] Report report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pairsum
