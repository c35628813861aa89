#include "io/table/layout.hpp"

#include <algorithm>
#include <unordered_set>

#include "io/number.hpp"
#include "io/text.hpp"

namespace pairsum::io {

bool Layout::is_comment(const Record& record) const {
  if (!record.hashed) return false;
  const std::string_view first = record.cells[0].raw;
  if (is_missing(first)) return false;
  if (!record.fits(width) || is_numeric(0)) return true;
  if (first.size() < 2 || first[1] == ' ' || first[1] == '#') {
    // A row that was commented out would have a name without the #, as the other rows do.
    const std::string_view rest =
        first.substr(std::min(first.find_first_not_of("# "), first.size()));
    const bool in_body = body_line > 0 && record.line >= body_line;
    if (!in_body || !(is_integer(rest) || (rest.empty() && delimiter == kBlanks))) return true;
    bool numbers = false;
    for (std::size_t column = 1; column < width; ++column) {
      if (is_numeric(column) && !is_number(record.cells[column].raw)) return true;
      numbers |= is_numeric(column);
    }
    return !numbers;
  }
  // What remains is a name such as #12 or #ff0000, if the line has the numbers of a row.
  bool has_numeric_columns = false;
  for (std::size_t column = 1; column < width; ++column) {
    if (is_numeric(column) && is_number(record.cells[column].raw)) return false;
    has_numeric_columns |= is_numeric(column);
  }
  return has_numeric_columns;
}

std::string Layout::advice_for(std::int64_t line) const {
  if (line >= regular_line) return "";
  return fmt::format("; if the table begins on line {}, give --skip-lines {}", regular_line,
                     regular_line - 1);
}

std::vector<Record> Layout::rows_below(std::size_t index) const {
  std::vector<Record> below;
  for (std::size_t i = index + 1; i < sample.size(); ++i) {
    if (sample[i].fits(width)) below.push_back(sample[i]);
  }
  return below;
}

std::int64_t Layout::surplus_rows(const Reading& reading) const {
  if (reading.inputs.front()->role == Role::points) return 0;
  RecordScanner scanner = scanner_from(sample.front(), reading.path);
  std::int64_t count = 0;
  for (Record record; scanner.next(record);) count += is_comment(record) ? 0 : 1;
  return count - reading.point_count();
}

std::vector<ColumnKind> kinds_of(const std::vector<Record>& records, std::size_t width,
                                 bool skip_top) {
  std::vector<int> numbers(width);
  std::vector<int> words(width);
  const auto has_number = [](const Record& record) {
    return std::any_of(record.cells.begin(), record.cells.end(),
                       [](Cell cell) { return resembles_number(cell.raw); });
  };
  for (const bool hashed : {false, true}) {
    for (const Record& record : records) {
      if (record.hashed != hashed || !record.fits(width)) continue;
      if (skip_top && !has_number(record)) continue;
      skip_top = false;
      for (std::size_t column = 0; column < width; ++column) {
        const std::string_view text = record.cells[column].raw;
        numbers[column] += parse_number(text) || resembles_number(text) ? 1 : 0;
        words[column] += is_word(text) ? 1 : 0;
      }
    }
    if (!skip_top && std::any_of(numbers.begin(), numbers.end(), [](int n) { return n > 0; }))
      break;
  }
  std::vector<ColumnKind> kinds(width, ColumnKind::empty);
  for (std::size_t column = 0; column < width; ++column) {
    if (words[column] > 0) kinds[column] = ColumnKind::text;
    if (numbers[column] >= std::max(1, words[column])) kinds[column] = ColumnKind::number;
  }
  return kinds;
}

bool is_distinct(const std::vector<Record>& rows, std::size_t column) {
  std::unordered_set<std::string_view> seen;
  return std::all_of(rows.begin(), rows.end(), [&](const Record& row) {
    return column < row.cells.size() && seen.insert(row.cells[column].raw).second;
  });
}

bool is_title_of_labels(std::string_view text) {
  return is_one_of(text, {"label", "labels", "class", "cluster", "group", "species", "category",
                          "type", "target", "leiden", "louvain", "cell_type"});
}

bool is_title_of_positions(std::string_view text) {
  return is_one_of(text, {"index", "idx", "row", "rownames", "row.names", "...1"}) ||
         text.starts_with("Unnamed: ");
}

bool is_counter(const std::vector<Record>& rows, std::size_t column) {
  int next = column < rows[0].cells.size() && rows[0].cells[column].raw == "1" ? 1 : 0;
  return std::all_of(rows.begin(), rows.end(), [&](const Record& row) {
    return column < row.cells.size() && row.cells[column].raw == std::to_string(next++);
  });
}

}  // namespace pairsum::io
