// The steps that decide from the labels' moments which sums by label a point needs, and gather the
// points that need one label: its *candidates*.
#pragma once

#include "analysis/labels/by_label_steps.hpp"
#include "analysis/labels/label_moments_steps.hpp"

namespace pairsum {

/// The state of `PointSums`, by position.
struct KeptSums {
  double* own = nullptr;
  std::uint64_t* nearest = nullptr;  ///< Keys' complements. Null if only own sums are wanted.
  double weight = 0;                 ///< Turns a kernel's entry into units of the first limb.
};

/// Squared distances need no pairs. An index is a target.
struct ExpandLabels {
  LabelFrames frames{};
  Range targets{};
  KeptSums kept{};

  [[nodiscard]] Index indices() const { return targets.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = targets.begin + i;
    const Reals x = frames.point(position);
    const Index own = frames.label_at(position);
    kept.own[position] = (frames.square(x, own) + frames.spreads[own]) * kept.weight *
                         static_cast<double>(frames.members(own).size());
    if (kept.nearest == nullptr) return;
    const double least = frames.least_mean_square(x, {0, frames.labels}, own);
    kept.nearest[position] = ~key_of(least * kept.weight);
  }
};
PAIRSUM_STEP(ExpandLabels);

/// The whole strips of a label, whose pairs are computed once for both points. A few are not worth
/// their launches.
struct Interiors {
  static constexpr Index kLeastStrips = 4;

  Index strip = 0;
  bool symmetry = false;

  [[nodiscard]] PAIRSUM_HD Range of(Range members) const {
    const Range inside{round_up(members.begin, strip), members.end / strip * strip};
    return symmetry && inside.size() >= kLeastStrips * strip ? inside : Range{};
  }
};

/// A bit for each label and each of some targets.
struct Marks {
  static constexpr Index kBits = 32;

  Range targets{};  ///< Whole blocks.
  Index block = 0;
  /// [label][word]. Above a word's bits lies the count of the marks before it in its block.
  std::int64_t* words = nullptr;

  [[nodiscard]] PAIRSUM_HD Index blocks() const { return ceil_div(targets.size(), block); }
  [[nodiscard]] PAIRSUM_HD Index block_words() const { return block / kBits; }
  [[nodiscard]] PAIRSUM_HD std::int64_t* of(Index label, Index number) const {
    return words + (label * blocks() + number) * block_words();
  }

  PAIRSUM_HD void set(Index label, Index position) const {
    const Index at = position - targets.begin;
    atomic_add(of(label, 0) + at / kBits, std::int64_t{1} << at % kBits);
  }

  /// The position of a block's mark with this rank.
  [[nodiscard]] PAIRSUM_HD Index find(Index label, Index number, Index rank) const {
    const std::int64_t* own = of(label, number);
    Range search{0, block_words()};
    while (search.size() > 1) {
      const Index middle = search.begin + search.size() / 2;
      (own[middle] >> kBits <= rank ? search.begin : search.end) = middle;
    }
    const std::int64_t word = own[search.begin];
    Index bit = 0;
    for (Index seen = (word >> kBits) + (word & 1); seen <= rank; seen += word >> bit & 1) ++bit;
    return targets.begin + number * block + search.begin * kBits + bit;
  }
};

/// Compact parts of the labels. Where one set of moments says little, as along a line, theirs still
/// bound a point's mean distance to its own label.
struct LabelParts {
  struct Bounds {
    double low = 0;
    double high = 0;
  };

  LabelFrames frames{};                  ///< With a label for each part, or with none.
  std::uint64_t* least_means = nullptr;  ///< By label: the complement of the least `high`'s key.

  [[nodiscard]] PAIRSUM_HD Range within(Range members) const {
    return {frames.label_at(members.begin), frames.label_at(members.end - 1) + 1};
  }

  [[nodiscard]] PAIRSUM_HD Bounds of(const Reals& x, Range members) const {
    const Range own = within(members);
    Bounds mean;
    frames.for_others(x, {own.begin / frames.kAtOnce * frames.kAtOnce, own.end}, -1,
                      [&](Index part, double square) {
                        if (part < own.begin) return;
                        const double share = static_cast<double>(frames.members(part).size()) /
                                             static_cast<double>(members.size());
                        mean = {mean.low + share * sqrt(square),
                                mean.high + share * sqrt(square + frames.spreads[part])};
                      });
    return mean;
  }
};

/// Marks the sums that each target needs. For a silhouette those are its own, and each other whose
/// lower bound does not exceed the least upper bound. Otherwise it is its own, if that can be the
/// least of its label, and if not the upper bound stands in for it. A sum of -n stands for that of
/// the equal point n places earlier. An index is a target and a run of labels.
struct ChooseCandidates {
  static constexpr bool kHeavy = true;
  /// Covers what underflow takes from the scaled coordinates and their fourth powers.
  static constexpr double kTiny = 0x1p-120;
  /// A point's distance to a label's mean costs about as much as this many pairs.
  static constexpr Index kLabelCost = 32;
  /// E r⁴ costs about as much as this many pairs for each feature.
  static constexpr Index kFourthCost = 8;

  LabelFrames frames{};
  const std::uint64_t* least_squares = nullptr;
  bool silhouette = false;
  double slack = 0;  ///< The relative margin for rounding.
  Interiors interiors{};
  Range targets{};
  Index spacing = 1;
  /// If not null, the step only adds up the pairs that its choices would cost.
  std::int64_t* cost = nullptr;
  Marks marks{};
  KeptSums kept{};
  Index run = 0;  ///< Of labels: all, or a multiple of `LabelFrames::kAtOnce`.
  /// For a silhouette, from `FindLeastMeans`: the complement of a key for each target.
  std::uint64_t* least_means = nullptr;
  LabelParts parts{};

  [[nodiscard]] PAIRSUM_HD Index count() const { return ceil_div(targets.size(), spacing); }
  [[nodiscard]] Index indices() const { return count() * ceil_div(frames.labels, run); }
  [[nodiscard]] PAIRSUM_HD Index position_of(Index i) const {
    return targets.begin + i % count() * spacing;
  }
  [[nodiscard]] PAIRSUM_HD Range labels_of(Index i) const {
    return run_of(i / count(), run, frames.labels);
  }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = position_of(i);
    const Reals x = frames.point(position);
    const Index own = frames.label_at(position);
    Index pairs = 0;
    const auto take = [&](Index label) {
      pairs += frames.members(label).size();
      if (cost == nullptr) marks.set(label, position);
    };
    if (silhouette) {
      const Range inside = interiors.of(frames.members(own));
      if (i < count() && (position < inside.begin || position >= inside.end)) take(own);
      const double least = from_key(~least_means[i % count()]);
      const double limit = upper_bound(least);
      frames.for_others(x, labels_of(i), own, [&](Index label, double square) {
        if (square + frames.spreads[label] == least || may_reach(x, label, square, limit, pairs)) {
          take(label);
        }
      });
    } else {
      const double square = frames.square(x, own);
      const double limit = upper_bound(from_key(~least_squares[own]) + frames.spreads[own]);
      const bool possible = may_reach(x, own, square, limit, pairs) && may_be_least(x, own, pairs);
      const Index back = possible ? position - first_equal(position, own) : 0;
      if (possible && back == 0) {
        take(own);
      } else if (cost == nullptr) {
        kept.own[position] = possible ? static_cast<double>(-back)
                                      : sqrt(square + frames.spreads[own]) * kept.weight *
                                            static_cast<double>(frames.members(own).size());
      }
    }
    if (cost != nullptr && pairs > 0) atomic_add(cost, pairs);
  }

 private:
  [[nodiscard]] PAIRSUM_HD double upper_bound(double mean_square) const {
    return sqrt(mean_square) * (1 + slack) + kTiny;
  }

  /// Within the point's panel and label.
  [[nodiscard]] PAIRSUM_HD Index first_equal(Index position, Index label) const {
    const Reals x = frames.point(position);
    for (Index other = position - lesser(position % kPanel, position - frames.starts[label]);;
         ++other) {
      const Reals y = frames.point(other);
      Index f = 0;
      while (f < frames.dim && x[f * kPanel] == y[f * kPanel]) ++f;
      if (f == frames.dim) return other;
    }
  }

  PAIRSUM_HD bool may_be_least(const Reals& x, Index label, Index& pairs) const {
    if (parts.frames.labels == 0 || parts.least_means[label] == 0) return true;
    pairs += kLabelCost * parts.within(frames.members(label)).size();
    const double least = from_key(~parts.least_means[label]);
    return parts.of(x, frames.members(label)).low <= upper_bound(least * least);
  }

  /// Whether the mean distance to the label may be at most `limit`.
  PAIRSUM_HD bool may_reach(const Reals& x, Index label, double square, double limit,
                            Index& pairs) const {
    const double most = limit * limit;
    const double mean_square = square + frames.spreads[label];
    if (square > most) return false;
    if (mean_square <= most || frames.products == nullptr) return true;
    pairs += kFourthCost * frames.dim;
    return mean_square * mean_square * mean_square <= most * frames.mean_fourth(x, label, square);
  }
};
PAIRSUM_STEP(ChooseCandidates);

/// Finds each target's least E r² to another label. It has the indices of the choice.
struct FindLeastMeans {
  static constexpr bool kHeavy = true;

  ChooseCandidates choice{};

  [[nodiscard]] Index indices() const { return choice.indices(); }

  PAIRSUM_HD void operator()(Index i) const {
    const LabelFrames& frames = choice.frames;
    const Index position = choice.position_of(i);
    const double least = frames.least_mean_square(frames.point(position), choice.labels_of(i),
                                                  frames.label_at(position));
    atomic_max(choice.least_means + i % choice.count(), ~key_of(least));
  }
};
PAIRSUM_STEP(FindLeastMeans);

/// Fills `LabelParts::least_means` from the choice's targets.
struct FindLeastByParts {
  static constexpr bool kHeavy = true;

  ChooseCandidates choice{};

  [[nodiscard]] Index indices() const { return choice.count(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = choice.position_of(i);
    const Index own = choice.frames.label_at(position);
    const double mean =
        choice.parts.of(choice.frames.point(position), choice.frames.members(own)).high;
    atomic_max(choice.parts.least_means + own, ~key_of(mean));
  }
};
PAIRSUM_STEP(FindLeastByParts);

/// An index is one block under one label.
struct CountCandidates {
  Marks marks{};
  Index labels = 0;
  Index* counts = nullptr;

  [[nodiscard]] Index indices() const { return labels * marks.blocks(); }

  PAIRSUM_HD void operator()(Index i) const {
    std::int64_t* words = marks.of(i / marks.blocks(), i % marks.blocks());
    Index count = 0;
    for (Index w = 0; w < marks.block_words(); ++w) {
      const int marked = count_bits(words[w]);
      words[w] += count << Marks::kBits;
      count += marked;
    }
    counts[i] = count;
  }
};
PAIRSUM_STEP(CountCandidates);

/// One strip of gathered candidates. Each block's start a new strip, so that a cell's points do not
/// depend on how the blocks are dealt out.
struct CandidateStrip {
  Index label;
  Index block;  ///< Among those of the marks.
  Range ranks;  ///< Among the block's candidates.
};

/// Some labels' candidates, as the targets of a kernel. Copies of a strip's last one fill it.
struct Gathered {
  LabelFrames frames{};
  Marks marks{};
  Index strip = 0;
  const CandidateStrip* strips = nullptr;
  Index strip_count = 0;

  [[nodiscard]] PAIRSUM_HD Index slots() const { return strip_count * strip; }
  [[nodiscard]] PAIRSUM_HD Index count_in(Index number) const {
    return strips[number].ranks.size();
  }
  [[nodiscard]] PAIRSUM_HD Index position_at(Index slot) const {
    const CandidateStrip own = strips[slot / strip];
    return marks.find(own.label, own.block,
                      lesser(own.ranks.begin + slot % strip, own.ranks.end - 1));
  }
};

/// An index is a slot.
struct GatherCandidates {
  static constexpr bool kHeavy = true;

  Gathered list{};
  Reals exact{};
  const double* home_centres = nullptr;  ///< Of the points' strips, if each has its own.
  double* centres = nullptr;

  [[nodiscard]] Index indices() const { return list.slots(); }

  PAIRSUM_HD void operator()(Index slot) const {
    const Index dim = list.frames.dim;
    const Index position = list.position_at(slot);
    const Reals from = list.frames.point(position);
    const Reals to = exact.from(exact_offset(slot, 0, dim));
    for (Index f = 0; f < dim; ++f) to.set(f * kPanel, from[f * kPanel]);
    const Index number = slot / list.strip;
    if (home_centres == nullptr || slot % list.strip != list.count_in(number) / 2) return;
    for (Index f = 0; f < dim; ++f) {
      centres[number * dim + f] = home_centres[position / list.strip * dim + f];
    }
  }
};
PAIRSUM_STEP(GatherCandidates);

/// Takes the candidates' sums into the state. An index is a slot.
struct KeepCandidates {
  Gathered list{};
  Index first_label = 0;  ///< Of the sums' columns.
  AnySums sums{};
  KeptSums kept{};

  [[nodiscard]] Index indices() const { return list.slots(); }

  PAIRSUM_HD void operator()(Index slot) const {
    if (slot % list.strip >= list.count_in(slot / list.strip)) return;
    const Index position = list.position_at(slot);
    const Index label = list.strips[slot / list.strip].label;
    const Range members = list.frames.members(label);
    const double sum = sums.value(label - first_label, slot);
    if (position >= members.begin && position < members.end) {
      kept.own[position] = sum;
    } else {
      atomic_max(kept.nearest + position, ~key_of(sum / static_cast<double>(members.size())));
    }
  }
};
PAIRSUM_STEP(KeepCandidates);

/// Adds each target's sum over its own label to the sums by position. An index is a target.
struct AddOwnSums {
  LabelSums from{};
  Index limbs = 0;
  Sums to{};

  [[nodiscard]] Index indices() const { return from.targets.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = from.targets.begin + i;
    const Index column = from.label_at[position] - from.labels.begin;
    const Sums& sums = from.sums.sums;
    for (Index limb = 0; limb < limbs; ++limb) {
      add_to_limb<false>(to.limbs + limb * to.stride + position,
                         sums.limbs[(column * limbs + limb) * sums.stride + i]);
    }
  }
};
PAIRSUM_STEP(AddOwnSums);

/// Takes the merged sums of the labels' interiors, and the sums of equal points, into the state. An
/// index is a place.
struct KeepInteriors {
  AnySums sums{};
  Index count = 0;
  double* own = nullptr;

  [[nodiscard]] Index indices() const { return count; }

  PAIRSUM_HD void operator()(Index place) const {
    const double sum = sums.value(0, place);
    if (sum != 0) own[place] = sum;
    if (own[place] < 0) own[place] = own[place + static_cast<Index>(own[place])];
  }
};
PAIRSUM_STEP(KeepInteriors);

}  // namespace pairsum
