// Columns may be named by numbers: pandas' 0, 1, 2, or years, or wavelengths.
#include "io/number.hpp"
#include "io/table/layout.hpp"

namespace pairsum::io {

bool numbers_are_names(const Layout& layout, const Reading& reading) {
  const Record& first = layout.sample.front();
  const std::vector<Record> below = layout.rows_below(0);
  const bool unnamed_first = layout.width > 1 && first.cells[0].raw.empty();
  std::vector<double> values;
  bool integers = true;
  bool integers_below = false;
  for (std::size_t column = unnamed_first ? 1 : 0; column < layout.width; ++column) {
    if (!layout.is_numeric(column)) continue;
    const auto value = parse_number(first.cells[column].raw);
    if (!value || (!values.empty() && !(*value > values.back()))) return false;
    values.push_back(*value);
    integers &= is_integer(first.cells[column].raw);
    for (const Record& row : below) integers_below |= is_integer(row.cells[column].raw);
  }
  if (values.empty() || below.empty()) return false;
  const std::size_t count = values.size();
  const bool consecutive = integers && values.back() - values[0] == static_cast<double>(count - 1);
  const bool default_names = consecutive && values[0] == 0 && layout.delimiter != kBlanks;
  const bool indexed = unnamed_first && is_distinct(below, 0) &&
                       (default_names || !layout.is_numeric(0) || is_counter(below, 0));
  if (indexed && (consecutive || layout.is_numeric(0))) return true;
  if (default_names && !integers_below && (count > 2 || layout.surplus_rows(reading) == 1))
    return true;
  const bool years = consecutive && count > 1 && values[0] >= 1900 && values[0] < 2100;
  const bool stands_out = integers && !integers_below && count > 1 &&
                          (default_names || (below.size() > 2 && layout.delimiter != kBlanks));
  if (indexed || years || stands_out || (default_names && count > 2)) {
    refuse(reading.path,
           "line {} ({}) may be a row of data or the columns' names; give --header yes or "
           "--header no",
           first.line, shown(first.raw));
  }
  if (default_names && (count == 2 || !integers_below) && below.size() > 2) {
    note(reading.notes, reading.path,
         fmt::format("line {} ({}) is read as data; if pandas wrote it as the columns' names, "
                     "give --header yes",
                     first.line, shown(first.raw)));
  }
  return false;
}

}  // namespace pairsum::io
