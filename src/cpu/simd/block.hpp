// One block of a product, from the points to the exact accumulator.

template <class T>
Panel<T> panel_at(const Method<T>& method, const Points& points, Index position, Index end) {
  const Index panel = (position - points.positions.begin) / kPanel;
  return {static_cast<const T*>(points.exact) + panel * method.dim * kPanel,
          static_cast<const T*>(points.packed) + panel * method.packed_size(),
          std::min(kPanel, end - position)};
}

template <class T>
Weights<T> weights_at(const Product& product, Index position) {
  return {static_cast<const T*>(product.weights) + position, product.weight_stride, product.count};
}

template <class T>
void clear(T* partials, Index columns, Range positions) {
  for (Index c = 0; c < columns; ++c) {
    std::fill_n(partials + c * kBlock, round_up(positions.size(), kPanel), T{0});
  }
}

template <class T>
HWY_FLATTEN void deposit(const T* partials, Range columns, Range positions, const Sums sums,
                         SumLocks& locks) {
  const std::lock_guard lock(locks.of(positions.begin));
  for (Index c = 0; c < columns.size(); ++c) {
    for (Index i = 0; i < positions.size(); ++i) {
      sums.add<false>(columns.begin + c, positions.begin + i, partials[c * kBlock + i]);
    }
  }
}

template <class T>
void multiply_by_weights(const Method<T>& method, const Product& product, const Task& block,
                         const Scratch<T>& scratch, SumLocks& locks) {
  const auto& [rows, columns, credit] = block;
  // On the diagonal, rows and columns are the same points and share their sums.
  T* column_sums = credit == Credit::both ? scratch.column_sums : scratch.row_sums;
  clear(scratch.row_sums, product.count, rows);
  if (credit == Credit::both) clear(column_sums, product.count, columns);

  for (Index row = rows.begin; row < rows.end; row += kPanel) {
    const Panel<T> targets = panel_at(method, product.rows, row, rows.end);
    const Index first = credit == Credit::diagonal ? row : columns.begin;
    for (Index column = first; column < columns.end; column += kPanel) {
      const Panel<T> sources = panel_at(method, product.columns, column, columns.end);
      fill_tile(method, targets, sources, scratch);
      credit_lanes(scratch.tile, sources.size, targets.size, weights_at<T>(product, column),
                   scratch.row_sums + (row - rows.begin));
      if (credit == Credit::both || (credit == Credit::diagonal && column != row)) {
        credit_sources(scratch, targets.size, sources.size, weights_at<T>(product, row),
                       product.total_count, column_sums + (column - columns.begin));
      }
    }
  }

  deposit(scratch.row_sums, {0, product.count}, rows, product.sums, locks);
  if (credit == Credit::both)
    deposit(column_sums, {0, product.count}, columns, product.sums, locks);
}

template <class T>
void multiply_by_labels(const Method<T>& method, const Product& product, const Task& block,
                        const Scratch<T>& scratch, SumLocks& locks) {
  const auto& [rows, columns, credit] = block;
  const Range wanted{
      std::max<Index>(product.labels[columns.begin], product.first_label),
      std::min<Index>(product.labels[columns.end - 1] + 1, product.first_label + product.count)};
  if (wanted.size() <= 0) return;
  clear(scratch.row_sums, wanted.size(), rows);

  for (Index row = rows.begin; row < rows.end; row += kPanel) {
    const Panel<T> targets = panel_at(method, product.rows, row, rows.end);
    for (Index column = columns.begin; column < columns.end; column += kPanel) {
      const Panel<T> sources = panel_at(method, product.columns, column, columns.end);
      const std::span labels(product.labels + column, sources.size);
      if (labels.back() < wanted.begin || labels.front() >= wanted.end) continue;
      fill_tile(method, targets, sources, scratch);
      credit_labels(scratch.tile, targets.size, labels, wanted,
                    weights_at<T>(product, column).values, scratch.row_sums + (row - rows.begin));
    }
  }

  const Range sum_columns{wanted.begin - product.first_label, wanted.end - product.first_label};
  deposit(scratch.row_sums, sum_columns, rows, product.sums, locks);
}

template <class T>
void multiply_block(const Method<T>& method, const Product& product, const Task& block,
                    const Scratch<T>& scratch, SumLocks& locks) {
  if (product.labels != nullptr) {
    multiply_by_labels(method, product, block, scratch, locks);
  } else {
    multiply_by_weights(method, product, block, scratch, locks);
  }
}
