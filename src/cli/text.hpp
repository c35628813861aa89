// Text for people: users' strings made harmless, quantities, and tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/message.hpp"

namespace pairsum::cli {

/// Valid UTF-8 that only draws glyphs: control characters, changes of direction and stray bytes are
/// written as escapes such as \x1b. Past `most` characters, which is at least 1, the middle becomes
/// "...".
std::string printable(std::string_view text, std::size_t most = std::string_view::npos);

using io::counted;

std::string duration_text(double seconds);

class Table {
 public:
  /// A longer table is cut here: it is for a glance, and --json has all of it.
  static constexpr std::int64_t kMostRows = 100;

  /// The first `text_columns` are aligned left, and the rest right.
  Table(const std::vector<std::string>& header, std::size_t text_columns);

  void add(const std::vector<std::string>& cells);
  /// `of_rows` is how many rows the table has when uncut.
  [[nodiscard]] std::string text(std::int64_t of_rows = 0) const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::size_t text_columns_;
};

}  // namespace pairsum::cli
