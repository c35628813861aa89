// The rows of a table that each rank gives, where a test passes it as local.
#pragma once

#include "engine/harness.hpp"

namespace pairsum::test {

/// Very uneven shares, of which the second is empty.
inline Range own_rows(Index count) {
  const auto start = [&](Index rank) {
    if (world_size() > 2 && rank == 1) rank = 2;
    return count * rank * rank / world_size() / world_size();
  };
  return {start(world_rank()), start(world_rank() + 1)};
}

inline MatrixView local_view(const Table& table) {
  const Range own = own_rows(table.rows);
  MatrixView view =
      matrix_view(table.values.data() + own.begin * table.columns, own.size(), table.columns);
  view.local = true;
  return own.size() > 0 ? view : MatrixView{};
}

template <class T>
std::vector<T> own_part(const std::vector<T>& values, Index rows) {
  const Index width = std::ssize(values) / rows;
  return {values.begin() + own_rows(rows).begin * width,
          values.begin() + own_rows(rows).end * width};
}

}  // namespace pairsum::test
