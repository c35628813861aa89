#include "engine/rows.hpp"

#include <fmt/format.h>

#include "engine/rows_steps.hpp"
#include "engine/runtime/local.hpp"
#include "engine/runtime/staging.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {

Range rows_in(const Runtime& runtime, const PointSet& targets, bool exists, Index size, bool local,
              Index columns, const std::string& role) {
  constexpr std::string_view kChecking = "checking the outputs";
  const Index room = exists ? std::min(size / columns, targets.count + 1) : 0;
  Range rows = targets.given.value_or(Range{0, targets.count});
  if (greatest_of(runtime, local ? 1 : 0, kChecking) != 0) {
    const Shares shares = in_rank_order(runtime, room);
    if (shares.back().end != targets.count) {
      refuse(runtime, fmt::format("{} is local, but the ranks' sizes do not add up to its {} x {} "
                                  "elements; give each rank the size of its rows",
                                  role, targets.count, columns));
    }
    rows = shares[runtime.ranks->rank()];
  }
  runtime.ranks->agree(kChecking, [&] {
    if (!exists || room >= rows.size()) return;
    throw InputError(
        fmt::format("{} has room for {} elements, but needs {} x {}; make it that large", role,
                    size, rows.size(), columns));
  });
  return exists ? rows : Range{};
}

Buffer deal_rows(const Runtime& runtime, const PointSet& set, const MatrixView& matrix,
                 Index columns) {
  const Dealing dealing{runtime, holders_of(runtime, matrix), set.held, set.piece_bytes};
  const Elements elements(numbered_from(matrix, dealing.have[runtime.ranks->rank()].begin));
  Buffer dealt = allocate_together(runtime, set.held.size() * columns * 8, "alpha");
  Staging staging(runtime);
  const auto read = [&](Range rows, void* piece) {
    staging.send(
        {.from = elements, .rows = rows, .columns = columns, .to = {piece}, .to_stride = columns},
        matrix.memory);
  };
  const auto store = [&](Range rows, void* piece) {
    runtime.device->copy(data_of<double>(dealt) + (rows.begin - set.held.begin) * columns, piece,
                         rows.size() * columns * 8);
  };
  dealing.run(columns * 8, read, store, "broadcasting alpha");
  return dealt;
}

Rows::Rows(const Runtime& runtime, const PointSet& set, Index columns)
    : runtime_(runtime),
      set_(set),
      columns_(columns),
      memory_(allocate_together(runtime, columns * set.places() * 8, "vectors")),
      data_(data_of<double>(memory_)),
      stride_(set.places()) {
  runtime.device->zero(data_, columns * stride_ * 8);
}

MatrixView Rows::view() const {
  MatrixView view = matrix_view(data_, set_.held.size(), columns_);
  view.row_stride = sizeof(double);
  view.column_stride = stride_ * 8;
  view.memory = runtime_.device->is_host() ? Memory::host : Memory::device;
  return view;
}

void Rows::assign(const MatrixView& matrix) {
  for (Index c = 0; c < columns_; ++c) {
    const Buffer dealt =
        deal_rows(runtime_, set_, matrix.data != nullptr ? from_column(matrix, c) : matrix, 1);
    pull_rows(runtime_, set_, Lines::by_line(data_of<double>(dealt)), Lines::by_line(data(c)), 1);
  }
}

void Rows::assign(const std::vector<double>& own) {
  MatrixView view = matrix_view(own.data(), std::ssize(own) / columns_, columns_);
  view.local = true;
  assign(view);
}

void Rows::write(const Destination& to) const {
  constexpr const char* kFetching = "fetching the result";
  Device& device = *runtime_.device;
  if (set_.sharded) {
    if (greatest_of(runtime_, to.rows.size(), kFetching) == 0) return;
    const Buffer memory =
        allocate_together(runtime_, set_.held.size() * columns_ * 8, "the result");
    const Lines by_row = Lines::by_item(memory.get(), columns_);
    route_of(runtime_, set_).push(Lines::by_line(data_, stride_), by_row, columns_);
    return Dealing{runtime_, set_.shares, to.rows, set_.piece_bytes}.run(
        by_row, Lines::by_item(to.data, to.row_stride).hosted(to.memory == Memory::host), columns_,
        kFetching);
  }
  if (to.rows.size() == 0) return;
  RouteToRows route{data_,       stride_, set_.count, columns_,
                    set_.rows(), to.rows, to.data,    to.row_stride};
  if (!needs_transfer(device, to.memory)) return run(device, route);
  const Buffer dense = allocate<double>(device, to.rows.size() * columns_);
  route.to = data_of<double>(dense);
  route.row_stride = columns_;
  run(device, route);
  Staging(runtime_).fetch(route.to, to.rows.size(), columns_, to.data, to.row_stride);
}

std::vector<double> Rows::fetch(Range rows) const {
  std::vector<double> values(rows.size() * columns_);
  write({values.data(), Memory::host, rows, columns_});
  runtime_.device->wait();
  return values;
}

}  // namespace pairsum::engine
