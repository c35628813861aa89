// NumPy's .npy format, alone or inside an .npz archive.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/array.hpp"

namespace pairsum::io {

struct NpyHeader {
  std::string type;  ///< As NumPy spells it, such as "<f8"; empty for a structured array.
  bool fortran_order = false;
  Shape shape;
  std::size_t size = 0;  ///< Where the data begins.

  /// NumPy's letter for the kind of element.
  char kind() const { return type.size() < 2 ? 'V' : type[1]; }
  bool is_narrow() const { return type.ends_with("f4") || type.ends_with("f2"); }
};

constexpr std::size_t kNpyPrefix = 12;

/// From the first `kNpyPrefix` bytes.
std::size_t npy_header_size(std::string_view start, const std::string& name);

/// `start` holds at least the header.
NpyHeader parse_npy_header(std::string_view start, const std::string& name);

/// From NumPy's code without the byte order, such as "f4".
std::optional<ElementType> npy_element_type(std::string_view code);

void read_npy_array(const Bytes& bytes, Input& input, const Reading* reading = nullptr);

}  // namespace pairsum::io
