// Fills a tile with entries of D, with targets across the lanes. The Gram form takes one operation
// a feature and the direct form two. A patch in which the Gram form has cancelled is computed again
// directly: that takes about as long as one pair alone would, since one pair is bound by latency.

/// One panel of `Panels`.
template <class T>
struct Panel {
  const T* exact;
  const T* packed;
  const T* norms;  ///< For the Gram form, in this cell.
  Index size;      ///< Without the padding.
};

/// Packed coordinates lie as [chunk][group of points][feature][point], so that a patch reads each
/// of its operands as one stream.
template <class T>
constexpr Index kGroup = std::max<Index>(Patch<T>::kWidth, kPatchRows);

/// Where a point's coordinates start, in a chunk of `depth` features.
template <class T>
constexpr Index packed_offset(std::size_t point, Index depth) {
  return point / kGroup<T> * kGroup<T> * depth + point % kGroup<T>;
}

template <class T>
void pack_panel(const Method<T>& method, const double* centre, const T* HWY_RESTRICT exact,
                T* HWY_RESTRICT packed) {
  // Only a search's magnified outliers lie further out. All their squares are computed again.
  const T most = method.gram ? T{4} * (Index{1} << kDiagonalExponent) : INFINITY;
  std::array<double, kPanel> norms{};
  std::array<double, kPanel> partial_norms{};
  for (Index first = 0; first < method.dim; first += kChunk) {
    const Index depth = std::min(kChunk, method.dim - first);
    std::array<double, kPanel> squares{};
    for (Index k = 0; k < depth; ++k) {
      const auto middle = static_cast<T>(centre[first + k]);
      const T stretch = method.gram ? method.stretches[first + k] : 1;
      for (Index group = 0; group < kPanel; group += kGroup<T>) {
        const T* from = exact + (first + k) * kPanel + group;
        T* to = packed + first * kPanel + packed_offset<T>(group, depth) + k * kGroup<T>;
        for (Index i = 0; i < kGroup<T>; ++i) {
          to[i] = std::min(std::max((from[i] - middle) * stretch, -most), most);
          squares[group + i] += double{to[i]} * to[i];
          partial_norms[group + i] += squares[group + i];
        }
      }
    }
    for (Index i = 0; i < kPanel; ++i) norms[i] += squares[i];
  }
  T* margins = packed + method.dim * kPanel;
  for (Index i = 0; i < kPanel; ++i) {
    margins[i] = static_cast<T>(norms[i]);
    margins[kPanel + i] = static_cast<T>(
        method.budget.limit(method.rounding * norms[i] + method.drift * partial_norms[i]));
    if (norms[i] >= double{most} * most) margins[kPanel + i] = INFINITY;
  }
}

/// The local norms (core/gram.hpp) of a packed panel with the centre `own`, against the centre
/// `other`.
template <class T>
HWY_NOINLINE void find_local_norms(const Method<T>& method, const T* HWY_RESTRICT packed,
                                   const double* own, const double* other, T* HWY_RESTRICT norms) {
  std::array<CarefulSum, kPanel> dots{};
  CarefulSum square;
  for (Index first = 0; first < method.dim; first += kLocalChunk) {
    const Index count = std::min<Index>(kLocalChunk, method.dim - first);
    std::array<double, kLocalChunk> shifts{};
    for (Index k = 0; k < count; ++k) {
      shifts[k] = (own[first + k] - other[first + k]) * method.stretches[first + k];
      square.add(shifts[k] * shifts[k]);
    }
    const Index chunk = first / kChunk * kChunk;
    const Index depth = std::min(kChunk, method.dim - chunk);
    for (Index group = 0; group < kPanel; group += kGroup<T>) {
      const T* from =
          packed + chunk * kPanel + packed_offset<T>(group, depth) + (first - chunk) * kGroup<T>;
      std::array<double, kGroup<T>> sums{};
      for (Index k = 0; k < count; ++k) {
#pragma omp simd
        for (Index i = 0; i < kGroup<T>; ++i) sums[i] += shifts[k] * from[k * kGroup<T> + i];
      }
      for (Index i = 0; i < kGroup<T>; ++i) dots[group + i].add(sums[i]);
    }
  }
  for (Index i = 0; i < kPanel; ++i) {
    norms[i] =
        static_cast<T>(packed[method.dim * kPanel + i] + 2 * dots[i].value() + square.value() / 2);
  }
}

/// Patches of one tile, each by its first source and target.
template <class T>
class PatchList {
 public:
  struct Place {
    std::uint8_t source;
    std::uint8_t target;
  };

  PatchList() = default;

  /// All patches that hold a pair. Those that share cache lines of sources follow each other.
  PatchList(Index targets, Index sources) {
    for (Index group = 0; group < sources; group += kGroup<T>) {
      for (Index target = 0; target < targets; target += Patch<T>::kWidth) {
        for (Index source = group; source < std::min(sources, group + kGroup<T>);
             source += kPatchRows) {
          push({static_cast<std::uint8_t>(source), static_cast<std::uint8_t>(target)});
        }
      }
    }
  }

  void push(Place place) { places_[size_++] = place; }
  [[nodiscard]] std::span<const Place> places() const { return {places_.data(), size_}; }

 private:
  std::array<Place, kPanel * kPanel / (kPatchRows * Patch<T>::kWidth)> places_;
  std::size_t size_ = 0;
};

/// Adds the earlier chunks' sums to a patch. Float sums carry their rounding errors along in
/// `errors` (Kahan's method), so that their accuracy does not depend on the dimension.
template <class T>
HWY_INLINE void add_earlier_chunks(Patch<T>& patch, const T* earlier, T* errors, bool has_errors) {
  if constexpr (sizeof(T) == 8) {
    patch.add(earlier, kTileStride<T>);
  } else {
    const Tag<T> tag;
    if (has_errors) patch.add(errors, kTileStride<T>);
    PAIRSUM_UNROLL
    for (int i = 0; i < patch.kCount; ++i) {
      const Index at = patch.offset(i, kTileStride<T>);
      const auto before = hn::LoadU(tag, earlier + at);
      const auto after = hn::Add(before, patch.sums[i]);
      hn::StoreU(hn::Sub(patch.sums[i], hn::Sub(after, before)), tag, errors + at);
      patch.sums[i] = after;
    }
  }
}

/// Turns dot products into squared distances, and tells whether all can be trusted.
template <class T>
HWY_INLINE bool expand_squares(Patch<T>& patch, const T* target_norms, const T* source_norms,
                               const T* target_limits, const T* source_limits) {
  const Tag<T> tag;
  auto least_margin = hn::Zero(tag);
  PAIRSUM_UNROLL
  for (int vector = 0; vector < kPatchVectors; ++vector) {
    const auto own_norms = hn::LoadU(tag, target_norms + vector * kLanes<T>);
    auto least = hn::Set(tag, std::numeric_limits<T>::infinity());
    PAIRSUM_UNROLL
    for (int row = 0; row < kPatchRows; ++row) {
      auto& sum = patch.sums[row * kPatchVectors + vector];
      sum =
          hn::MulAdd(sum, hn::Set(tag, T{-2}), hn::Add(own_norms, hn::Set(tag, source_norms[row])));
      const auto margin = hn::Sub(sum, hn::Set(tag, source_limits[row]));
      least = row == 0 ? margin : hn::Min(least, margin);
    }
    least_margin =
        hn::Min(least_margin, hn::Sub(least, hn::LoadU(tag, target_limits + vector * kLanes<T>)));
  }
  return hn::AllFalse(tag, hn::Lt(least_margin, hn::Zero(tag)));
}

/// Computes the listed patches of `scratch.tile`, and returns those that it could not trust.
template <class Term, class T>
HWY_NOINLINE HWY_FLATTEN PatchList<T> sweep(const Method<T>& method, const Formula<T> formula,
                                            const Panel<T> targets, const Panel<T> sources,
                                            const PatchList<T>& patches, const Scratch<T> scratch) {
  constexpr bool kGram = std::is_same_v<Term, Multiply>;
  const Index dim = method.dim;
  // Packed coordinates that are centred have been rounded, and cannot serve a repair.
  const bool packed = kGram || (method.packs && !method.gram);
  PatchList<T> suspects;
  for (Index first = 0; first < dim; first += kChunk) {
    const Index depth = std::min(kChunk, dim - first);
    const T* x = (packed ? targets.packed : targets.exact) + first * kPanel;
    const T* y = (packed ? sources.packed : sources.exact) + first * kPanel;
    for (const auto place : patches.places()) {
      Patch<T> patch;
      if (packed) {
        patch.template compute<Term>(depth, x + packed_offset<T>(place.target, depth), kGroup<T>,
                                     y + packed_offset<T>(place.source, depth), kGroup<T>, 1,
                                     &method.stretches[first]);
      } else {
        patch.template compute<Term>(depth, x + place.target, kPanel, y + place.source, kPanel, 1,
                                     &method.stretches[first]);
      }
      const Index at = place.source * kTileStride<T> + place.target;
      if (first > 0) {
        add_earlier_chunks(patch, scratch.tile + at, scratch.spare + at, first > kChunk);
      }
      if (first + depth == dim) {
        if (kGram &&
            !expand_squares(patch, targets.norms + place.target, sources.norms + place.source,
                            x + (depth + 1) * kPanel + place.target,
                            y + (depth + 1) * kPanel + place.source)) {
          suspects.push(place);
          continue;
        }
        HWY_NAMESPACE::apply_formula<VectorMath<T>>(formula, patch.sums);
      }
      patch.store(scratch.tile + at, kTileStride<T>);
    }
  }
  return suspects;
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void sweep_arcs(const Method<T>& method, const T* x, const T* y,
                                         const PatchList<T>& patches, T* tile) {
  const Formula<T> formula = method.formula;
  for (const auto place : patches.places()) {
    Patch<T> near;
    Patch<T> far;
    near.template compute<SquareDifference>(3, x + place.target, kPanel, y + place.source, kPanel,
                                            1);
    far.template compute<SquareSum>(3, x + place.target, kPanel, y + place.source, kPanel, 1);
    for (int i = 0; i < near.kCount; ++i)
      near.sums[i] = HWY_NAMESPACE::arc_between<VectorMath<T>>(formula, near.sums[i], far.sums[i]);
    near.store(tile + place.source * kTileStride<T> + place.target, kTileStride<T>);
  }
}

/// With the default formula, the tile holds the sums over the features.
template <class T>
void fill_tile(const Method<T>& method, const Formula<T>& formula, const Panel<T>& targets,
               const Panel<T>& sources, const Scratch<T>& scratch) {
  PatchList<T> left(targets.size, sources.size);
  if (method.gram) left = sweep<Multiply>(method, formula, targets, sources, left, scratch);
  if (method.formula.term == Term::absolute) {
    sweep<AbsoluteDifference>(method, formula, targets, sources, left, scratch);
  } else if (method.formula.term == Term::arc) {
    sweep_arcs(method, targets.exact, sources.exact, left, scratch.tile);
  } else if (method.stretched) {
    sweep<StretchedDifference>(method, formula, targets, sources, left, scratch);
  } else {
    sweep<SquareDifference>(method, formula, targets, sources, left, scratch);
  }
}
