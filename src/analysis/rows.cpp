#include "analysis/rows.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "core/element.hpp"
#include "engine/engine.hpp"
#include "pairsum/error.hpp"

namespace pairsum::analysis {
namespace {

Buffer allocate_on_host(Index bytes) {
  constexpr std::align_val_t kAlignment{256};
  return {static_cast<std::byte*>(::operator new(bytes, kAlignment)),
          [](std::byte* memory) { ::operator delete(memory, kAlignment); }};
}

bool is_dense_on_device(const MatrixView& matrix) {
  const Index element = element_bytes(matrix.type);
  return matrix.memory == Memory::device && !matrix.byte_swapped &&
         matrix.column_stride == element && matrix.row_stride == matrix.columns * element;
}

OwnedMatrix dense_on_host(bool single, Index rows, Index columns) {
  Buffer memory = allocate_on_host(rows * columns * (single ? 4 : 8));
  MatrixView view = single ? matrix_view(data_of<float>(memory), rows, columns)
                           : matrix_view(data_of<double>(memory), rows, columns);
  return {std::move(view), std::move(memory)};
}

// Values are checked here because only here a message can name the row of the caller's matrix.
void copy_row(const MatrixView& from, Index row, const OwnedMatrix& to, Index place) {
  const Elements elements(from);
  for (Index column = 0; column < from.columns; ++column) {
    const double value = elements(row, column);
    if (!std::isfinite(value)) {
      throw InputError(fmt::format(
          "{}: row {}, column {} (counting from 0) is {}; remove that row or replace the value",
          from.name, row, column, std::isnan(value) ? "NaN" : "infinite"));
    }
    const Index at = place * from.columns + column;
    if (to.view.type == ElementType::f32) {
      data_of<float>(to.memory)[at] = static_cast<float>(value);
    } else {
      data_of<double>(to.memory)[at] = value;
    }
  }
}

OwnedMatrix stack_on_device(Device& device, const MatrixView& top, const MatrixView& bottom) {
  OwnedMatrix result{top, device.allocate((top.rows + bottom.rows) * top.row_stride)};
  result.view.data = result.memory.get();
  result.view.rows += bottom.rows;
  device.copy(result.memory.get(), top.data, top.rows * top.row_stride);
  device.copy(result.memory.get() + top.rows * top.row_stride, bottom.data,
              bottom.rows * top.row_stride);
  device.wait();
  return result;
}

OwnedMatrix stack_on_host(const MatrixView& top, const MatrixView& bottom) {
  OwnedMatrix result = dense_on_host(is_narrow(top.type) && is_narrow(bottom.type),
                                     top.rows + bottom.rows, top.columns);
  for (Index row = 0; row < top.rows; ++row) copy_row(top, row, result, row);
  for (Index row = 0; row < bottom.rows; ++row) copy_row(bottom, row, result, top.rows + row);
  return result;
}

}  // namespace

OwnedMatrix on_host(Device& device, const MatrixView& matrix) {
  if (matrix.memory == Memory::host) return {matrix};
  const Index down = (matrix.rows - 1) * matrix.row_stride;
  const Index across = (matrix.columns - 1) * matrix.column_stride;
  const Index lowest = std::min<Index>(down, 0) + std::min<Index>(across, 0);
  const Index bytes = std::abs(down) + std::abs(across) + element_bytes(matrix.type);
  OwnedMatrix result{matrix, allocate_on_host(bytes)};
  device.copy(result.memory.get(), static_cast<const std::byte*>(matrix.data) + lowest, bytes);
  device.wait();
  result.view.data = result.memory.get() - lowest;
  result.view.memory = Memory::host;
  return result;
}

OwnedMatrix gather(const MatrixView& matrix, std::span<const Index> rows,
                   std::span<const Index> more_rows) {
  OwnedMatrix result = dense_on_host(is_narrow(matrix.type),
                                     std::ssize(rows) + std::ssize(more_rows), matrix.columns);
  result.view.name = matrix.name;
  Index place = 0;
  for (const Index row : rows) copy_row(matrix, row, result, place++);
  for (const Index row : more_rows) copy_row(matrix, row, result, place++);
  return result;
}

OwnedMatrix stack(Device& device, const MatrixView& top, const MatrixView& bottom) {
  engine::check_view(top, "a sample");
  engine::check_view(bottom, "a sample");
  if (top.columns != bottom.columns) {
    throw InputError(fmt::format("{} has {} columns but {} has {}; both need the same features",
                                 top.name, top.columns, bottom.name, bottom.columns));
  }
  OwnedMatrix result =
      is_dense_on_device(top) && is_dense_on_device(bottom) && top.type == bottom.type
          ? stack_on_device(device, top, bottom)
          : stack_on_host(on_host(device, top).view, on_host(device, bottom).view);
  result.view.name = fmt::format("{} followed by {}", top.name, bottom.name);
  return result;
}

int host_threads(const Device& device) {
  return device.is_host() ? device.info().threads : omp_get_max_threads();
}

}  // namespace pairsum::analysis
