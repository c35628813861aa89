// h5py's LZF compression, which many .h5ad files use and HDF5 itself lacks.
#include <lzf.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "io/hdf5_file.hpp"

namespace pairsum::io {
namespace {

/// An HDF5 filter: replaces `*buffer` and returns the new size, or 0 on failure.
std::size_t expand(unsigned flags, std::size_t count, const unsigned* settings, std::size_t bytes,
                   std::size_t* capacity, void** buffer) {
  constexpr std::size_t kLargestRatio = 128;  // Three bytes can stand for 264 at most.
  if ((flags & H5Z_FLAG_REVERSE) == 0 || bytes == 0 || bytes > UINT_MAX) return 0;
  const std::size_t most = std::min<std::size_t>(kLargestRatio * bytes, UINT_MAX);
  // The third setting is the chunk's size, but too small for strings of variable length.
  for (std::size_t room = std::max<std::size_t>(bytes, count > 2 ? settings[2] : 0);; room *= 2) {
    room = std::min(room, most);
    std::unique_ptr<void, herr_t (*)(void*)> expanded(H5allocate_memory(room, false),
                                                      H5free_memory);
    if (!expanded) return 0;
    const unsigned size = lzf_decompress(*buffer, bytes, expanded.get(), room);
    if (size > 0) {
      H5free_memory(std::exchange(*buffer, expanded.release()));
      *capacity = room;
      return size;
    }
    if (errno != E2BIG || room == most) return 0;
  }
}

}  // namespace

void register_lzf_filter() {
  constexpr H5Z_filter_t kLzf = 32000;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, kLzf, 0, 1, "lzf", nullptr, nullptr, expand};
  H5Zregister(&filter);
}

}  // namespace pairsum::io
