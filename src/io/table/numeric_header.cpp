// Columns may be named by numbers: pandas' 0, 1, 2, or years, or wavelengths.
#include <algorithm>
#include <cmath>
#include <functional>

#include "io/number.hpp"
#include "io/table/layout.hpp"

namespace pairsum::io {
namespace {

[[noreturn]] void refuse_first_line(const Record& first, const Reading& reading) {
  refuse(
      reading.path,
      "line {} ({}) may be a row of data or the columns' names; give --header yes or --header no",
      first.line, shown(first.raw));
}

std::optional<double> number_in(const Cell& cell) {
  const auto value = parse_number(cell.raw);
  return value ? value : parse_number(cell.raw, ',');
}

/// How a first line differs from the rows below it.
class Contrast {
 public:
  Contrast(const Record& first, const std::vector<Record>& below, std::size_t width) {
    for (std::size_t column = 0; column < width; ++column) {
      const Cell& cell = first.cells[column];
      if (const auto value = number_in(cell)) {
        add_number(cell, *value, below, column);
      } else if (is_word(cell.raw)) {
        const bool once = std::none_of(below.begin(), below.end(), [&](const Record& row) {
          return row.cells[column].raw == cell.raw;
        });
        has_text_ = true;
        known_label_ |= !once;
        lone_label_ |= once && !is_distinct(below, column);
        title_ |= once && is_title_of_labels(cell.raw);
      }
    }
  }

  /// No table of data is likely to begin so.
  [[nodiscard]] bool is_strong() const {
    if (values_.empty() || known_label_) return false;
    if (quoted_ || title_) return true;
    return is_axis() && far_ && (lone_label_ || (has_text_ && values_.size() > 2));
  }

  [[nodiscard]] bool is_doubtful() const {
    return !known_label_ && is_axis() && (lone_label_ || far_ || is_grid());
  }

  [[nodiscard]] bool has_integers_above_fractions() const { return !values_.empty() && integers_; }

 private:
  void add_number(const Cell& cell, double value, const std::vector<Record>& below,
                  std::size_t column) {
    constexpr double kFar = 10;  // times the range of the column
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    for (const Record& row : below) {
      const Cell& under = row.cells[column];
      quoted_ &= !under.quoted;
      integers_ &= !is_integer(under.raw);
      if (const auto number = number_in(under)) {
        least = std::min(least, *number);
        most = std::max(most, *number);
      }
    }
    values_.push_back(value);
    quoted_ &= cell.quoted;
    integers_ &= is_integer(cell.raw);
    far_ &= below.size() > 2 && std::max(least - value, value - most) > kFar * (most - least);
  }

  /// Wavelengths, times and the like rise or fall from each column to the next.
  [[nodiscard]] bool is_axis() const {
    const auto never = [this](auto step) {
      return std::adjacent_find(values_.begin(), values_.end(), step) == values_.end();
    };
    return values_.size() > 1 && (never(std::greater_equal()) || never(std::less_equal()));
  }

  [[nodiscard]] bool is_grid() const {
    constexpr std::size_t kConvincing = 5;
    const double step = values_[1] - values_[0];
    const auto uneven = [step](double a, double b) { return std::abs((b - a) / step - 1) > 0.1; };
    return values_.size() >= kConvincing &&
           std::adjacent_find(values_.begin(), values_.end(), uneven) == values_.end();
  }

  std::vector<double> values_;
  bool quoted_ = true;    ///< Its numbers are in quotes and those below are not, as R writes names.
  bool integers_ = true;  ///< Its numbers are integers, and none below is.
  bool far_ = true;       ///< Each of its numbers lies far outside those below.
  bool has_text_ = false;
  bool known_label_ = false;  ///< A row below has its text too.
  bool lone_label_ = false;   ///< No other row has its text, though labels repeat in that column.
  bool title_ = false;
};

/// pandas' 0, 1, 2, and years.
bool counts_columns(const Layout& layout, const std::vector<Record>& below,
                    const Reading& reading) {
  const Record& first = layout.sample.front();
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
  if (values.empty()) return false;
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
    refuse_first_line(first, reading);
  }
  if (default_names && (count == 2 || !integers_below) && below.size() > 2) {
    note(reading.notes, reading.path,
         fmt::format("line {} ({}) is read as data; if pandas wrote it as the columns' names, "
                     "give --header yes",
                     first.line, shown(first.raw)));
  }
  return false;
}

}  // namespace

bool numbers_are_names(const Layout& layout, const Reading& reading) {
  const Record& first = layout.sample.front();
  const std::vector<Record> below = layout.rows_below(0);
  if (below.empty()) return false;
  if (counts_columns(layout, below, reading)) return true;
  const Contrast contrast(first, below, layout.width);
  if (contrast.is_strong()) refuse_first_line(first, reading);
  if (contrast.is_doubtful()) {
    note(reading.notes, reading.path,
         fmt::format("line {} ({}) is read as data; if it names the columns, give --header yes",
                     first.line, shown(first.raw)));
  }
  return false;
}

void check_second_level(const Layout& layout, const Reading& reading) {
  const Record& first = layout.sample.front();
  const std::vector<Record> below = layout.rows_below(0);
  if (reading.request.table.header || !first.fits(layout.width) || below.empty()) return;
  const std::string doubt = fmt::format(
      "the header repeats names, so line {} ({}) may be its second level; give --skip-lines {} "
      "--header yes if it is, or only --header yes if it is a row",
      first.line, shown(first.raw), first.line - 1);
  const Contrast contrast(first, below, layout.width);
  if (below.size() > 1 && contrast.has_integers_above_fractions())
    throw_input_error(reading.path, doubt);
  note(reading.notes, reading.path, doubt);
}

}  // namespace pairsum::io
