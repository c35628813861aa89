// What a table's first lines say about it. Three steps fill it in: dialect, header, columns.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/format.hpp"
#include "io/select.hpp"
#include "io/table/records.hpp"

namespace pairsum::io {

enum class ColumnKind : char { empty, text, number };

struct Layout {
  std::string_view text;
  std::int64_t skipped_lines = 0;  ///< By --skip-lines.
  char delimiter = ',';
  std::size_t width = 0;
  std::vector<Record> sample;  ///< The first records; after `find_header`, the first data rows.
  std::vector<ColumnKind> kinds;

  Strings names;  ///< Empty without a header.
  std::int64_t header_line = 0;
  std::int64_t body_line = 0;          ///< The first line below the header; 0 until that is found.
  std::vector<Record> comments_above;  ///< Those above the first data row.
  /// Where the table proper begins, if lines of another width precede it; otherwise 0.
  std::int64_t regular_line = 0;

  char decimal = '.';
  std::optional<std::size_t> row_names;
  /// Each is the columns that together may tell rows apart, where another file has the same rows.
  std::vector<Indices> keys;
  std::vector<Indices> columns;  ///< For each of the reading's inputs.
  Indices left_out;              ///< Columns that are no features only because they lack numbers.

  bool is_numeric(std::size_t column) const { return kinds[column] == ColumnKind::number; }
  bool is_comment(const Record& record) const;

  /// For a message about a line: how to skip it if it lies above the table, and otherwise nothing.
  std::string advice_for(std::int64_t line) const;

  /// The sample's records of the right width after the one at `index`.
  std::vector<Record> rows_below(std::size_t index) const;

  /// For labels or alpha: the rows from the sample's first on, less the number of points.
  std::int64_t surplus_rows(const Reading& reading) const;

  /// Scans from `first`, a record of the sample, to the end of the text.
  RecordScanner scanner_from(const Record& first, const std::string& file) const {
    return {{first.raw.data(), text.data() + text.size()}, first.line, delimiter, file};
  }
};

/// Sets the text, the delimiter, the width and the sample.
Layout find_dialect(std::string_view text, const Reading& reading);

/// Sets the names and the kinds, and takes titles, comments and the header out of the sample.
void find_header(Layout& layout, const Reading& reading);

/// Whether the numbers in the sample's first record name the columns. Refuses if that is unclear.
bool numbers_are_names(const Layout& layout, const Reading& reading);

/// Below a header that repeats names, the sample's first record may be a second level of names.
/// Refuses if it stands out from the rows, and otherwise notes it.
void check_second_level(const Layout& layout, const Reading& reading);

/// Sets the rest.
void assign_columns(Layout& layout, const Reading& reading);

/// The decimal mark of the columns that are read as numbers.
char find_decimal(const Layout& layout, const Indices& columns, const Reading& reading);

/// A column is numeric if it has at least as many numbers as words, so that a few bad cells are
/// reported and do not turn it into text. `skip_top` leaves out the lines before the first number.
std::vector<ColumnKind> kinds_of(const std::vector<Record>& records, std::size_t width,
                                 bool skip_top);

/// Whether the sample's cells in a column are all different, and whether they count from 0 or 1.
bool is_distinct(const std::vector<Record>& rows, std::size_t column);
bool is_counter(const std::vector<Record>& rows, std::size_t column);

/// Whether a text is a usual name for a column of labels.
bool is_title_of_labels(std::string_view text);

/// Whether it is a name that programs give to a column of row numbers.
bool is_title_of_positions(std::string_view text);

inline bool wants_only_labels(const Reading& reading) {
  return reading.inputs.front()->role == Role::labels;
}

}  // namespace pairsum::io
