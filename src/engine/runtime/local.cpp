#include "engine/runtime/local.hpp"

#include <fmt/format.h>

#include "engine/runtime/agreement.hpp"
#include "engine/runtime/views.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kJoining = "comparing the ranks' rows";

}  // namespace

bool is_local(const Runtime& runtime, const MatrixView& view) {
  return greatest_of(runtime, view.local ? 1 : 0, kJoining) != 0;
}

Shares holders_of(const Runtime& runtime, const MatrixView& view) {
  return in_rank_order(runtime, view.local || runtime.ranks->rank() == 0 ? view.rows : 0);
}

MatrixView outline_of(const Runtime& runtime, const MatrixView& view, const std::string& role) {
  if (!is_local(runtime, view)) return view;
  const bool has_rows = view.rows != 0;
  MatrixView whole{.type = static_cast<ElementType>(greatest_of(
                       runtime, has_rows ? static_cast<Index>(view.type) : 0, kJoining)),
                   .rows = holders_of(runtime, view).back().end,
                   .columns = greatest_of(runtime, has_rows ? view.columns : 0, kJoining),
                   .name = view.name,
                   .local = true};
  if (whole.rows > 0) whole.data = &runtime;
  runtime.ranks->agree(kJoining, [&] {
    if (!has_rows) return;
    const std::string own =
        fmt::format("{} on rank {}", name_of(view, role), runtime.ranks->rank());
    if (!view.local) throw InputError(own + " is not local, but is on others; mark it on all");
    if (view.rows < 0 || view.data == nullptr) {
      throw InputError(own + " has no data for its rows; give a rank without any 0 rows");
    }
    if (view.columns == whole.columns && view.type == whole.type) return;
    throw InputError(own + " has another number of columns or another type of element than on " +
                     "other ranks; give all ranks rows of one matrix");
  });
  return whole;
}

void check_own_rows(const Runtime& runtime, const MatrixView& weights, Index points,
                    const std::string& role) {
  runtime.ranks->agree(kJoining, [&] {
    if (!weights.local || weights.rows == points) return;
    throw InputError(
        fmt::format("{} has {} rows on rank {}, which gave {} points; pass one row for each",
                    name_of(weights, role), weights.rows, runtime.ranks->rank(), points));
  });
}

MatrixView numbered_from(MatrixView view, Index first) {
  if (view.rows > 0) view.data = static_cast<const char*>(view.data) - first * view.row_stride;
  return view;
}

}  // namespace pairsum::engine
