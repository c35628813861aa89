#include "io/foreign.hpp"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include "io/limits.hpp"
#include "io/message.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

using Members = std::vector<std::string>;

/// Whether a member is called `name`, in any folder.
bool has(const Members& members, std::string_view name) {
  return std::any_of(members.begin(), members.end(), [&](std::string_view member) {
    return member.substr(member.rfind('/') + 1) == name;
  });
}

/// A mesh lists its faces below its vertices, in lines that look like more points.
void refuse_mesh(const std::string& path, std::string_view extension, std::string_view data) {
  const std::string_view start = data.substr(0, 64);
  const std::string_view word = start.substr(0, start.find_first_of("\r\n"));
  const std::string_view next =
      start.substr(std::min(start.find_first_not_of("\r\n", word.size()), start.size()));
  std::string_view type = extension;
  if (word == "ply" && next.starts_with("format ")) type = "ply";
  // Labels may begin with OFF too, but are not followed by a line of counts.
  if (is_one_of(word, {"off", "coff", "noff"}) && next.find(' ') < next.find('\n') &&
      (is_digit(next[0]) || next[0] == '#')) {
    type = "off";
  }
  if (!is_one_of(type, {"off", "ply", "obj", "stl"})) return;
  refuse(path,
         "is a mesh; save its vertices in Python: import numpy, trimesh; numpy.save(\"X.npy\", "
         "trimesh.load({}, \"{}\", {}).vertices)",
         python_string(path), type,
         type == "stl" ? "process=True" : "process=False, maintain_order=True");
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
  std::ostringstream literal;
  literal << std::quoted(text);
  return literal.str();
}

void refuse_foreign_file(const std::string& path, std::string_view extension,
                         std::string_view data) {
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
      {"# vtk DataFile", "a VTK mesh; save its points as CSV"},
      {"<!DOCTYPE", "a web page; download the raw file"}};
  for (const auto& [signature, what] : kKnown) {
    if (data.starts_with(signature)) refuse(path, "is {}", what);
  }
  refuse_mesh(path, extension, data);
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
  for (const std::string& member : members) {
    const std::string extension = extension_of(member);
    if (!is_one_of(extension, {"npy", "parquet", "arrow"})) continue;
    refuse(path, "is a directory; name a file, or give the pattern '{}'",
           (fs::path(path) / ("*." + extension)).native());
  }
  refuse(path, "is a directory; name a file");
}

}  // namespace pairsum::io
