// Writing results and neighbours as NumPy's files or as text tables.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/atomic_file.hpp"
#include "io/data.hpp"

namespace pairsum::io {

/// Borrowed numbers, and what a text table shows beside them.
struct Result {
  const double* values = nullptr;  ///< Row-major.
  std::int64_t rows = 0;
  std::int64_t columns = 1;
  bool one_dimensional = false;             ///< In .npy the shape is (rows,).
  std::vector<std::string> column_names{};  ///< One for each column of a text table.
  const Strings* row_names = nullptr;       ///< Null, empty, or one for each row written.
  const Labels* labels = nullptr;           ///< One for each of `rows`: a column "label" in text.
  /// As in `Inputs`. Unless `kept_rows` is empty, `file_rows` rows are written, in the input's
  /// order, and the dropped ones hold NaN.
  std::span<const std::int64_t> kept_rows{};
  std::int64_t file_rows = 0;
  std::string row_names_title{};  ///< Empty is the unnamed index column of pandas and R.
  std::string labels_title = "label";
  /// A long result may be written as several parts, in order. These count the other parts' rows.
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  std::int64_t first_name = 0;  ///< In the input's file, the number of its first row.
  bool integers = false;  ///< The values are whole, and no row is dropped. In .npy they are int64.
};

/// Borrowed lists: the neighbours of target i are those from `starts[i]` up to `starts[i + 1]`.
struct NeighbourLists {
  std::span<const std::int64_t> starts{};
  std::span<const std::int64_t> indices{};
  std::span<const double> distances{};
  std::int64_t points = 0;
  const Strings& target_names;  ///< Each is empty if its rows have none.
  const Strings& point_names;
  /// Unless the file `is_archive`, they may be written as several parts, in order. These count
  /// the other parts' targets.
  std::int64_t targets_before = 0;
  std::int64_t targets_after = 0;
};

struct TextStyle {
  char delimiter;
  bool terminal;  ///< Whether it is a device, which may obey the control characters in a label.

  [[nodiscard]] std::string field(std::string_view text) const;
};

/// An output whose name gives its format: .npy, .csv, tab-separated .tsv and .txt, or .npz.
class ResultFile {
 public:
  /// Throws InputError if the name fits no format or cannot be written: construct it early. Only
  /// a file for neighbours takes `archives`.
  explicit ResultFile(const std::string& path, bool archives = false);

  [[nodiscard]] bool is_array() const { return format_ == "npy"; }
  [[nodiscard]] bool is_archive() const { return format_ == "npz"; }

  /// Writes a result or its next part, or throws Error. Only `commit` replaces an earlier file, so
  /// that a full disk replaces none of a command's outputs.
  void stage(const Result& result);
  /// An array holds the rows of lists of one length, an archive SciPy's CSR matrix of the
  /// distances, and text an edge list.
  void stage(const NeighbourLists& lists);
  void commit() { file_.commit(); }
  /// For writing a .npy file in another way. Null for other formats.
  AtomicFile* array() { return is_array() ? &file_ : nullptr; }

 private:
  std::string format_;  ///< Its extension.
  TextStyle style_;
  AtomicFile file_;
};

/// Writes and clears `pending` once it is worth a call.
void write_if_long(AtomicFile& file, std::string& pending);

/// For an array in C order of at most two dimensions. `type` is as NumPy spells it.
std::string npy_header(std::string_view type, const std::vector<std::int64_t>& shape);

/// `text` as one field: quoted where needed, and behind a ' if a spreadsheet would evaluate it.
std::string csv_field(std::string_view text, char delimiter = ',');

}  // namespace pairsum::io
