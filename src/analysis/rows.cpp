#include "analysis/rows.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/element.hpp"
#include "engine/engine.hpp"
#include "engine/runtime/local.hpp"
#include "engine/schedule/grid.hpp"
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

Reals reals_of(const OwnedMatrix& dense) {
  return {dense.memory.get(), dense.view.type == ElementType::f32};
}

void copy_rows(const engine::Runtime& runtime, const MatrixView& from, Reals to) {
  if (from.rows == 0) return;
  engine::convert_on_host(runtime,
                          {Elements(from), {0, from.rows}, from.columns, to, from.columns});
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

/// Collective. Fills this rank's `own` rows of the result with those of a part that starts at
/// `first`.
void deal_part(const engine::Runtime& runtime, const MatrixView& part, Index first, Range own,
               const OwnedMatrix& result) {
  using engine::operator+;
  const OwnedMatrix given = checked_on_host(runtime, part);
  const Index columns = result.view.columns;
  const Reals to = reals_of(result);
  if (!result.view.local)
    return copy_rows(runtime, given.view, to.from(own.size() > 0 ? first * columns : 0));
  const OwnedMatrix dense = dense_on_host(to.single, given.view.rows, columns);
  copy_rows(runtime, given.view, reals_of(dense));
  const engine::Shares have = engine::holders_of(runtime, part);
  const Range wanted = engine::overlap(own + -first, {0, have.back().end});
  const auto rows_at = [&](void* data) {
    return Lines::by_item(data, columns, to.element_bytes()).hosted();
  };
  engine::Dealing{runtime, have, wanted, engine::kHostPieceBytes}.run(
      rows_at(dense.memory.get()),
      rows_at(to.from((first + wanted.begin - own.begin) * columns).data), columns,
      "pooling the samples");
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

OwnedMatrix checked_on_host(const engine::Runtime& runtime, const MatrixView& matrix) {
  const Range own = engine::holders_of(runtime, matrix)[runtime.ranks->rank()];
  OwnedMatrix result{{.local = engine::is_local(runtime, matrix)}};
  runtime.ranks->agree("checking the points", [&] {
    if (own.size() == 0) return;
    engine::check_elements(runtime, matrix, "points", false, own.begin);
    result = on_host(*runtime.device, matrix);
  });
  return result;
}

OwnedMatrix gather(const MatrixView& matrix, std::span<const Index> rows) {
  OwnedMatrix result = dense_on_host(is_narrow(matrix.type), std::ssize(rows), matrix.columns);
  result.view.name = matrix.name;
  result.view.local = matrix.local;
  const Elements from(matrix);
  const Reals to = reals_of(result);
  for (Index at = 0; const Index row : rows) {
    for (Index column = 0; column < matrix.columns; ++column) to.set(at++, from(row, column));
  }
  return result;
}

OwnedMatrix stack(const engine::Runtime& runtime, const MatrixView& top, const MatrixView& bottom) {
  constexpr std::string_view kPooling = "pooling the samples";
  comm::Ranks& ranks = *runtime.ranks;
  const MatrixView a = engine::outline_of(runtime, top, "a sample");
  const MatrixView b = engine::outline_of(runtime, bottom, "a sample");
  const bool local = a.local || b.local;
  OwnedMatrix result;
  ranks.agree(kPooling, [&] {
    if (ranks.rank() != 0) return;
    engine::check_view(a, "a sample");
    engine::check_view(b, "a sample");
    if (a.columns != b.columns) {
      throw InputError(fmt::format("{} has {} columns but {} has {}; both need the same features",
                                   a.name, a.columns, b.name, b.columns));
    }
    if (is_dense_on_device(a) && is_dense_on_device(b) && a.type == b.type)
      result = stack_on_device(*runtime.device, a, b);
  });
  struct {
    Index first, rows, columns;
    bool single, done;
  } shape{a.rows, a.rows + b.rows, a.columns, is_narrow(a.type) && is_narrow(b.type),
          result.memory != nullptr};
  ranks.broadcast(&shape, sizeof shape, 0, kPooling);
  if (!shape.done) {
    const Range own = local ? engine::block_share(shape.rows, 1, ranks.rank(), ranks.size())
                            : engine::on_first_rank(runtime, shape.rows);
    ranks.agree(kPooling, [&] { result = dense_on_host(shape.single, own.size(), shape.columns); });
    result.view.local = local;
    deal_part(runtime, top, 0, own, result);
    deal_part(runtime, bottom, shape.first, own, result);
  }
  result.view.name = fmt::format("{} followed by {}", top.name, bottom.name);
  comm::broadcast(ranks, result.view.name, kPooling);
  return result;
}

int host_threads(const Device& device) {
  return device.is_host() ? device.info().threads : omp_get_max_threads();
}

}  // namespace pairsum::analysis
