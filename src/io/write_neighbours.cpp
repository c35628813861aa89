// Writing neighbours as an array, an edge list or a sparse matrix.
#include <fmt/format.h>

#include <array>
#include <iterator>

#include "io/write.hpp"
#include "io/write_zip.hpp"

namespace pairsum::io {
namespace {

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::int64_t targets_of(const NeighbourLists& lists) { return std::ssize(lists.starts) - 1; }

void write_rows(const NeighbourLists& lists, AtomicFile& file) {
  if (lists.targets_before == 0) {
    file.write(npy_header("<i8", {targets_of(lists) + lists.targets_after, lists.starts[1]}));
  }
  file.write(bytes_of(lists.indices));
}

/// As `scipy.sparse.save_npz` does.
void write_csr(const NeighbourLists& lists, AtomicFile& file) {
  const std::array<std::int64_t, 2> shape{targets_of(lists), lists.points};
  const std::int64_t edges = std::ssize(lists.indices);
  write_zip(file,
            {{"format.npy", npy_header("|S3", {}), "csr"},
             {"shape.npy", npy_header("<i8", {2}), bytes_of<std::int64_t>(shape)},
             {"indptr.npy", npy_header("<i8", {std::ssize(lists.starts)}), bytes_of(lists.starts)},
             {"indices.npy", npy_header("<i8", {edges}), bytes_of(lists.indices)},
             {"data.npy", npy_header("<f8", {edges}), bytes_of(lists.distances)}});
}

void write_edges(const NeighbourLists& lists, AtomicFile& file, const TextStyle& style) {
  const char delimiter = style.delimiter;
  std::string pending = fmt::format("target{0}point{0}distance", delimiter);
  if (!lists.target_names.empty()) pending.append(1, delimiter) += "target_name";
  if (!lists.point_names.empty()) pending.append(1, delimiter) += "point_name";
  pending += '\n';
  if (lists.targets_before > 0) pending.clear();  // The first part has written this header.
  const auto add_name = [&](const Strings& names, std::int64_t row) {
    if (!names.empty()) pending.append(1, delimiter) += style.field(names[row]);
  };
  for (std::int64_t target = 0; target < targets_of(lists); ++target) {
    for (std::int64_t edge = lists.starts[target]; edge < lists.starts[target + 1]; ++edge) {
      fmt::format_to(std::back_inserter(pending), "{1}{0}{2}{0}{3}", delimiter,
                     lists.targets_before + target, lists.indices[edge], lists.distances[edge]);
      add_name(lists.target_names, lists.targets_before + target);
      add_name(lists.point_names, lists.indices[edge]);
      pending += '\n';
      write_if_long(file, pending);
    }
  }
  file.write(pending);
}

}  // namespace

void ResultFile::stage(const NeighbourLists& lists) {
  if (is_array()) {
    write_rows(lists, file_);
  } else if (is_archive()) {
    write_csr(lists, file_);
  } else {
    write_edges(lists, file_, style_);
  }
  if (lists.targets_after == 0) file_.prepare();
}

}  // namespace pairsum::io
