// What the readers of binary arrays share: shapes, and the choice among a file's arrays.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/format.hpp"

namespace pairsum::io {

/// Refuses a shape that is empty or does not fit the input's role.
void check_shape(const Input& input, const Shape& shape);

/// A row-major matrix of a checked shape at the start of `bytes`.
Matrix dense_matrix(const Bytes& bytes, ElementType type, const Shape& shape,
                    const std::string& name);

/// Gives the input its numbers, as a matrix or as labels. With the `reading`, labels may be a
/// rank's own.
void deliver(Input& input, Matrix matrix, const Reading* reading = nullptr);

/// For a number that float64 cannot hold, such as a timestamp in nanoseconds.
[[noreturn]] void refuse_lost_digits(std::string_view file, std::string_view place);

/// Does that for 64-bit integers that float64 would round.
void refuse_rounded_integers(const MatrixView& view);

/// For formats that hold one array.
void refuse_part(const Reading& reading, const Input& input);

/// An array in a file that holds several.
struct Entry {
  enum class Kind { real, integer, text, sparse, other };

  std::string name;
  Kind kind = Kind::other;
  Shape shape{};
  bool offered = true;  ///< Whether it may be chosen without being named.
  bool narrow = false;  ///< Whether it is read as float32 or a narrower float.

  bool is_numeric() const { return kind == Kind::real || kind == Kind::integer; }
};

/// The entry that the input names, or else the only one that fits it, which becomes its `part`.
/// Refuses with a list of those that fit.
const Entry& choose_entry(const std::vector<Entry>& entries, Reading& reading, Input& input);

}  // namespace pairsum::io
