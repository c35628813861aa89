// Rows at the end of a table that sum up those above them, and so are no points.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "io/table/layout.hpp"

namespace pairsum::io {

class SummaryWatch {
 public:
  SummaryWatch(const Layout& layout, const Reading& reading) : layout_(layout), reading_(reading) {}

  void add(const Record& row);

  /// Refuses last rows that are called Total, Mean or the like, unless other rows have such a
  /// label.
  void check_names() const;
  /// Refuses a last row, of any name, that holds the sums of the first input's `values` above it.
  /// One that holds their means is noted, since it may be a point whose gaps were filled in.
  void check_values(const MatrixView& values) const;

 private:
  struct Row {
    std::string_view raw;
    std::string_view name;
    std::int64_t line;
  };

  const Layout& layout_;
  const Reading& reading_;
  std::deque<Row> last_;
  std::map<std::string, std::int64_t> uses_;  ///< Of each name of a summary, folded.
};

}  // namespace pairsum::io
