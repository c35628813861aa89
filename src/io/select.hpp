// Choosing rows and columns, by name or by number.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "io/bytes.hpp"
#include "io/data.hpp"

namespace pairsum::io {

using Indices = std::vector<std::int64_t>;

/// The columns that `list` gives as names, numbers from 1, and ranges of either. `names` is empty
/// or has `count` entries.
Indices choose_columns(std::string_view list, const Strings& names, std::int64_t count,
                       const std::string& file);

/// The columns for a message, each by its name or else by its number.
std::string column_list(const Indices& columns, const Strings& names, std::size_t most = 12);

Indices all_indices(std::int64_t count);

/// It refers to the text in `names`.
std::unordered_set<std::string_view> set_of(const Strings& names);

/// Where each of `wanted` is in `names`, if all are there and neither has a name twice.
std::optional<Indices> match_names(const Strings& wanted, const Strings& names);

/// The same for columns, whose names may also differ in case and spacing. Nothing if there are
/// none.
std::optional<Indices> match_columns(const Strings& wanted, const Strings& names);

/// The column of the latitude, if the matrix has only that and a longitude.
std::optional<int> latitude_in(const Matrix& matrix);

Strings all_folded(const Strings& names);

/// Empty if `names` is.
Strings pick_names(const Strings& names, const Indices& indices);

inline const char* element_at(const MatrixView& view, std::int64_t row, std::int64_t column) {
  return static_cast<const char*>(view.data) + row * view.row_stride + column * view.column_stride;
}

/// Copies the given rows and columns, row by row.
void append_elements(Buffer& buffer, const MatrixView& view, const Indices& rows,
                     const Indices& columns);

/// The rows that it has data for.
inline MatrixView held_rows(const Matrix& matrix) {
  MatrixView view = matrix.view;
  if (matrix.own) view.rows = matrix.own->count;
  return view;
}

/// Leaves a matrix that has all rows only its `own`, if there are any.
inline void keep_own_rows(Matrix& matrix, const std::optional<OwnRows>& own) {
  matrix.own = own;
  if (own && !matrix.parse) matrix.view.data = element_at(matrix.view, own->first, 0);
}

void transpose(Matrix& matrix);

/// Keeps the given rows in the given order. Copies them unless they are consecutive.
void keep_rows(Matrix& matrix, const Indices& rows);
void keep_columns(Matrix& matrix, const Indices& columns);

}  // namespace pairsum::io
