// Telling the user of the lines and columns of a table that are not read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/layout.hpp"

namespace pairsum::io {

/// Counts the lines of one kind, and remembers the first few.
class LineList {
 public:
  void add(const Record& record);
  /// Notes "lines 2, 3 ('# a', ...) `what`", unless there are none.
  void tell(const Reading& reading, std::string_view what) const;

 private:
  std::vector<std::string> lines_;
  std::string first_;
  std::size_t count_ = 0;
};

/// The first rows made some columns look like text; all rows have the last word.
class LeftOutColumns {
 public:
  struct BadCell {
    std::int64_t line = 0;
    std::int64_t column = 0;
    std::string_view text;
  };

  explicit LeftOutColumns(const Layout& layout)
      : layout_(layout), columns_(layout.left_out.size()) {}

  void add(const Record& row);
  /// The first cell that is no number in a column that turned out to be numeric.
  [[nodiscard]] std::optional<BadCell> bad_cell() const;
  void tell(const Reading& reading) const;

 private:
  struct Census {
    std::int64_t numbers = 0;
    std::int64_t words = 0;
    std::int64_t booleans = 0;  ///< Among the words.
    BadCell first_other;        ///< That is no number.
  };

  const Layout& layout_;
  std::vector<Census> columns_;
  std::int64_t rows_ = 0;
};

}  // namespace pairsum::io
