// What files are read into.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_device.hpp"
#include "core/synthetic.hpp"
#include "pairsum/matrix.hpp"

namespace pairsum::io {

/// Many short UTF-8 strings in one allocation.
class Strings {
 public:
  void push_back(std::string_view text) {
    text_.append(text);
    ends_.push_back(text_.size());
  }
  std::int64_t size() const { return static_cast<std::int64_t>(ends_.size()); }
  bool empty() const { return ends_.empty(); }
  std::string_view operator[](std::int64_t index) const {
    const auto at = static_cast<std::size_t>(index);
    const std::size_t begin = at == 0 ? 0 : ends_[at - 1];
    return std::string_view(text_).substr(begin, ends_[at] - begin);
  }
  std::string_view joined() const { return text_; }
  bool operator==(const Strings&) const = default;

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

/// The rows that one of several ranks has read.
struct OwnRows {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::uint64_t origin = 0;  ///< Differs if ranks have chosen other columns.

  void note_columns(const std::vector<std::int64_t>& columns) {
    for (const std::int64_t column : columns) origin = random_word(origin, column);
  }
};

struct Matrix {
  MatrixView view;                      ///< `view.name` is the file as the user named it.
  std::shared_ptr<const void> owner{};  ///< Keeps `view.data` alive.
  bool one_dimensional = false;         ///< Stored as N values rather than as N × 1.
  bool mapped = false;                  ///< A file mapping: only the rows touched are read.
  Strings row_names{};                  ///< Empty if the file has none.
  Strings column_names{};               ///< Of the columns in `view`; empty if the file has none.
  std::optional<OwnRows>
      own{};  ///< If set, the view has the whole shape but only these rows' data.
  /// If set, the view has the whole shape and no data, and this gives any of its rows.
  std::function<Matrix(Range)> parse{};
};

struct Labels {
  static constexpr std::int32_t kMissing = -1;

  std::vector<std::int32_t> codes;  ///< For each row, an index into `names`, or `kMissing`.
  std::vector<std::string> names;   ///< UTF-8, each in use, in natural order: 2 before 10.
  std::string source;               ///< The file as the user named it.
  /// If set, it has only these rows, and its names wait for `join_names`.
  std::optional<OwnRows> own{};
};

}  // namespace pairsum::io
