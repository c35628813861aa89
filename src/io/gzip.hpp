// Files that are compressed as a whole with gzip.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "io/bytes.hpp"

namespace pairsum::io {

/// The contents of all of the file's members, or at least their first `wanted` bytes.
Bytes gunzip(const Bytes& file, const std::string& name, std::size_t wanted = SIZE_MAX);

}  // namespace pairsum::io
