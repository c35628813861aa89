#include "io/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "io/message.hpp"

namespace pairsum::io {

Bytes gunzip(const Bytes& file, const std::string& name, std::size_t wanted) {
  constexpr std::size_t kChunk = 1 << 20;
  constexpr int kGzipWrapper = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  Buffer buffer(name);
  std::string_view rest = file.data;
  for (std::size_t size = 0; size < wanted;) {
    const std::size_t offered = std::min(rest.size(), kChunk);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.extend(kChunk));
    stream.avail_out = kChunk;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      refuse(name, "cannot be decompressed ({}); copy or write it again",
             stream.msg == nullptr ? "it is cut short" : stream.msg);
    }
    rest.remove_prefix(offered - stream.avail_in);
    buffer.retract(stream.avail_out);
    size += kChunk - stream.avail_out;
    check_expansion(name, file.data.size(), size);
    if (status != Z_STREAM_END) continue;
    // bgzip and `cat a.gz b.gz` give several members, and zeros may pad the last one.
    if (rest.find_first_not_of('\0') == std::string_view::npos) break;
    inflateReset(&stream);
  }
  file.release_pages();
  return std::move(buffer).finish();
}

}  // namespace pairsum::io
