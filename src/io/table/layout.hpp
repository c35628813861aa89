// What a table's first lines say about it. docs/formats.md lists the rules: dialect.cpp has those
// for the delimiter and the decimal mark, and header.cpp those for the lines above the rows.
#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "io/columns.hpp"
#include "io/table/records.hpp"

namespace pairsum::io {

struct Layout {
  std::string_view text;  ///< Without the lines that --skip-lines names.
  std::int64_t first_line = 1;
  char delimiter = ',';
  std::size_t width = 0;
  std::vector<Record> sample;  ///< The first records; after `find_header`, the first rows.
  Schema schema;

  std::int64_t header_line = 0;        ///< 0 without a header.
  std::int64_t last_line_above = -1;   ///< Of the titles and the header.
  std::int64_t body_line = INT64_MAX;  ///< Where the lines above the rows end.

  bool is_numeric(std::size_t column) const {
    return schema.columns[column].kind == Column::Kind::number;
  }
  /// Whether it has the table's width, and a number in each column of numbers.
  bool is_row(const Record& record) const;
  bool is_comment(const Record& record) const;

  /// For a message about a line: how to skip it if it lies above the table, and otherwise nothing.
  std::string advice_for(std::int64_t line) const;
  [[noreturn]] void refuse_width(const Record& record, const std::string& file) const;

  /// The lines from `line` to the end of the text that are neither empty nor comments.
  std::int64_t count_records(std::int64_t line, const std::string& file) const;

  /// Whether a line gives the size of a table of `rows` rows, as in word2vec's text and .pts.
  bool is_size(const Record& record, std::int64_t rows) const;
};

/// Sets the text, the delimiter, the width and the sample.
Layout find_dialect(std::string_view text, std::int64_t first_line, const Reading& reading);

/// Sets the rest, and takes titles, comments and the header out of the sample.
void find_header(Layout& layout, const Reading& reading);

/// The decimal mark of the columns that are read as numbers.
char find_decimal(const Layout& layout, const Indices& columns, const Reading& reading);

struct ColumnSums {
  std::int64_t count = 0;
  double first = 0;
  double sum = 0;
  double magnitude = 0;
  double spread = 0;  ///< About the first value.

  void add(double value) {
    if (count++ == 0) first = value;
    sum += value;
    magnitude += std::abs(value);
    spread += std::abs(value - first);
  }
};

/// Refuses `last_rows` that sum up those above them, and so are no points. `values` are the
/// table's, below the `dropped` rows. Where the user has `chosen` the columns, means that begin
/// with a number are a point.
void refuse_summary(const Layout& layout, const std::vector<Record>& last_rows,
                    const std::vector<ColumnSums>& dropped, const MatrixView& values,
                    const Indices& columns, bool chosen);

/// Counts the kinds of cell in a column.
class Census {
 public:
  void add(std::string_view cell);
  void add_word(std::string_view cell);

  /// A few bad cells do not turn a column into text, and neither do words among fractions, such
  /// as "n.d.". They are errors.
  bool is_numeric() const {
    if (fractions_) return !several_words_ || 9 * numbers_ >= words_;
    return numbers_ > 0 && numbers_ >= words_;
  }
  Column column() const;

 private:
  std::int64_t numbers_ = 0;
  std::int64_t words_ = 0;
  std::string_view first_word_;
  bool several_words_ = false;
  bool booleans_ = true;
  bool integers_ = true;
  bool fractions_ = false;
};

/// Describes the columns by the records of the right width.
std::vector<Column> survey(const std::vector<Record>& records, std::size_t width);

inline bool wants_only_labels(const Reading& reading) {
  return reading.inputs.front()->role == Role::labels;
}

}  // namespace pairsum::io
