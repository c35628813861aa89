// Turns the records of a text table into numbers, and words the refusal of those that are none.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/array.hpp"
#include "io/number.hpp"
#include "io/table/layout.hpp"

namespace pairsum::io {

/// Where a record begins.
struct Start {
  const char* at;
  std::int64_t line;
};

/// It outlives the reading if the points are parsed again.
class RowParser {
 public:
  RowParser(Bytes text, Layout layout, std::string path, char decimal)
      : text_(std::move(text)),
        layout_(std::move(layout)),
        path_(std::move(path)),
        decimal_(decimal) {}

  /// Until `visit` returns false.
  template <class Visit>
  void scan(Start start, Visit visit) const {
    constexpr std::ptrdiff_t kResidentText = 1 << 20;
    RecordScanner scanner({start.at, layout_.text.data() + layout_.text.size()}, start.line,
                          layout_.delimiter, path_);
    Record record;
    const auto release = [&] {
      // Touching a page also maps those just before it.
      const char* first = start.at - std::min(start.at - text_.data.data(), 2 * kResidentText);
      start.at = std::max(start.at, record.raw.data());
      Bytes{.data = {first, start.at}, .mapped = text_.mapped}.release_pages();
    };
    while (scanner.next(record) && visit(record)) {
      if (record.raw.data() - start.at >= kResidentText) release();
    }
    release();
  }

  /// Some `rows`, counted from the one at `start`.
  Matrix parse_again(Start start, Range rows, const Indices& columns) const {
    Buffer values(path_);
    std::int64_t row = 0;
    scan(start, [&](const Record& record) {
      if (layout_.is_comment(record)) return true;
      check_shape_of(record);
      if (row >= rows.begin) add_numbers(record, columns, false, values);
      return ++row < rows.end;
    });
    if (row < rows.end)
      refuse(path_, "changed while it was being read; run again once it is written");
    return dense_matrix(std::move(values).finish(), ElementType::f64,
                        {static_cast<std::uint64_t>(rows.size()), columns.size()}, path_);
  }

  void check_shape_of(const Record& record) const {
    if (record.unclosed || (record.multiline && hides_rows(record))) {
      refuse(path_, "line {} opens a quote that it does not close; close or remove it{}",
             record.line, layout_.advice_for(record.line));
    }
    if (!record.fits(layout_.width)) layout_.refuse_width(record, path_);
  }

  void add_numbers(const Record& record, const Indices& columns, bool logarithms,
                   Buffer& buffer) const {
    char* next = buffer.extend(columns.size() * sizeof(double));
    for (const std::int64_t column : columns) {
      double value = parse_short_decimal(record.cells[column].raw, decimal_);
      if (std::isnan(value)) value = parse_cell(record, column, logarithms);
      std::memcpy(next, &value, sizeof value);
      next += sizeof value;
    }
  }

  std::string place(std::int64_t line, std::int64_t column) const {
    const Strings& names = layout_.schema.names;
    const bool named = !names.empty() && !names[column].empty();
    return fmt::format("line {}, column {}{}", line, column + 1,
                       named ? " (" + shown(names[column]) + ")" : "");
  }

  [[noreturn]] void refuse_cell(std::int64_t line, std::int64_t column,
                                std::string_view text) const {
    std::string problem = shown(text) + " is not a number; correct it";
    if (is_missing(text)) {
      problem = (text.empty() ? "the cell is empty" : shown(text) + " is a missing value") +
                "; fill it in, delete the row";
    } else if (parse_number(text, decimal_)) {
      problem = shown(text) + " is not finite; correct it, delete the row";
    } else if (is_number(text)) {
      problem =
          fmt::format("{} does not fit the decimal {} of the table; correct it, give --decimal",
                      shown(text), decimal_ == '.' ? "point" : "comma");
    } else if (resembles_number(text)) {
      problem = shown(text) + " is not a plain number; remove units, brackets and digit grouping";
    }
    if (line == layout_.sample[0].line && !is_missing(text)) {
      problem += layout_.header_line == 0 ? ", give --header yes if the line is a header"
                                          : ", start the line with # if it is no row";
    }
    refuse(path_, "{}: {}, or choose other columns with --features{}", place(line, column), problem,
           layout_.advice_for(line));
  }

 private:
  /// Whether two stray quotes, such as ditto marks, have made one record of several rows.
  bool hides_rows(const Record& record) const {
    std::string text(record.raw);
    std::replace(text.begin(), text.end(), '"', '\'');
    RecordScanner scanner(text, record.line, layout_.delimiter, path_);
    for (Record line; scanner.next(line);) {
      if (!layout_.is_row(line) || line.count(is_number) == 0) return false;
    }
    return true;
  }

  double parse_cell(const Record& record, std::int64_t column, bool logarithm) const {
    const std::string_view text = record.cells[column].raw;
    const std::optional<double> number = parse_number(text, decimal_);
    // A column of text is read as numbers only where the user has named it.
    const double value = number                       ? *number
                         : layout_.is_numeric(column) ? NAN
                                                      : parse_boolean(text).value_or(NAN);
    if (logarithm && value == -HUGE_VAL) return value;
    if (!std::isfinite(value)) refuse_cell(record.line, column, text);
    if (loses_digits(text, value)) {
      refuse_lost_digits(path_, fmt::format("{}: {}", place(record.line, column), shown(text)));
    }
    return value;
  }

  Bytes text_;
  Layout layout_;
  std::string path_;
  char decimal_;
};

}  // namespace pairsum::io
