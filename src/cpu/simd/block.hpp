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
  return {static_cast<const T*>(product.weights) + position, product.weight_stride,
          product.labels != nullptr ? 1 : product.count};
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

/// Adds each run of a tile's sources with one label to that label's column of sums.
template <class T>
void credit_labels(const Product& product, Range rows, Range columns, const Scratch<T>& scratch,
                   SumLocks& locks) {
  const std::int32_t* labels = product.labels;
  for (Range run{columns.begin, 0}; run.begin < columns.end; run.begin = run.end) {
    run.end =
        std::upper_bound(labels + run.begin, labels + columns.end, labels[run.begin]) - labels;
    const Index column = labels[run.begin] - product.first_label;
    if (column < 0 || column >= product.count) continue;
    clear(scratch.row_sums, 1, rows);
    credit_lanes(scratch.tile + (run.begin - columns.begin) * kTileStride<T>, run.size(),
                 rows.size(), weights_at<T>(product, run.begin), scratch.row_sums);
    deposit(scratch.row_sums, {column, column + 1}, rows, product.sums, locks);
  }
}

template <class T>
void multiply_by_labels(const Method<T>& method, const Product& product, const Task& block,
                        const Scratch<T>& scratch, SumLocks& locks) {
  for (Index column = block.columns.begin; column < block.columns.end; column += kPanel) {
    if (column >= product.labelled.end || column + kPanel <= product.labelled.begin) continue;
    const Panel<T> sources = panel_at(method, product.columns, column, block.columns.end);
    for (Index row = block.rows.begin; row < block.rows.end; row += kPanel) {
      const Panel<T> targets = panel_at(method, product.rows, row, block.rows.end);
      fill_tile(method, targets, sources, scratch);
      credit_labels(product, {row, row + targets.size}, {column, column + sources.size}, scratch,
                    locks);
    }
  }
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
