// The interface of a file format's reader.
#pragma once

#include <string>
#include <vector>

#include "io/bytes.hpp"
#include "io/message.hpp"
#include "io/read.hpp"

namespace pairsum::io {

enum class Role { points, alpha, labels };

/// One input of a command, which a reader fills in.
struct Input {
  Role role = Role::points;
  std::string name{};      ///< As typed.
  std::string part{};      ///< The NAME of FILE:NAME.
  std::string features{};  ///< A reader that applies this choice of columns clears it.

  Matrix matrix{};  ///< Of labels, only the row names.
  Labels labels{};
  std::string first_missing{};  ///< Where the first missing label is, if a line says it best.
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
};

/// Picks the reader by the file's content, or by its extension where the content cannot tell.
void read_any_format(Reading& reading);

void read_npy(Reading& reading);
void read_npz(Reading& reading);
void read_hdf5(Reading& reading);
void read_fbin(Reading& reading);
void read_fvecs(Reading& reading);
void read_table(Reading& reading);

}  // namespace pairsum::io
