// One block of a product, from the points to the exact accumulator.

/// One side of a block.
template <class T>
class BlockSide {
 public:
  /// The block's other side starts at `other_position` of `other`.
  BlockSide(const Method<T>& method, const Panels& points, Range positions, const Panels& other,
            Index other_position)
      : method_(method), points_(points), positions_(positions) {
    for (Index first = positions.begin; method.local && first < positions.end; first += kPanel) {
      find_local_norms(method, panel_at(first).packed, method.centre_at(points, first),
                       method.centre_at(other, other_position),
                       &local_norms_[first - positions.begin]);
    }
  }

  [[nodiscard]] Panel<T> panel_at(Index position) const {
    const Index panel = (position - points_.positions.begin) / kPanel;
    const T* packed = static_cast<const T*>(points_.packed) + panel * method_.packed_size();
    const T* norms = method_.gram ? packed + method_.dim * kPanel : nullptr;
    return {static_cast<const T*>(points_.exact) + panel * method_.dim * kPanel, packed,
            method_.local ? &local_norms_[position - positions_.begin] : norms,
            std::min(kPanel, positions_.end - position)};
  }

 private:
  const Method<T>& method_;
  const Panels& points_;
  Range positions_;
  std::array<T, kBlock> local_norms_;
};

template <class T>
struct BlockSides {
  BlockSides(const Method<T>& method, const Product& product, const Task& block)
      : targets(method, product.targets, block.targets, product.sources, block.sources.begin),
        sources(method, product.sources, block.sources, product.targets, block.targets.begin) {}

  BlockSide<T> targets;
  BlockSide<T> sources;
};

template <class T>
Weights<T> weights_at(const WeightedSum& batch, Index position) {
  return {static_cast<const T*>(batch.weights) + position, batch.weight_stride, batch.count};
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
  // Where tiles are skipped a block may start at any panel, so two blocks can overlap in part.
  for (Index first = 0; first < positions.size(); first += kPanel) {
    const Index last = std::min(first + kPanel, positions.size());
    const std::lock_guard lock(locks.of(positions.begin + first));
    for (Index c = 0; c < columns.size(); ++c) {
      for (Index i = first; i < last; ++i) {
        sums.add<false>(columns.begin + c, positions.begin + i, partials[c * kBlock + i]);
      }
    }
  }
}

template <class T>
void reduce_block(const Method<T>& method, const Product& product, const WeightedSum& batch,
                  const Task& block, const Scratch<T>& scratch, SumLocks& locks) {
  const auto& [targets, sources, mirror] = block;
  const BlockSides<T> sides(method, product, block);
  // On the diagonal, targets and sources are the same points and share their sums.
  T* source_sums = mirror == Mirror::all ? scratch.source_sums : scratch.target_sums;
  clear(scratch.target_sums, batch.count, targets);
  if (mirror == Mirror::all) clear(source_sums, batch.count, sources);

  for (Index target = targets.begin; target < targets.end; target += kPanel) {
    const Panel<T> own = sides.targets.panel_at(target);
    const Index first = mirror == Mirror::diagonal ? target : sources.begin;
    for (Index source = first; source < sources.end; source += kPanel) {
      const Panel<T> other = sides.sources.panel_at(source);
      fill_tile(method, method.formula, own, other, scratch);
      add_to_lanes(scratch.tile, other.size, own.size, weights_at<T>(batch, source),
                   scratch.target_sums + (target - targets.begin));
      if (mirror == Mirror::all || (mirror == Mirror::diagonal && source != target)) {
        add_to_sources(scratch, own.size, other.size, weights_at<T>(batch, target),
                       batch.total_count, source_sums + (source - sources.begin));
      }
    }
  }

  deposit(scratch.target_sums, {0, batch.count}, targets, batch.sums, locks);
  if (mirror == Mirror::all) deposit(source_sums, {0, batch.count}, sources, batch.sums, locks);
}

/// Adds each run of a tile's sources with one label to that label's column of sums.
template <class T>
void add_by_label(const SumByLabel& batch, Range targets, Range sources, const Scratch<T>& scratch,
                  SumLocks& locks) {
  const std::int32_t* labels = batch.labels;
  const Range places{targets.begin - batch.first_target, targets.end - batch.first_target};
  for (Range run{sources.begin, 0}; run.begin < sources.end; run.begin = run.end) {
    run.end =
        std::upper_bound(labels + run.begin, labels + sources.end, labels[run.begin]) - labels;
    const Index column = labels[run.begin] - batch.wanted.begin;
    if (column < 0 || column >= batch.wanted.size()) continue;
    clear(scratch.target_sums, 1, targets);
    add_to_lanes(scratch.tile + (run.begin - sources.begin) * kTileStride<T>, run.size(),
                 targets.size(), Weights<T>{static_cast<const T*>(batch.weights) + run.begin, 0, 1},
                 scratch.target_sums);
    deposit(scratch.target_sums, {column, column + 1}, places, batch.sums, locks);
  }
}

template <class T>
void reduce_block(const Method<T>& method, const Product& product, const SumByLabel& batch,
                  const Task& block, const Scratch<T>& scratch, SumLocks& locks) {
  if (block.sources.begin >= batch.labelled.end || block.sources.end <= batch.labelled.begin)
    return;
  const BlockSides<T> sides(method, product, block);
  for (Index source = block.sources.begin; source < block.sources.end; source += kPanel) {
    if (source >= batch.labelled.end || source + kPanel <= batch.labelled.begin) continue;
    const Panel<T> other = sides.sources.panel_at(source);
    for (Index target = block.targets.begin; target < block.targets.end; target += kPanel) {
      const Panel<T> own = sides.targets.panel_at(target);
      fill_tile(method, method.formula, own, other, scratch);
      add_by_label(batch, {target, target + own.size}, {source, source + other.size}, scratch,
                   locks);
    }
  }
}

/// For the epilogues that take the sums over the features, one tile at a time.
template <class T, class Reduction>
void reduce_block(const Method<T>& method, const Product& product, const Reduction& reduction,
                  const Task& block, const Scratch<T>& scratch, SumLocks& locks) {
  const BlockSides<T> sides(method, product, block);
  for (Index target = block.targets.begin; target < block.targets.end; target += kPanel) {
    const Panel<T> own = sides.targets.panel_at(target);
    for (Index source = block.sources.begin; source < block.sources.end; source += kPanel) {
      const Panel<T> other = sides.sources.panel_at(source);
      const bool turned = std::is_same_v<Reduction, CollectNear> && own.size <= 2 * kPatchRows;
      fill_tile(method, Formula<T>{}, turned ? other : own, turned ? own : other, scratch);
      // A few queries would leave most lanes idle, so they took the rows, and are now put back.
      for (Index row = 0; turned && row < own.size; ++row) {
        for (Index lane = 0; lane < other.size; ++lane) {
          scratch.spare[lane * kTileStride<T> + row] = scratch.tile[row * kTileStride<T> + lane];
        }
      }
      const FilledTile<T> tile{turned ? scratch.spare : scratch.tile,
                               {target, target + own.size},
                               {source, source + other.size},
                               own.exact,
                               other.exact};
      reduce_tile(method, reduction, tile, locks.of(target));
      if constexpr (std::is_same_v<Reduction, CollectNear>) {
        if (block.mirror != Mirror::none) list_for_sources(reduction, tile, locks.of(source));
      }
    }
  }
}

template <class T>
void multiply_block(const Method<T>& method, const Product& product, const Task& block,
                    const Scratch<T>& scratch, SumLocks& locks) {
  std::visit(
      [&](const auto& batch) { reduce_block(method, product, batch, block, scratch, locks); },
      product.epilogue);
}
