// The steps of the solver's vector algebra. Vectors are laid out as [column][place].
#pragma once

#include "core/arithmetic.hpp"
#include "core/step.hpp"

namespace pairsum::solver {

struct VectorShape {
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
};

struct Mix {
  double add = 0;
  double keep = 1;
};

/// y = add·x + keep·y. A term whose factor is 0 is not read. An index is an element.
struct MixVectors {
  VectorShape shape{};
  const Mix* mixes = nullptr;  ///< For each column.
  const double* x = nullptr;
  double* y = nullptr;

  [[nodiscard]] Index indices() const { return shape.columns * shape.stride; }

  PAIRSUM_HD void operator()(Index i) const {
    const Mix mix = mixes[i / shape.stride];
    y[i] = (mix.add != 0 ? mix.add * x[i] : 0) + (mix.keep != 0 ? mix.keep * y[i] : 0);
  }
};

/// An index is a run of a column.
struct ReduceRuns {
  /// Σ x·y, Σ x, or the largest size in x, which is not finite if any is not.
  enum class Kind { dot, sum, largest };

  VectorShape shape{};
  Index length = 0;  ///< Of a run.
  Kind kind = Kind::dot;
  const double* x = nullptr;
  const double* y = nullptr;
  double* results = nullptr;

  [[nodiscard]] PAIRSUM_HD Index runs() const { return ceil_div(shape.rows, length); }
  [[nodiscard]] Index indices() const { return shape.columns * runs(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index start = i / runs() * shape.stride;
    const Range rows = run_of(i % runs(), length, shape.rows);
    double result = 0;
    for (Index at = start + rows.begin; at < start + rows.end; ++at) {
      if (kind != Kind::largest) {
        result += kind == Kind::dot ? x[at] * y[at] : x[at];
      } else if (bits_of(fabs(x[at])) > bits_of(result)) {
        result = fabs(x[at]);
      }
    }
    results[i] = result;
  }
};

/// Adds to each column its offset, in any layout. An index is an element.
struct ShiftColumns {
  double* values = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 0;
  const double* offsets = nullptr;

  [[nodiscard]] Index indices() const { return rows * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    values[i / columns * row_stride + i % columns * column_stride] += offsets[i % columns];
  }
};

/// Random signs for some rows of any number, which depend on the row and the column alone. An index
/// is an element.
struct DrawSigns {
  double* signs = nullptr;
  Range rows{};
  Index columns = 0;
  Index stride = 0;
  Index seed = 0;

  [[nodiscard]] Index indices() const { return rows.size() * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    const std::uint64_t word = checksum_term(rows.begin + i / columns, seed + i % columns);
    signs[i % columns * stride + i / columns] = (word >> 63U) != 0 ? 1 : -1;
  }
};

/// Adds logarithms in fixed point. An index is a value.
struct AddLogs {
  const double* values = nullptr;
  Index count = 0;
  Index stride = 0;
  double scale = 0;
  std::int64_t* sum = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index i) const {
    atomic_add(sum, ::llrint(scale * ::log(values[i * stride])));
  }
};

}  // namespace pairsum::solver

namespace pairsum {
PAIRSUM_STEP(solver::MixVectors);
PAIRSUM_STEP(solver::ReduceRuns);
PAIRSUM_STEP(solver::ShiftColumns);
PAIRSUM_STEP(solver::DrawSigns);
PAIRSUM_STEP(solver::AddLogs);
}  // namespace pairsum
