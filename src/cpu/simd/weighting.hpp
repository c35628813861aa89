// Multiplies a tile, while it is in cache, by the weights. Sums are [column][kBlock].

/// Columns of weights, from a panel's first position.
template <class T>
struct Weights {
  const T* values;
  Index stride;
  Index count;
};

/// Adds to the lanes' sums for as many columns as a patch has rows.
template <class Shape, class T>
HWY_INLINE void add_to_patches(const T* tile, Index rows, Index lanes, const T* weights,
                               Index weight_stride, T* sums) {
  static_assert(kPanel % Shape::kWidth == 0, "a patch must not leave its tile");
  for (Index lane = 0; lane < lanes; lane += Shape::kWidth) {
    Shape patch;
    patch.template compute<Multiply>(rows, tile + lane, kTileStride<T>, weights, 1, weight_stride);
    patch.add(sums + lane, kBlock);
    patch.store(sums + lane, kBlock);
  }
}

/// sums[column][lane] += Σ tile[row][lane]·weights[column][row]
template <class T>
HWY_NOINLINE void add_to_lanes(const T* tile, Index rows, Index lanes, Weights<T> weights,
                               T* sums) {
  Index c = 0;
  for (; c + kPatchRows <= weights.count; c += kPatchRows) {
    add_to_patches<Patch<T>>(tile, rows, lanes, weights.values + c * weights.stride, weights.stride,
                             sums + c * kBlock);
  }
  for (; c < weights.count; ++c) {
    add_to_patches<Patch<T, 1, kSumsInFlight>>(
        tile, rows, lanes, weights.values + c * weights.stride, 0, sums + c * kBlock);
  }
}

/// sums[column][row] += Σ tile[row][lane]·weights[column][lane], by dot products.
template <class T>
HWY_NOINLINE void add_to_rows(const T* tile, Index rows, Index lanes, Weights<T> weights, T* sums) {
  const Tag<T> tag;
  for (Index row = 0; row < rows; row += kSumsInFlight) {
    for (Index c = 0; c < weights.count; ++c) {
      Vector<T> dots[kSumsInFlight];
      PAIRSUM_UNROLL
      for (auto& dot : dots) dot = hn::Zero(tag);
      for (Index lane = 0; lane < lanes; lane += kLanes<T>) {
        const auto weight = hn::LoadU(tag, weights.values + c * weights.stride + lane);
        PAIRSUM_UNROLL
        for (int i = 0; i < kSumsInFlight; ++i) {
          const auto entry = hn::LoadU(tag, tile + (row + i) * kTileStride<T> + lane);
          dots[i] = hn::MulAdd(entry, weight, dots[i]);
        }
      }
      PAIRSUM_UNROLL
      for (int i = 0; i < kSumsInFlight; ++i) {
        sums[c * kBlock + row + i] += hn::GetLane(hn::SumOfLanes(tag, dots[i]));
      }
    }
  }
}

template <class T>
HWY_NOINLINE void transpose(const T* HWY_RESTRICT tile, T* HWY_RESTRICT transposed) {
  constexpr Index kLine = 64 / sizeof(T);
  for (Index first = 0; first < kPanel; first += kLine) {
    for (Index lane = 0; lane < kPanel; ++lane) {
      PAIRSUM_UNROLL
      for (Index row = first; row < first + kLine; ++row) {
        transposed[lane * kTileStride<T> + row] = tile[row * kTileStride<T> + lane];
      }
    }
  }
}

/// From this many columns on, transposing a tile costs less than the dot products' sums of lanes.
constexpr Index kLeastTransposedCount = 16;

/// Adds the targets' weights, times the tile, to the sources' sums.
template <class T>
void add_to_sources(const Scratch<T>& scratch, Index targets, Index sources, Weights<T> weights,
                    Index total_count, T* sums) {
  if (total_count < kLeastTransposedCount) {
    add_to_rows(scratch.tile, sources, targets, weights, sums);
  } else {
    transpose(scratch.tile, scratch.spare);
    add_to_lanes(scratch.spare, targets, sources, weights, sums);
  }
}
