#include "engine/runtime/views.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "core/remedy.hpp"
#include "engine/points/store.hpp"
#include "engine/runtime/agreement.hpp"
#include "engine/runtime/buffers.hpp"
#include "engine/runtime/local.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

double element_of(const Runtime& runtime, const MatrixView& view, Index row, Index column) {
  if (view.memory == Memory::host) return Elements(view)(row, column);
  MatrixView element = view;
  std::array<char, 8> bytes{};
  const auto* start = static_cast<const char*>(view.data);
  runtime.device->copy(bytes.data(), start + row * view.row_stride + column * view.column_stride,
                       element_bytes(view.type));
  runtime.device->wait();
  element.data = bytes.data();
  return Elements(element)(0, 0);
}

template <class Function>
void run_on_cores(const Runtime& runtime, Function step, bool parallel) {
  const Index count = step.indices();
#pragma omp parallel for num_threads(runtime.host_threads()) firstprivate(step) if (parallel)
  for (Index i = 0; i < count; ++i) step(i);
}

/// On the device if the matrix is there, and otherwise on the host's cores.
template <class Function>
void run_beside(const Runtime& runtime, const MatrixView& view, const Function& step) {
  constexpr Index kLeastParallelElements = 1 << 17;
  if (view.memory == Memory::device) return run(*runtime.device, step);
  run_on_cores(runtime, step, view.rows * view.columns >= kLeastParallelElements);
}

std::string place_of(const Runtime& runtime, const MatrixView& view, const std::string& role,
                     Index first, Index row, Index column) {
  std::string place = fmt::format("{}: row {}, column {} (counting from 0)", name_of(view, role),
                                  first + row, column);
  if (!view.local) return place;
  return fmt::format("{}, in the part on rank {}, where it is row {},", place,
                     runtime.ranks->rank(), row);
}

std::string bad_value_message(const Runtime& runtime, const MatrixView& view,
                              const std::string& role, Index first, Index row, Index column) {
  const double value = element_of(runtime, view, row, column);
  const std::string place = place_of(runtime, view, role, first, row, column);
  if (std::isfinite(value)) {
    return fmt::format("{} is {}, too large for float32; use {} or rescale the data", place, value,
                       option_text("precision", "f64"));
  }
  return fmt::format("{} is {}; remove that row or replace the value", place,
                     std::isnan(value) ? "NaN" : "infinite");
}

/// Collective: whether all ranks that have a value have the same.
bool are_alike(const Runtime& runtime, std::optional<Index> value) {
  constexpr Index kNone = std::numeric_limits<Index>::min();
  std::array<Index, 2> most{kNone, kNone};
  if (value) most = {*value, ~*value};
  runtime.ranks->allreduce(most.data(), 2, comm::Reduce::max, "comparing the ranks' points");
  return most[0] == ~most[1] || most[0] == most[1];
}

}  // namespace

void convert_on_host(const Runtime& runtime, ConvertRows step) {
  step.run = 8192;
  run_on_cores(runtime, step, step.indices() > 16);
}

void check_view(const MatrixView& view, const std::string& role) {
  if (view.rows <= 0 || view.columns <= 0) {
    throw InputError(fmt::format("{} is empty ({} x {}); pass at least one row and one column",
                                 name_of(view, role), view.rows, view.columns));
  }
  if (view.data == nullptr) {
    throw InputError(fmt::format("{} has a null data pointer on rank 0, whose matrices count",
                                 name_of(view, role)));
  }
}

void check_elements(const Runtime& runtime, const MatrixView& view, const std::string& role,
                    bool exact, Index first_row) {
  Device& device = *runtime.device;
  std::uint64_t first = 0;
  const Buffer found = view.memory == Memory::device ? zeroed<std::uint64_t>(device, 1) : Buffer();
  run_beside(runtime, view,
             FindUnfit{Elements(view), view.rows, view.columns, exact,
                       found ? data_of<std::uint64_t>(found) : &first});
  if (found) first = download<std::uint64_t>(device, found.get(), 1)[0];
  if (first == 0) return;
  const Index row = static_cast<Index>(~first) / view.columns;
  const Index column = static_cast<Index>(~first) % view.columns;
  if (!std::isfinite(element_of(runtime, view, row, column))) {
    throw InputError(bad_value_message(runtime, view, role, first_row, row, column));
  }
  throw InputError(place_of(runtime, view, role, first_row, row, column) +
                   " is an integer with more digits than float64 holds; subtract a common offset, "
                   "such as the earliest time, or convert the values to float64 to accept that");
}

void require_same(const Runtime& runtime, const MatrixView& view, const std::string& role) {
  constexpr Index kSampledRows = 256;
  if (runtime.ranks->size() == 1) return;
  // Of `Points`, the other ranks have no rows to compare.
  const auto store = std::static_pointer_cast<Points::Store>(view.store.lock());
  const bool is_ours = store && store->runtime.get() == &runtime;
  if (!are_alike(runtime, is_ours ? std::optional(store->number) : std::nullopt)) {
    refuse(runtime, fmt::format("the ranks gave different Points as {}; pass the same on each",
                                name_of(view, role)));
  }
  if (is_local(runtime, view)) return;
  std::optional<Index> digest;
  if (view.data != nullptr && view.rows > 0 && view.columns > 0) {
    MatrixView sample = view;
    const Index spacing = ceil_div(view.rows, kSampledRows);
    sample.row_stride *= spacing;
    digest = checksum_of(runtime, sample, {0, ceil_div(view.rows, spacing)}) ^
             static_cast<Index>(scramble(view.rows) + view.columns);
  }
  if (are_alike(runtime, digest)) return;
  refuse(runtime, fmt::format("{} differs between ranks; pass all of it on rank 0, and the same or "
                              "nothing on the others, or mark each rank's own rows as local",
                              name_of(view, role)));
}

MatrixView copy_of(const Runtime& runtime, const MatrixView& view, Buffer& memory) {
  const int bytes = element_bytes(view.type);
  const Index size = view.rows * view.columns * bytes;
  memory = view.memory == Memory::device
               ? runtime.device->allocate(size)
               : Buffer(new std::byte[size], std::default_delete<std::byte[]>());
  run_beside(
      runtime, view,
      CopyElements{Elements(view), view.rows, view.columns, bytes, data_of<unsigned char>(memory)});
  runtime.device->wait();
  MatrixView copy = view;
  copy.data = memory.get();
  copy.row_stride = copy.column_stride = MatrixView::kDense;
  return with_strides(copy);
}

void refuse_value(const Runtime& runtime, const MatrixView& view, const std::string& role,
                  Index row, Index column) {
  const Range own = holders_of(runtime, view)[runtime.ranks->rank()];
  runtime.ranks->agree("checking the input", [&] {
    if (row < own.begin || row >= own.end) return;
    throw InputError(bad_value_message(runtime, view, role, own.begin, row - own.begin, column));
  });
  throw std::logic_error("no rank has the row with the bad value");
}

std::int64_t checksum_of(const Runtime& runtime, const MatrixView& view, Range rows) {
  ConvertRows step{.from = Elements(view), .rows = rows, .columns = view.columns};
  if (view.memory == Memory::device) {
    const Buffer sum = zeroed<std::int64_t>(*runtime.device, 1);
    step.checksum = data_of<std::int64_t>(sum);
    run(*runtime.device, step);
    return download<std::int64_t>(*runtime.device, sum.get(), 1)[0];
  }
  std::int64_t sum = 0;
  step.checksum = &sum;
  const Index rows_at_once = ceil_div(Index{1} << 22, view.columns);
  for (Index row = rows.begin; row < rows.end; row += rows_at_once) {
    step.rows = {row, std::min(row + rows_at_once, rows.end)};
    convert_on_host(runtime, step);
    runtime.ranks->pulse("reading the input");
  }
  return sum;
}

}  // namespace pairsum::engine
