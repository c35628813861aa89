#include "io/format.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace pairsum::io {
namespace {

using namespace std::string_view_literals;

bool is_hdf5(std::string_view data) {
  // The signature follows a user block of 0, 512, 1024, ... bytes.
  for (std::size_t at = 0; at < data.size(); at = std::max<std::size_t>(512, 2 * at)) {
    if (data.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

void refuse_known_formats(const Reading& reading) {
  constexpr std::string_view kCompressed = "compressed; decompress it first";
  constexpr std::string_view kPickle = "a Python pickle; save the array with numpy.save";
  static constexpr std::pair<std::string_view, std::string_view> kKnown[] = {
      {"\x1f\x8b", kCompressed},
      {"BZh91AY", kCompressed},
      {"\xfd\x37zXZ", kCompressed},
      {"\x28\xb5\x2f\xfd", kCompressed},
      {"\x80\x04\x95", kPickle},
      {"\x80\x05\x95", kPickle},
      {"PAR1\x15", "a Parquet file; export it as CSV or .npy"},
      {"ARROW1\0"sv, "an Arrow file; export it as CSV or .npy"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
      {"MATLAB 5", "a MATLAB file; save it with -v7.3, which is HDF5"},
      {"%%MatrixMarket", "a Matrix Market file; save it as a dense .npy"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"},
      {"<!DOCTYPE", "a web page; download the raw file"}};
  for (const auto& [signature, what] : kKnown) {
    if (reading.bytes.data.starts_with(signature)) refuse(reading.path, "is {}", what);
  }
}

}  // namespace

void read_any_format(Reading& reading) {
  const std::string_view data = reading.bytes.data;
  const std::string extension = extension_of(reading.path);
  if (data.empty()) refuse(reading.path, "is empty; check the step that wrote it");
  if (data.starts_with("\x93NUMPY")) return read_npy(reading);
  if (data.starts_with("PK\3\4") || data.starts_with("PK\5\6")) return read_npz(reading);
  if (extension == "fbin") return read_fbin(reading);
  if (extension == "fvecs") return read_fvecs(reading);
  if (is_hdf5(data)) return read_hdf5(reading);
  refuse_known_formats(reading);
  if (data.size() < 8 && (data.starts_with('\x93') || data.starts_with('\x89'))) {
    refuse(reading.path, "is cut short after {}; copy it again", counted(data.size(), "byte"));
  }
  read_table(reading);
}

}  // namespace pairsum::io
