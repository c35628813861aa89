#include "cli/text.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

namespace pairsum::cli {
namespace {

constexpr std::size_t kMostCellCharacters = 48;

struct Character {
  std::uint32_t code = 0;
  std::size_t bytes = 0;  // 0 where the text is not UTF-8
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                      std::ssize(text), &code);
  if (bytes <= 0) return {};
  return {static_cast<std::uint32_t>(code), static_cast<std::size_t>(bytes)};
}

// Controls; line separators and changes of direction; and the two that XML forbids.
bool is_unsafe(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

// fmt knows which characters are wide, but tells only through its padding.
std::size_t display_width(const std::string& text) {
  const std::size_t room = 2 * text.size() + 1;
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

}  // namespace

std::string printable(std::string_view text, std::size_t most) {
  std::string result;
  std::vector<std::size_t> starts;
  while (!text.empty()) {
    starts.push_back(result.size());
    const Character character = first_character(text);
    if (character.bytes > 0 && !is_unsafe(character.code)) {
      result += text.substr(0, character.bytes);
    } else if (character.bytes > 1) {
      result += fmt::format("\\u{:04x}", character.code);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(character.bytes, 1));
  }
  if (starts.size() <= most) return result;
  // Long names often differ only at their ends.
  return result.substr(0, starts[most / 2]) + "..." +
         result.substr(starts[starts.size() - (most + 1) / 2]);
}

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
