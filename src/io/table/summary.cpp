// Rows at the end of a table that sum up those above them.
#include <algorithm>
#include <cmath>

#include "core/element.hpp"
#include "io/number.hpp"
#include "io/table/layout.hpp"

namespace pairsum::io {
namespace {

/// The size of a number's last digit: 0.01 for 2.50.
double last_place(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("eEdD"), text.size());
  const std::size_t mark = text.find_first_of(".,");
  const double exponent = end < text.size() ? parse_number(text.substr(end + 1)).value_or(0) : 0;
  return std::pow(10.0, exponent - (mark < end ? static_cast<double>(end - mark - 1) : 0));
}

/// Whether `record` holds each column's sum over the dropped rows and `rows` more, divided by
/// `divisor`, with too many digits for that to be chance.
bool holds_sums(const Record& record, const Indices& columns,
                const std::vector<ColumnSums>& dropped, const MatrixView& values, Index rows,
                double divisor) {
  constexpr double kConvincingOdds = 1e6;
  const Elements at(values);
  double odds = 1;
  for (Index column = 0; column < values.columns; ++column) {
    ColumnSums above = dropped[column];
    for (Index row = 0; row < rows; ++row) above.add(at(row, column));
    const double value = at(rows, column);
    const double slack =
        last_place(record.cells[columns[column]].raw) / 2 + 1e-12 * above.magnitude / divisor;
    if (!(std::abs(above.sum / divisor - value) <= slack)) return false;
    if (value != 0) odds *= std::max(1.0, above.spread / divisor / slack);
  }
  return odds >= kConvincingOdds;
}

bool names_a_summary(std::string_view name) {
  return is_one_of(name, {"total", "totals", "grand total", "sum", "mean", "average", "avg",
                          "median", "std", "stdev", "standard deviation", "variance"});
}

/// These are also people and places, so they count only below a summary.
bool may_name_a_summary(std::string_view name) {
  return is_one_of(name, {"sd", "se", "sem", "min", "max", "n", "count"});
}

}  // namespace

void refuse_summary(const Layout& layout, const std::vector<Record>& last_rows,
                    const std::vector<ColumnSums>& dropped, const MatrixView& values,
                    const Indices& columns, bool chosen) {
  constexpr Index kFewestAbove = 3;
  bool at_end = true;
  const Index gone = dropped.front().count;
  Index above = gone + values.rows;
  for (auto row = last_rows.rbegin(); row != last_rows.rend(); ++row) {
    const std::string_view name = row->cells[0].raw;
    const auto is_namesake = [&](const Record& other) {
      return other.line != row->line && other.cells[0].raw == name;
    };
    const bool named =
        at_end && names_a_summary(name) && std::ranges::none_of(layout.sample, is_namesake);
    at_end = at_end && may_name_a_summary(name);
    --above;
    const auto holds = [&](Index divisor) {
      return above >= kFewestAbove &&
             holds_sums(*row, columns, dropped, values, above - gone, static_cast<double>(divisor));
    };
    const bool sums = holds(1);
    const bool may_be_centre = is_number(name) && !sums;
    if ((may_be_centre && chosen) || !(named || sums || holds(above))) continue;
    refuse(values.name,
           "line {} looks like a summary{}; delete it and any summary below it, or if it is a row "
           "like the others, {}",
           row->line, named ? "" : ": it holds the sums or the means of the rows above it",
           may_be_centre ? "name the columns with --features or FILE:NAME" : "move it to the top");
  }
}

}  // namespace pairsum::io
