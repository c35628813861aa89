#include "cli/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace pairsum::cli {
namespace {

constexpr std::size_t kMostCellCharacters = 48;

// fmt knows which characters are wide, but tells only through its padding.
std::size_t display_width(const std::string& text) {
  const std::size_t room = 2 * text.size() + 1;
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", std::round(seconds * 1e6) / 1e3);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  if (seconds < 7200) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

Table::Table(const std::vector<std::string>& header, std::size_t text_columns)
    : text_columns_(text_columns) {
  add(header);
}

void Table::add(const std::vector<std::string>& cells) {
  rows_.emplace_back();
  for (const std::string& cell : cells)
    rows_.back().push_back(printable(cell, kMostCellCharacters));
}

std::string Table::text(std::int64_t of_rows) const {
  std::vector<std::size_t> widths(rows_.front().size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(row[i]));
    }
  }
  std::string result;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      line += (i < text_columns_ ? row[i] + padding : padding + row[i]) + "  ";
    }
    result += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  if (const std::int64_t cut = of_rows + 1 - std::ssize(rows_); cut > 0) {
    result += fmt::format("... and {} more; --json lists them all\n", cut);
  }
  return result;
}

}  // namespace pairsum::cli
