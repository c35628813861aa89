// The interface of a file format's reader.
#pragma once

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
  bool feature = false;  ///< It is also read as a feature.
};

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

  /// For a matrix that has been transposed.
  void forget_keys() {
    row_names_title.clear();
    keys.clear();
  }
};

/// A file, and all that one command wants from it.
struct Reading {
  std::string path;
  Bytes bytes;
  std::vector<Input*> inputs;  ///< The points come first.
  const Request& request;
  const Matrix& points;  ///< Not yet transposed, and empty until read.
  Notes& notes;

  /// The number of points, or 0 while that is not known.
  std::int64_t point_count() const {
    return request.transpose ? points.view.columns : points.view.rows;
  }

  bool holds_points() const { return &inputs.front()->matrix == &points; }

  /// Lets the request refuse an array of points from its shape, before it is read.
  void admit(const Input& input, const Shape& shape, bool narrow) const;
  /// The same once the input has its matrix, and before labels are read from the same file.
  void admit(const Input& input) const;
};

/// Picks the reader by the file's content, or by its extension where the content cannot tell.
void read_any_format(Reading& reading);

void read_npy(Reading& reading);
/// One array whose rows are spread over several .npy files. `reading.bytes` is not used.
void read_npy_parts(Reading& reading, const std::vector<std::string>& paths);
void read_npz(Reading& reading);
void read_hdf5(Reading& reading);
void read_safetensors(Reading& reading);
/// Whether an extension is that of a format of nearest-neighbour benchmarks, such as fbin.
bool names_vectors(std::string_view extension);
void read_vectors(Reading& reading, std::string_view extension);
void read_table(Reading& reading);

}  // namespace pairsum::io
