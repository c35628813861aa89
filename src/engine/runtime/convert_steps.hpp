// The steps that read the caller's matrices.
#pragma once

#include "core/arithmetic.hpp"
#include "core/element.hpp"
#include "core/step.hpp"

namespace pairsum {

/// Rounds rows of any matrix to a row-major array. An index is a run of elements.
struct ConvertRows {
  Elements from{};
  Range rows{};
  Index columns = 0;
  Reals to{};  ///< Null if only the checksum is wanted.
  Index to_stride = 0;
  std::int64_t* checksum = nullptr;  ///< Optional.
  Index run = 16;

  [[nodiscard]] Index indices() const { return ceil_div(rows.size() * columns, run); }

  PAIRSUM_HD void operator()(Index i) const {
    const Range elements = run_of(i, run, rows.size() * columns);
    std::uint64_t sum = 0;
    for (Index row = elements.begin / columns; row * columns < elements.end; ++row) {
      const Index start = row * columns;
      const Range part{elements.begin > start ? elements.begin - start : 0,
                       lesser(columns, elements.end - start)};
      sum += to.single ? convert<float>(row, part) : convert<double>(row, part);
    }
    if (checksum != nullptr) atomic_add(checksum, static_cast<std::int64_t>(sum));
  }

 private:
  /// Plain rows get loops of their own, which run at the speed of memory.
  template <class T>
  [[nodiscard]] PAIRSUM_HD std::uint64_t convert(Index row, Range part) const {
    const Index source = rows.begin + row;
    if (const auto* doubles = from.plain_row<double>(source)) {
      return copy<T>(row, part, [doubles](Index column) { return doubles[column]; });
    }
    if (const auto* floats = from.plain_row<float>(source)) {
      return copy<T>(row, part, [floats](Index column) { return floats[column]; });
    }
    return copy<T>(row, part, [this, source](Index column) { return from(source, column); });
  }

  template <class T, class Read>
  [[nodiscard]] PAIRSUM_HD std::uint64_t copy(Index row, Range part, Read read) const {
    T* const out = to.data != nullptr ? static_cast<T*>(to.data) + row * to_stride : nullptr;
    const Index start = (rows.begin + row) * columns;
    const bool checks = checksum != nullptr;
    std::uint64_t sum = 0;
    for (Index column = part.begin; column < part.end; ++column) {
      const auto value = static_cast<T>(read(column));
      if (out != nullptr) out[column] = value;
      if (checks) sum += checksum_term(start + column, value);
    }
    return sum;
  }
};
PAIRSUM_STEP(ConvertRows);

/// Finds the first element that is not finite or, if they must be `exact`, that float64 rounds. An
/// index is a run of a row.
struct FindUnfit {
  static constexpr Index kRun = 32;

  Elements from{};
  Index rows = 0;
  Index columns = 0;
  bool exact = false;
  std::uint64_t* first = nullptr;  ///< The complement of its number, or 0.

  [[nodiscard]] Index indices() const { return rows * ceil_div(columns, kRun); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index row = i / ceil_div(columns, kRun);
    const Range run = run_of(i % ceil_div(columns, kRun), kRun, columns);
    for (Index column = run.begin; column < run.end; ++column) {
      if (is_finite(from(row, column)) && !(exact && from.is_rounded(row, column))) continue;
      atomic_max(first, ~static_cast<std::uint64_t>(row * columns + column));
      return;
    }
  }
};
PAIRSUM_STEP(FindUnfit);

/// Copies a matrix's bytes to a dense one. An index is a row.
struct CopyElements {
  Elements from{};
  Index rows = 0;
  Index columns = 0;
  int bytes = 0;  ///< Of an element.
  unsigned char* to = nullptr;

  [[nodiscard]] Index indices() const { return rows; }

  PAIRSUM_HD void operator()(Index row) const {
    for (Index column = 0; column < columns; ++column) {
      memcpy(to + (row * columns + column) * bytes, from.address(row, column), bytes);
    }
  }
};
PAIRSUM_STEP(CopyElements);

}  // namespace pairsum
