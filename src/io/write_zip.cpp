// The records are those of PKWARE's APPNOTE, section 4.3.
#include "io/write_zip.hpp"

#include <zlib.h>

#include <cstdint>

namespace pairsum::io {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U16 kZip64Version = 45;
constexpr U16 kZip64Field = 1;
constexpr U16 kFirstDayOf1980 = 0x21;
constexpr U32 kSeeZip64 = 0xffffffff;

/// Little-endian, each with the width of its type.
template <class... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  const auto add = [&](U64 number, std::size_t width) {
    for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(number >> 8 * i);
  };
  (add(numbers, sizeof numbers), ...);
  return bytes;
}

U32 checksum_of(const ZipMember& member) {
  uLong sum = 0;
  for (const std::string_view part : {std::string_view(member.head), member.body}) {
    // A null pointer would start the sum again.
    if (!part.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<U32>(sum);
}

}  // namespace

void write_zip(AtomicFile& file, const std::vector<ZipMember>& members) {
  std::string directory;
  U64 offset = 0;
  for (const ZipMember& member : members) {
    const U64 size = member.head.size() + member.body.size();
    // No flags, no compression, midnight.
    const std::string common =
        packed(kZip64Version, U16{0}, U16{0}, U16{0}, kFirstDayOf1980, checksum_of(member),
               kSeeZip64, kSeeZip64, static_cast<U16>(member.name.size()));
    const std::string local = "PK\3\4" + common + packed(U16{20}) + member.name +
                              packed(kZip64Field, U16{16}, size, size);
    // No comment, disk 0, no attributes.
    directory += "PK\1\2" + packed(kZip64Version) + common +
                 packed(U16{28}, U16{0}, U16{0}, U16{0}, U32{0}, kSeeZip64) + member.name +
                 packed(kZip64Field, U16{24}, size, size, offset);
    file.write(local + member.head);
    file.write(member.body);
    offset += local.size() + size;
  }
  const U64 count = members.size();
  const U64 length = directory.size();
  const std::string end64 = "PK\6\6" + packed(U64{44}, kZip64Version, kZip64Version, U32{0}, U32{0},
                                              count, count, length, offset);
  const std::string locator = "PK\6\7" + packed(U32{0}, offset + length, U32{1});
  const std::string end =
      "PK\5\6" + packed(U16{0}, U16{0}, static_cast<U16>(count), static_cast<U16>(count),
                        static_cast<U32>(length), kSeeZip64, U16{0});
  file.write(directory + end64 + locator + end);
}

}  // namespace pairsum::io
