#include "io/format.hpp"

#include <algorithm>
#include <utility>

#include "core/element.hpp"
#include "core/synthetic.hpp"
#include "io/foreign.hpp"
#include "io/gzip.hpp"
#include "io/limits.hpp"
#include "io/npy.hpp"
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

/// The header's length as 8 bytes, and then its JSON.
bool is_safetensors(std::string_view data) {
  return data.size() > 8 && data.substr(4).starts_with("\0\0\0\0{"sv);
}

/// Admits points by the start of a .npy file, before the rest takes memory.
void admit_by_header(const Reading& reading, std::string_view start) {
  if (!start.starts_with("\x93NUMPY")) return;
  const NpyHeader header = parse_npy_header(start, reading.path);
  for (const Input* input : reading.inputs) reading.admit(*input, header.shape, header.is_narrow());
}

}  // namespace

void Reading::admit(const Input& input, const Shape& shape, bool narrow) const {
  if (!request.admit || input.role != Role::points || shape.empty() || shape.size() > 2) return;
  const std::uint64_t columns = shape.size() == 2 ? shape[1] : 1;
  request.admit({.file = input.name,
                 .points = request.transpose ? columns : shape[0],
                 .narrow = narrow,
                 .other = &input != &points});
}

void Reading::admit(const Input& input) const {
  const MatrixView& view = input.matrix.view;
  admit(input, {static_cast<std::uint64_t>(view.rows), static_cast<std::uint64_t>(view.columns)},
        is_narrow(view.type));
}

std::optional<OwnRows> Reading::own_rows(const Input& input, std::uint64_t rows,
                                         std::uint64_t width, ElementType type, bool named) const {
  const Share& share = request.share;
  if (share.ranks == 1 || !bytes.mapped || std::cmp_less(rows, share.ranks)) return std::nullopt;
  if (input.role == Role::points) {
    // A square may be a distance matrix, which its first rows show.
    if ((request.transpose && !input.matrix.mapped) || rows == width ||
        saturating_product(rows, width * element_bytes(type)) < share.least_bytes) {
      return std::nullopt;
    }
    // Other points take their features from the points, which every rank must then read.
    const bool are_few = std::cmp_less_equal(points.matrix.view.rows, rows / share.ranks);
    if (&input != &points && !points.matrix.own && !are_few) return std::nullopt;
  } else if (!points.matrix.own || std::cmp_not_equal(rows, points.matrix.view.rows) ||
             (named && !holds_points())) {
    return std::nullopt;
  }
  OwnRows own = share.of(static_cast<std::int64_t>(rows));
  own.origin = random_word(rows, width);
  return own;
}

void read_file(Reading& reading) {
  reading.bytes = load_file(reading.shards.empty() ? reading.path : reading.shards.front(),
                            [&](std::string_view start) { admit_by_header(reading, start); });
  if (reading.shards.empty()) return read_any_format(reading);
  if (is_arrow(reading.bytes.data)) {
    read_arrow(reading);
  } else if (reading.bytes.data.starts_with("\x93NUMPY")) {
    read_npy_shards(reading);
  } else {
    refuse(reading.shards.front(),
           "is not .npy, Parquet or Arrow, and only those can be shards; name one file");
  }
  note(reading.notes, reading.path,
       fmt::format("rows from {}, in this order: {}", counted(reading.shards.size(), "file"),
                   listed(reading.shards, 6)));
}

void read_any_format(Reading& reading) {
  std::string extension = extension_of(reading.path);
  // The count at the start of an .fbin file may be the signature of gzip by chance.
  if (reading.bytes.data.starts_with("\x1f\x8b") && !names_vectors(extension)) {
    admit_by_header(reading,
                    gunzip(reading.bytes, reading.path, kNpyPrefix + limits::kNpyHeader).data);
    reading.bytes = gunzip(reading.bytes, reading.path);
    if (extension == "gz")
      extension = extension_of(reading.path.substr(0, reading.path.size() - 3));
  }
  const std::string_view data = reading.bytes.data;
  if (data.empty()) refuse(reading.path, "is empty; check the step that wrote it");
  if (data.starts_with("\x93NUMPY")) return read_npy(reading);
  if (data.starts_with("PK\3\4") || data.starts_with("PK\5\6")) return read_npz(reading);
  if (names_vectors(extension)) return read_vectors(reading, extension);
  if (is_arrow(data)) return read_arrow(reading);
  if (is_hdf5(data)) return read_hdf5(reading);
  if (is_safetensors(data)) return read_safetensors(reading);
  refuse_foreign_file(reading.path, extension, data);
  if (data.size() < 8 && (data.starts_with('\x93') || data.starts_with('\x89'))) {
    refuse(reading.path, "is cut short after {}; copy it again", counted(data.size(), "byte"));
  }
  read_table(reading);
}

}  // namespace pairsum::io
