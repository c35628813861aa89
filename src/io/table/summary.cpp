#include "io/table/summary.hpp"

#include <algorithm>
#include <cmath>

#include "core/element.hpp"
#include "io/number.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

constexpr std::size_t kLastRows = 8;

bool names_a_summary(std::string_view name) {
  return is_one_of(name, {"total", "totals", "grand total", "sum", "mean", "average", "avg",
                          "median", "std", "stdev", "standard deviation", "variance"});
}

/// These are also people and places, so one of them alone is a row like any other.
bool may_name_a_summary(std::string_view name) {
  return is_one_of(name, {"sd", "se", "sem", "min", "max", "n", "count"});
}

/// The size of a number's last digit: 0.01 for 2.50.
double last_place(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("eEdD"), text.size());
  const std::size_t mark = text.find_first_of(".,");
  const double exponent = end < text.size() ? parse_number(text.substr(end + 1)).value_or(0) : 0;
  return std::pow(10.0, exponent - (mark < end ? static_cast<double>(end - mark - 1) : 0));
}

/// Whether `record` holds each column's sum over the first `rows` rows, divided by `divisor`, with
/// too many digits for that to be chance.
bool holds_sums(const Record& record, const Indices& columns, const MatrixView& values, Index rows,
                double divisor) {
  constexpr double kConvincingOdds = 1e6;
  const Elements at(values);
  double odds = 1;
  for (Index column = 0; column < values.columns; ++column) {
    double sum = 0;
    double magnitude = 0;
    double spread = 0;
    for (Index row = 0; row < rows; ++row) {
      sum += at(row, column);
      magnitude += std::abs(at(row, column));
      spread += std::abs(at(row, column) - at(0, column));
    }
    const double value = at(rows, column);
    const double slack =
        last_place(record.cells[columns[column]].raw) / 2 + 1e-12 * magnitude / divisor;
    if (!(std::abs(sum / divisor - value) <= slack)) return false;
    if (value != 0) odds *= std::max(1.0, spread / divisor / slack);
  }
  return odds >= kConvincingOdds;
}

}  // namespace

void SummaryWatch::add(const Record& row) {
  const std::string_view name = layout_.width > 1 ? row.cells[0].raw : "";
  if (!name.empty() && !is_digit(name[0]) && (names_a_summary(name) || may_name_a_summary(name))) {
    ++uses_[folded(name)];
  }
  if (last_.size() == kLastRows) last_.pop_front();
  last_.push_back({row.raw, name, row.line});
}

void SummaryWatch::check_names() const {
  const auto other = std::find_if(last_.rbegin(), last_.rend(), [this](const Row& row) {
    const auto uses = uses_.find(folded(row.name));
    return uses == uses_.end() || uses->second > 1;
  });
  const auto count = other - last_.rbegin();
  // A table may also have nothing but such rows, as min and max.
  if (count == 0 || (count == 1 && !names_a_summary(last_.back().name))) return;
  if (other == last_.rend() && last_.size() < kLastRows && !names_a_summary(last_.back().name))
    return;
  refuse(reading_.path,
         "line {} looks like a summary of the rows above it; delete it{}, or rename it if it is a "
         "row like the others",
         other.base()->line, count > 1 ? " and those below it" : "");
}

void SummaryWatch::check_values(const MatrixView& values) const {
  constexpr Index kFewestAbove = 3;
  for (Index i = 0; i < std::ssize(last_); ++i) {
    const Index above = values.rows - std::ssize(last_) + i;
    if (above < kFewestAbove) continue;
    Record row;
    RecordScanner(last_[i].raw, last_[i].line, layout_.delimiter, reading_.path).next(row);
    if (!row.fits(layout_.width)) continue;
    const Indices& columns = layout_.columns.front();
    if (holds_sums(row, columns, values, above, 1)) {
      refuse(reading_.path,
             "line {} ({}) looks like a summary: it holds the sums of the rows above it; delete "
             "it, or move it to the top if it is a row like the others",
             row.line, shown(row.raw));
    }
    if (holds_sums(row, columns, values, above, static_cast<double>(above))) {
      note(reading_.notes, reading_.path,
           fmt::format("line {} ({}) holds the means of the rows above it, and is read as a row; "
                       "if it is a summary, delete it",
                       row.line, shown(row.raw)));
      return;
    }
  }
}

}  // namespace pairsum::io
