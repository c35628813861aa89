// Tells an input from other files that have the same names on another node, such as stale copies.
#pragma once

#include <cstdint>
#include <string>

#include "io/read.hpp"

namespace pairsum::cli {

/// Of the files' sizes, their times and a sample of their bytes. It is 0 only if there is no file.
std::uint64_t signature_of(const std::string& input);

/// The same with the columns that were chosen from it, or 0 unless the matrix is mapped.
std::uint64_t signature_of(const std::string& input, const io::Matrix& matrix);

/// Empty if this rank cannot see the file that rank 0 sees; rank 0 then sends the points.
io::Matrix map_same(const std::string& file, const io::Request& request, std::uint64_t signature);

}  // namespace pairsum::cli
