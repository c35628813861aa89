// The epilogues that take a tile of sums over the features: near sources, scaled sums and
// gradients. `lock` guards the state of the tile's targets.

template <class T>
struct FilledTile {
  T* values;  ///< [source][target], with rows of `kTileStride`.
  Range targets;
  Range sources;
  const T* target_points;  ///< The exact panels.
  const T* source_points;

  [[nodiscard]] HWY_INLINE T* at(Index source, Index lane) const {
    return values + source * kTileStride<T> + lane;
  }
};

template <class T>
HWY_INLINE Vector<T> load_at(const void* array, Index position) {
  return hn::LoadU(Tag<T>(), static_cast<const T*>(array) + position);
}

template <class T>
HWY_INLINE Vector<T> splat_at(const void* array, Index position) {
  return hn::Set(Tag<T>(), static_cast<const T*>(array)[position]);
}

/// Each lane gathers a word with a bit for each source within its limit. That takes no branch, and
/// lets a list be written in one go.
template <class T>
HWY_NOINLINE void reduce_tile(const Method<T>& /*method*/, const CollectNear near,
                              const FilledTile<T> tile, std::mutex& lock) {
  constexpr Index kBits = 8 * sizeof(T);
  const hn::RebindToUnsigned<Tag<T>> tag;
  const std::lock_guard guard(lock);
  for (Index lane = 0; lane < tile.targets.size(); lane += kLanes<T>) {
    const Index first = tile.targets.begin + lane - near.first_target;
    std::array<T, kLanes<T>> limits;
    if (near.nearest_only) {
      auto least = VectorMath<T>::splat(INFINITY);
      for (Index source = 0; source < tile.sources.size(); ++source)
        least = hn::Min(least, load_at<T>(tile.at(source, lane), 0));
      hn::StoreU(least, Tag<T>(), limits.data());
      for (Index i = 0; i < std::min(kLanes<T>, tile.targets.size() - lane); ++i) {
        float& limit = near.limits[first + i];
        limit = std::min(limit, near.widened(first + i, static_cast<float>(limits[i])));
      }
    }
    std::copy_n(near.limits + first, kLanes<T>, limits.begin());
    const auto real = hn::FirstN(tag, tile.targets.size() - lane);
    for (Index begin = 0; begin < tile.sources.size(); begin += kBits) {
      auto marks = hn::Zero(tag);
      for (Index source = std::min(begin + kBits, tile.sources.size()); source-- > begin;) {
        const auto within =
            hn::Le(load_at<T>(tile.at(source, lane), 0), load_at<T>(limits.data(), 0));
        marks = hn::Sub(hn::Add(marks, marks), hn::VecFromMask(tag, hn::RebindMask(tag, within)));
      }
      std::array<std::uint8_t, 8> bytes{};
      hn::StoreMaskBits(tag, hn::And(real, hn::Ne(marks, hn::Zero(tag))), bytes.data());
      std::array<hwy::MakeUnsigned<T>, kLanes<T>> words;
      hn::StoreU(marks, tag, words.data());
      for (unsigned lanes = bytes[0] | bytes[1] << 8U; lanes != 0; lanes &= lanes - 1) {
        const int i = std::countr_zero(lanes);
        Index slot = near.counts[first + i];
        near.counts[first + i] += std::popcount(words[i]);
        for (auto word = words[i]; word != 0 && slot < near.capacity; word &= word - 1) {
          const Index source = begin + std::countr_zero(word);
          near.lists[near.place(first + i, slot++)] = {
              static_cast<float>(*tile.at(source, lane + i)),
              static_cast<Row>(tile.sources.begin + source)};
        }
      }
    }
  }
}

/// The mirror image: lists the tile's targets for its sources, whose state `lock` guards.
template <class T>
HWY_NOINLINE void list_for_sources(const CollectNear near, const FilledTile<T> tile,
                                   std::mutex& lock) {
  const std::lock_guard guard(lock);
  for (Index source = 0; source < tile.sources.size(); ++source) {
    const Index own = tile.sources.begin + source - near.first_target;
    const T limit = near.limits[own];
    for (Index first = 0; first < tile.targets.size(); first += kLanes<T>) {
      const auto values = load_at<T>(tile.at(source, first), 0);
      if (hn::AllFalse(Tag<T>(), hn::Le(values, VectorMath<T>::splat(limit)))) continue;
      for (Index lane = first; lane < std::min(first + kLanes<T>, tile.targets.size()); ++lane) {
        const T value = *tile.at(source, lane);
        if (!(value <= limit) || near.counts[own]++ >= near.capacity) continue;
        near.lists[near.place(own, near.counts[own] - 1)] = {
            static_cast<float>(value), static_cast<Row>(tile.targets.begin + lane)};
      }
    }
  }
}

template <class T, class Measure>
HWY_NOINLINE void add_scaled(const ScaledSum batch, const FilledTile<T> tile, std::mutex& lock,
                             Measure measure) {
  using Math = VectorMath<T>;
  std::array<T, kPanel> sums;
  std::array<T, kPanel> smallness;
  for (Index lane = 0; lane < tile.targets.size(); lane += kLanes<T>) {
    const auto shift = load_at<T>(batch.shifting.shifts, tile.targets.begin + lane);
    auto total = Math::splat(0);
    auto least = Math::splat(std::numeric_limits<T>::infinity());
    for (Index first = 0; first < tile.sources.size(); first += kSourcesPerPartial) {
      auto recent = Math::splat(0);  // Short sums drift less.
      for (Index j = first; j < std::min(first + kSourcesPerPartial, tile.sources.size()); ++j) {
        const Index source = tile.sources.begin + j;
        const auto pair = measure(load_at<T>(tile.at(j, lane), 0),
                                  splat_at<T>(batch.shifting.logs, source), shift);
        recent = Math::fma(pair.term, splat_at<T>(batch.weights, source), recent);
        least = Math::min(least, pair.smallness);
      }
      total = hn::Add(total, recent);
    }
    hn::StoreU(total, Tag<T>(), &sums[lane]);
    hn::StoreU(least, Tag<T>(), &smallness[lane]);
  }
  const std::lock_guard guard(lock);
  for (Index i = 0; i < tile.targets.size(); ++i) {
    const Index target = tile.targets.begin + i;
    batch.largest[target] = std::max(batch.largest[target], key_of(-smallness[i]));
    batch.sums.add<false>(0, target, double{sums[i]});
  }
}

template <class T>
void reduce_tile(const Method<T>& method, const ScaledSum& batch, const FilledTile<T>& tile,
                 std::mutex& lock) {
  using V = Vector<T>;
  const ShiftedTerms<VectorMath<T>, T, V> terms{method.formula};
  const Slope<T> slope = batch.slope.as<T>();
  if (batch.terms != ScaledSum::Terms::all) {
    const bool of_slopes = batch.terms == ScaledSum::Terms::slopes;
    add_scaled(batch, tile, lock, [=](V s, V log, V shift) HWY_ATTR {
      return terms.of_others(slope, of_slopes, s, log, shift);
    });
  } else if (method.formula.takes_root()) {
    add_scaled(batch, tile, lock,
               [=](V s, V log, V shift) HWY_ATTR { return terms.of_root(s, log, shift); });
  } else {
    add_scaled(batch, tile, lock,
               [=](V s, V log, V shift) HWY_ATTR { return terms.gaussian(s, log, shift); });
  }
}

/// Turns the sums over the features into weight·w, and writes each target's Σ weight·D to `y`, over
/// `Gradient::y_factor`.
template <class T>
HWY_NOINLINE void weigh_slopes(const Formula<T> formula, const Gradient batch,
                               const FilledTile<T> tile, T* y) {
  using Math = VectorMath<T>;
  const ShiftedTerms<Math, T, Vector<T>> terms{formula};
  const Slope<T> slope = batch.slope.as<T>();
  const Shifting& shifting = batch.shifting;
  for (Index lane = 0; lane < round_up(tile.targets.size(), 2 * kLanes<T>); lane += kLanes<T>) {
    auto total = Math::splat(0);
    auto recent = total;  // Short sums drift less.
    for (Index source = 0; source < tile.sources.size(); ++source) {
      const auto weight = splat_at<T>(batch.weights, tile.sources.begin + source);
      const auto sum = load_at<T>(tile.at(source, lane), 0);
      auto w = Math::splat(slope.constant);
      if (formula.decays()) {
        const auto log = splat_at<T>(shifting.logs, tile.sources.begin + source);
        const auto shift = load_at<T>(shifting.shifts, tile.targets.begin + lane);
        const auto argument = formula.takes_root() ? Math::sqrt(sum) : sum;
        auto entry = terms.decay(terms.excess(argument, log, shift));
        if (formula.takes_root()) w = terms.slope_at(slope, sum, argument);
        w = Math::mul(Math::mul(w, entry), weight);
        if (formula.takes_root()) entry = Math::mul(entry, terms.polynomial(argument));
        recent = Math::fma(entry, weight, recent);
      } else {
        if (formula.takes_root())
          w = Math::mul(terms.inverse_distance(sum), Math::splat(slope.inverse));
        w = Math::mul(w, weight);
        recent = Math::fma(w, sum, recent);
      }
      hn::StoreU(w, Tag<T>(), tile.at(source, lane));
      if (source % kSourcesPerPartial != kSourcesPerPartial - 1) continue;
      total = hn::Add(total, recent);
      recent = Math::splat(0);
    }
    hn::StoreU(hn::Add(total, recent), Tag<T>(), y + lane);
  }
}

/// The features whose sums are made together, for two vectors of targets.
constexpr int kSlopeFeatures = kPatchRows / 2;

/// sums[feature - first][target] = Σ w·(t - x). Features past the last repeat it.
template <bool Signs, class T>
HWY_NOINLINE void sum_slopes(const FilledTile<T> tile, Index first, Index dim, T* sums) {
  using Math = VectorMath<T>;
  std::array<Index, kSlopeFeatures> lines;
  for (int f = 0; f < kSlopeFeatures; ++f) lines[f] = std::min(first + f, dim - 1) * kPanel;
  for (Index lane = 0; lane < tile.targets.size(); lane += 2 * kLanes<T>) {
    Patch<T, kSlopeFeatures, 2> patch;
    Vector<T> own[patch.kCount];
    PAIRSUM_UNROLL
    for (int i = 0; i < patch.kCount; ++i) {
      patch.sums[i] = Math::splat(0);
      own[i] = load_at<T>(tile.target_points, lines[i / 2] + lane + i % 2 * kLanes<T>);
    }
    for (Index source = 0; source < tile.sources.size(); ++source) {
      PAIRSUM_UNROLL
      for (int i = 0; i < patch.kCount; ++i) {
        auto along = Math::sub(own[i], splat_at<T>(tile.source_points, lines[i / 2] + source));
        if constexpr (Signs) {
          along =
              Math::keep_below(hn::CopySign(Math::splat(1), along), Math::splat(0), hn::Abs(along));
        }
        patch.sums[i] =
            Math::fma(load_at<T>(tile.at(source, lane), i % 2 * kLanes<T>), along, patch.sums[i]);
      }
    }
    patch.store(sums + lane, kPanel);
  }
}

template <class T>
HWY_FLATTEN void reduce_tile(const Method<T>& method, const Gradient& batch,
                             const FilledTile<T>& tile, std::mutex& lock) {
  const Sums sums = batch.sums;
  std::array<T, kSlopeFeatures * kPanel> partials;
  weigh_slopes(method.formula, batch, tile, partials.data());
  if (batch.y_factor != 0) {
    const std::lock_guard guard(lock);
    for (Index i = 0; i < tile.targets.size(); ++i) {
      sums.add<false>(method.dim, tile.targets.begin + i,
                      partials[i] * static_cast<T>(batch.y_factor));
    }
  }
  for (Index first = 0; first < method.dim; first += kSlopeFeatures) {
    if (method.formula.term == Term::absolute) {
      sum_slopes<true>(tile, first, method.dim, partials.data());
    } else {
      sum_slopes<false>(tile, first, method.dim, partials.data());
    }
    const std::lock_guard guard(lock);
    for (Index f = first; f < std::min(first + kSlopeFeatures, method.dim); ++f) {
      for (Index i = 0; i < tile.targets.size(); ++i) {
        sums.add<false>(f, tile.targets.begin + i, partials[(f - first) * kPanel + i]);
      }
    }
  }
}
