// The float32 formats of nearest-neighbour benchmarks. Neither has a signature.
#include <algorithm>
#include <cstring>

#include "io/array.hpp"

namespace pairsum::io {
namespace {

std::uint64_t count_at(const Reading& reading, std::size_t offset) {
  std::uint32_t count = 0;
  if (reading.bytes.data.size() < offset + sizeof count) {
    refuse(reading.path, "is cut short inside its header; copy it again");
  }
  std::memcpy(&count, &reading.bytes.data[offset], sizeof count);
  return count;
}

void deliver_rows(Reading& reading, const Shape& shape, std::size_t offset, std::uint64_t stride) {
  Bytes values = reading.bytes;
  values.data.remove_prefix(offset);
  for (Input* input : reading.inputs) {
    refuse_part(reading, *input);
    check_shape(*input, shape);
    Matrix matrix = dense_matrix(values, ElementType::f32, shape, input->name);
    matrix.view.row_stride = static_cast<std::int64_t>(stride);
    deliver(*input, std::move(matrix));
  }
}

}  // namespace

void read_fbin(Reading& reading) {
  const std::uint64_t rows = count_at(reading, 0);
  const std::uint64_t columns = count_at(reading, 4);
  const std::size_t held = reading.bytes.data.size() - 8;
  if (saturating_product(rows, 4 * columns) != held) {
    refuse(reading.path,
           "its header claims {} x {} float32 values, but {} bytes follow; copy it again, or "
           "correct the row count in its first 4 bytes if it was cut on purpose",
           rows, columns, held);
  }
  deliver_rows(reading, {rows, columns}, 8, 4 * columns);
}

void read_fvecs(Reading& reading) {
  const std::uint64_t columns = count_at(reading, 0);
  const std::uint64_t stride = 4 + 4 * columns;
  const std::uint64_t rows = reading.bytes.data.size() / stride;
  if (reading.bytes.data.size() % stride != 0) {
    refuse(reading.path,
           "is cut short or not .fvecs: it ends inside row {} (from 0), given {} values a row; "
           "copy it again",
           rows, columns);
  }
  // Checking every row would make each rank read the whole file.
  constexpr std::uint64_t kChecks = 1024;
  for (std::uint64_t check = 1; check <= kChecks; ++check) {
    const std::uint64_t row = (rows - 1) * check / kChecks;
    if (const std::uint64_t length = count_at(reading, row * stride); length != columns) {
      refuse(reading.path, "row {} (from 0) claims {} values and row 0 has {}; all must be equal",
             row, length, columns);
    }
  }
  deliver_rows(reading, {rows, columns}, 4, stride);
}

}  // namespace pairsum::io
