// Writing a zip archive in one pass. libzip seeks in its output, so it would need a second copy of
// a result that may fill the memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/atomic_file.hpp"

namespace pairsum::io {

/// Its contents are `head` and then `body`.
struct ZipMember {
  std::string name;
  std::string head;
  std::string_view body;
};

/// Uncompressed, with 64-bit sizes and a fixed date, so that equal members give equal bytes.
void write_zip(AtomicFile& file, const std::vector<ZipMember>& members);

}  // namespace pairsum::io
