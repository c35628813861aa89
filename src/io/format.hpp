// The interface of a file format's reader.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/bytes.hpp"
#include "io/message.hpp"
#include "io/read.hpp"

namespace pairsum::io {

enum class Role { points, alpha, labels };

using Shape = std::vector<std::uint64_t>;

/// A column that may tell rows apart, by which the rows of two files can be paired.
struct RowKey {
  std::string title;  ///< Empty if the column has no name of its own.
  Strings names{};
  bool feature = false;       ///< It is also read as a feature.
  bool repeats = false;       ///< The first rows show that it cannot tell all rows apart.
  bool former_index = false;  ///< By its name.
};

/// What the lines that --skip-lines names look like: no part of the table, its header, or more.
enum class FirstLines { foreign, header, rows };

/// One input of a command, which a reader fills in.
struct Input {
  Role role = Role::points;
  std::string name{};      ///< As typed.
  std::string part{};      ///< The NAME of FILE:NAME.
  std::string features{};  ///< A reader that applies this choice of columns clears it.

  Matrix matrix{};  ///< Of labels, only the row names.
  Labels labels{};
  std::string first_missing{};    ///< Where the first missing label is, if a line says it best.
  std::string row_names_title{};  ///< Of the column that gave the row names, as in `RowKey`.
  std::vector<RowKey> keys{};     ///< Besides the row names.
  bool numbered = false;          ///< Without row names, it has pandas' default index.

  std::vector<std::int64_t> chosen{};       ///< The columns that --features chose,
  std::int64_t columns_in_file = 0;         ///< and from how many.
  std::optional<FirstLines> first_lines{};  ///< Set if it is a table, and --skip-lines was given.

  /// For a matrix that has been transposed.
  void forget_keys() {
    row_names_title.clear();
    keys.clear();
    numbered = false;
  }
};

/// A file, and all that one command wants from it.
struct Reading {
  std::string path;
  Bytes bytes;
  std::vector<Input*> inputs;  ///< The points come first.
  const Request& request;
  const Input& points;  ///< Transposed only once its file has been read.
  Notes& notes;
  std::vector<std::string> shards{};  ///< If `path` is a pattern. `bytes` are then the first's.

  bool holds_points() const { return inputs.front() == &points; }

  /// The number of points, or 0 while that is not known.
  std::int64_t point_count() const {
    const MatrixView& view = points.matrix.view;
    return request.transpose && holds_points() ? view.columns : view.rows;
  }

  /// Lets the request refuse an array of points from its shape, before it is read.
  void admit(const Input& input, const Shape& shape, bool narrow) const;
  /// The same once the input has its matrix, and before labels are read from the same file.
  void admit(const Input& input) const;

  bool wants_row_names() const { return request.share.rank == 0; }

  /// For a reader that can leave rows out: those to read, unless all are needed. A file that has
  /// `named` rows may hold them in another order than the points'.
  std::optional<OwnRows> own_rows(const Input& input, std::uint64_t rows, std::uint64_t width,
                                  ElementType type, bool named = false) const;
};

/// Opens the reading's file, or its shards.
void read_file(Reading& reading);

/// Picks the reader by the file's content, or by its extension where the content cannot tell.
void read_any_format(Reading& reading);

void read_npy(Reading& reading);
void read_npy_shards(Reading& reading);
bool is_arrow(std::string_view data);
/// Parquet, and Arrow's IPC files and streams.
void read_arrow(Reading& reading);
void read_npz(Reading& reading);
void read_hdf5(Reading& reading);
void read_safetensors(Reading& reading);
/// Whether an extension is that of a format of nearest-neighbour benchmarks, such as fbin.
bool names_vectors(std::string_view extension);
void read_vectors(Reading& reading, std::string_view extension);
void read_table(Reading& reading);

}  // namespace pairsum::io
