#include "io/foreign.hpp"

#include <algorithm>
#include <filesystem>

#include "io/limits.hpp"
#include "io/message.hpp"

namespace pairsum::io {
namespace {

using namespace std::string_view_literals;
using Members = std::vector<std::string>;

/// Whether a member is called `name`, in any folder.
bool has(const Members& members, std::string_view name) {
  return std::any_of(members.begin(), members.end(), [&](std::string_view member) {
    return member.substr(member.rfind('/') + 1) == name;
  });
}

/// `frame` is Python that gives a pandas data frame.
[[noreturn]] void refuse_frame(const std::string& path, const char* what,
                               const std::string& frame) {
  refuse(path, "is {}; convert it in Python: {}.to_csv(\"table.csv\")", what, frame);
}

[[noreturn]] void refuse_parquet(const std::string& path, const char* what) {
  refuse_frame(path, what,
               fmt::format("import pandas; pandas.read_parquet({})", python_string(path)));
}

/// `store` is Python that gives the store. Returns if the members are not those of Zarr.
void refuse_zarr(const std::string& path, const Members& members, const std::string& store) {
  if (!has(members, "zarr.json") && !has(members, ".zarray") && !has(members, ".zgroup")) return;
  const bool anndata = std::any_of(members.begin(), members.end(), [](std::string_view member) {
    return member == "obs" || member.starts_with("obs/");
  });
  if (anndata) {
    refuse(path,
           "is AnnData in a Zarr store; convert it in Python: import anndata, zarr; "
           "anndata.read_zarr(zarr.open({}, mode=\"r\")).write_h5ad(\"cells.h5ad\")",
           store);
  }
  refuse(path,
         "is a Zarr store; convert it in Python, with [\"NAME\"] before [:] if it holds several "
         "arrays: import numpy, zarr; numpy.save(\"X.npy\", zarr.open({}, mode=\"r\")[:])",
         store);
}

}  // namespace

std::string python_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

void refuse_foreign_file(const std::string& path, std::string_view data) {
  constexpr std::string_view kCompressed = "compressed; decompress it first";
  constexpr std::string_view kPickle = "a Python pickle; save the array with numpy.save";
  constexpr std::string_view kNetcdf = "a classic NetCDF file; convert it with nccopy -k nc4";
  static constexpr std::pair<std::string_view, std::string_view> kKnown[] = {
      {"\x1f\x8b", kCompressed},
      {"BZh91AY", kCompressed},
      {"\xfd\x37zXZ", kCompressed},
      {"\x28\xb5\x2f\xfd", kCompressed},
      {"\x80\x04\x95", kPickle},
      {"\x80\x05\x95", kPickle},
      {"CDF\1", kNetcdf},
      {"CDF\2", kNetcdf},
      {"CDF\5", kNetcdf},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
      {"MATLAB 5", "a MATLAB file; save it with -v7.3, which is HDF5"},
      {"%%MatrixMarket", "a Matrix Market file; save it as a dense .npy"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"},
      {"<!DOCTYPE", "a web page; download the raw file"}};
  for (const auto& [signature, what] : kKnown) {
    if (data.starts_with(signature)) refuse(path, "is {}", what);
  }
  if (data.starts_with("PAR1\x15")) refuse_parquet(path, "a Parquet file");
  const bool arrow_stream = data.starts_with("\xff\xff\xff\xff");
  if (arrow_stream || data.starts_with("ARROW1\0"sv)) {
    refuse_frame(path, "an Arrow file",
                 fmt::format("import pyarrow; pyarrow.ipc.open_{}({}).read_pandas()",
                             arrow_stream ? "stream" : "file", python_string(path)));
  }
  constexpr std::size_t kTarMark = 257;
  if (data.size() > kTarMark && data[kTarMark - 1] == 0 &&
      data.substr(kTarMark).starts_with("ustar")) {
    refuse(path, "is a tar archive; unpack it first");
  }
}

void refuse_foreign_archive(const std::string& path, const Members& members) {
  if (has(members, "[Content_Types].xml") || has(members, "content.xml")) {
    refuse(path, "is a spreadsheet workbook; save the sheet as CSV");
  }
  if (has(members, "format.npy") && has(members, "shape.npy") && has(members, "data.npy")) {
    refuse(path, "is a SciPy sparse matrix; save a.toarray() with numpy.save instead");
  }
  refuse_zarr(path, members, fmt::format("zarr.storage.ZipStore({})", python_string(path)));
}

void refuse_directory(const std::string& path) {
  namespace fs = std::filesystem;
  Members members;
  std::error_code error;
  for (fs::directory_iterator entry(path, error);
       !error && entry != fs::end(entry) && members.size() < limits::kEntries;
       entry.increment(error)) {
    members.push_back(entry->path().filename());
  }
  refuse_zarr(path, members, python_string(path));
  const auto holds = [&](std::string_view end) {
    return std::any_of(members.begin(), members.end(),
                       [&](const std::string& member) { return member.ends_with(end); });
  };
  if (holds(".npy")) {
    refuse(path, "is a directory; name a file, or give the pattern *.npy in it, in quotes");
  }
  if (holds(".parquet")) refuse_parquet(path, "a directory of Parquet files");
  refuse(path, "is a directory; name a file");
}

}  // namespace pairsum::io
