// The moments of each label's points, and what they say about any point's mean distance to them.
//
// Let y run over a label's centred points, and let u be another point less their mean. With
// z = (y, ‖y‖², 1) and w = (-2u, 1, ‖u‖²), the squared distance is r² = wᵀz. So
//
//   E r² = ‖u‖² + E‖y‖²      and      E r⁴ = wᵀ·E[z·zᵀ]·w,
//
// and by Jensen's and Hölder's inequalities  max(‖u‖, √((E r²)³ / E r⁴)) ≤ E r ≤ √(E r²).
// No term of these sums is much larger than the sum, so nothing cancels.
#pragma once

#include "core/arithmetic.hpp"
#include "core/kernel.hpp"
#include "core/pair_loop.hpp"
#include "core/step.hpp"

namespace pairsum {

/// The held points, seen from the labels' means.
struct LabelFrames {
  static constexpr int kAtOnce = 8;

  Reals exact{};
  Index first_held = 0;
  Index dim = 0;
  Index labels = 0;
  const Index* starts = nullptr;  ///< Each label's first position, and the end of the last.
  /// [feature][label]. A mean is the sum of two numbers, since it may be far larger than the
  /// spread.
  double* coarse = nullptr;
  double* fine = nullptr;
  double* spreads = nullptr;  ///< E‖y‖², by label.
  /// E[z·zᵀ] as [label][side][side], folded onto its upper triangle. It may be null.
  double* products = nullptr;

  [[nodiscard]] PAIRSUM_HD Index pitch() const { return round_up(labels, kAtOnce); }
  [[nodiscard]] PAIRSUM_HD Index side() const { return round_up(dim + 2, kAtOnce); }
  [[nodiscard]] PAIRSUM_HD Range members(Index label) const {
    return {starts[label], starts[label + 1]};
  }

  [[nodiscard]] PAIRSUM_HD Index label_at(Index position) const {
    return last_up_to(starts, labels, position);
  }

  /// Its features lie `kPanel` apart.
  [[nodiscard]] PAIRSUM_HD Reals point(Index position) const {
    return exact.from(exact_offset(position - first_held, 0, dim));
  }

  [[nodiscard]] PAIRSUM_HD double centred(double value, Index feature, Index label) const {
    return value - coarse[feature * pitch() + label] - fine[feature * pitch() + label];
  }

  /// ‖u‖² for `Count` labels from `first` on.
  template <int Count>
  PAIRSUM_HD void find_squares(const Reals& x, Index first, double (&squares)[Count]) const {
    sum_terms<Term::square>(
        dim, [&](int k, Index f) { return centred(x[f * kPanel], f, first + k); }, squares);
  }

  [[nodiscard]] PAIRSUM_HD double square(const Reals& x, Index label) const {
    double squares[1];
    find_squares(x, label, squares);
    return squares[0];
  }

  /// Calls `visit(label, ‖u‖²)` for all of these labels but one. They start at a multiple of
  /// `kAtOnce`.
  template <class Visit>
  PAIRSUM_HD void for_others(const Reals& x, Range among, Index own, Visit visit) const {
    for (Index first = among.begin; first < among.end; first += kAtOnce) {
      double squares[kAtOnce];
      find_squares(x, first, squares);
      for (Index label = first; label < lesser(first + kAtOnce, among.end); ++label) {
        if (label != own) visit(label, squares[label - first]);
      }
    }
  }

  /// The least E r² among those, or infinity.
  [[nodiscard]] PAIRSUM_HD double least_mean_square(const Reals& x, Range among, Index own) const {
    double least = INFINITY;
    for_others(x, among, own, [&](Index label, double square) {
      if (square + spreads[label] < least) least = square + spreads[label];
    });
    return least;
  }

  /// E r⁴, given ‖u‖².
  [[nodiscard]] PAIRSUM_HD double mean_fourth(const Reals& x, Index label, double square) const {
    const auto w = [&](Index f) {
      if (f < dim) return -2 * centred(x[f * kPanel], f, label);
      return f == dim ? 1 : square;
    };
    const Index width = side();
    double total = 0;
    for (Index first = 0; first < width; first += kAtOnce) {
      const double* row = products + label * width * width + first;
      double columns[kAtOnce] = {};
      const auto add_row = [&](Index f, double factor) {
        PAIRSUM_UNROLL
        for (int k = 0; k < kAtOnce; ++k) columns[k] += factor * row[f * width + k];
      };
      for (Index f = 0; f < lesser(first + kAtOnce, dim); ++f) {
        add_row(f, -2 * centred(x[f * kPanel], f, label));
      }
      for (Index f = dim; f < lesser(first + kAtOnce, dim + 2); ++f) add_row(f, w(f));
      PAIRSUM_UNROLL
      for (int k = 0; k < kAtOnce; ++k) total += w(first + k) * columns[k];
    }
    return total;
  }
};

/// Consecutive positions with one label, within one block.
struct LabelPiece {
  Range positions;
  Index label;
};

/// The pieces that this rank sums over. The others' parts are zero bits.
struct OwnPieces {
  LabelFrames frames{};
  const LabelPiece* pieces = nullptr;
  Range own{};
  double* squares = nullptr;  ///< ‖y‖², by held position.
  double* parts = nullptr;    ///< [piece][column]

  [[nodiscard]] PAIRSUM_HD double z(Index position, Index label, Index f) const {
    if (f < frames.dim) return frames.centred(frames.point(position)[f * kPanel], f, label);
    if (f == frames.dim) return squares[position - frames.first_held];
    return f == frames.dim + 1 ? 1 : 0;
  }
};

/// Sums some elements of z. An index is one element in one piece.
struct SumPieces {
  static constexpr bool kHeavy = true;

  OwnPieces from{};
  Range elements{};

  [[nodiscard]] Index indices() const { return from.own.size() * elements.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const LabelPiece piece = from.pieces[from.own.begin + i / elements.size()];
    const Index f = elements.begin + i % elements.size();
    CarefulSum sum;
    for (Index p = piece.positions.begin; p < piece.positions.end; ++p) {
      sum.add(from.z(p, piece.label, f));
    }
    from.parts[from.own.begin * elements.size() + i] = sum.value();
  }
};
PAIRSUM_STEP(SumPieces);

/// Sums z·zᵀ. An index is one tile in one piece.
struct SumPieceProducts {
  static constexpr bool kHeavy = true;
  static constexpr int kTile = 4;

  OwnPieces from{};

  [[nodiscard]] PAIRSUM_HD Index tiles() const { return from.frames.side() / kTile; }
  [[nodiscard]] Index indices() const { return from.own.size() * tiles() * tiles(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index number = from.own.begin + i / (tiles() * tiles());
    const Index top = i / tiles() % tiles() * kTile;
    const Index left = i % tiles() * kTile;
    if (top > left || left >= from.frames.dim + 2) return;
    const LabelPiece piece = from.pieces[number];
    double sums[kTile][kTile] = {};
    if (left + kTile > from.frames.dim) {
      for (Index p = piece.positions.begin; p < piece.positions.end; ++p) {
        add(sums, top, left, [&](Index f) { return from.z(p, piece.label, f); });
      }
    } else if (from.frames.exact.single) {
      add_coordinates<float>(sums, top, left, piece);
    } else {
      add_coordinates<double>(sums, top, left, piece);
    }
    const Index side = from.frames.side();
    PAIRSUM_UNROLL
    for (int j = 0; j < kTile; ++j) {
      PAIRSUM_UNROLL
      for (int k = 0; k < kTile; ++k) {
        if (top + j > left + k) continue;
        from.parts[(number * side + top + j) * side + left + k] =
            sums[j][k] * (top + j < left + k ? 2 : 1);
      }
    }
  }

 private:
  template <class Element>
  PAIRSUM_HD static void add(double (&sums)[kTile][kTile], Index top, Index left, Element z) {
    double across[kTile];
    PAIRSUM_UNROLL
    for (int k = 0; k < kTile; ++k) across[k] = z(left + k);
    PAIRSUM_UNROLL
    for (int j = 0; j < kTile; ++j) {
      const double down = z(top + j);
      PAIRSUM_LANES
      for (int k = 0; k < kTile; ++k) sums[j][k] += down * across[k];
    }
  }

  /// Most tiles hold coordinates alone, and their loop has no branch within a panel.
  template <class T>
  PAIRSUM_HD void add_coordinates(double (&sums)[kTile][kTile], Index top, Index left,
                                  const LabelPiece& piece) const {
    for (Index p = piece.positions.begin; p < piece.positions.end;) {
      const auto* x = static_cast<const T*>(from.frames.point(p).data);
      for (const Index end = lesser(round_up(p + 1, kPanel), piece.positions.end); p < end;
           ++p, ++x) {
        add(sums, top, left,
            [&](Index f) { return from.frames.centred(x[f * kPanel], f, piece.label); });
      }
    }
  }
};
PAIRSUM_STEP(SumPieceProducts);

/// Turns the pieces' sums into the labels' means. An index is one column of one label.
struct JoinPieces {
  LabelFrames frames{};
  const Index* first_pieces = nullptr;  ///< By label, and the end.
  const double* parts = nullptr;
  Index columns = 0;
  double* means = nullptr;
  Index label_stride = 0;
  Index column_stride = 0;

  [[nodiscard]] Index indices() const { return frames.labels * columns; }

  PAIRSUM_HD void operator()(Index i) const {
    const Index label = i / columns;
    CarefulSum sum;
    for (Index piece = first_pieces[label]; piece < first_pieces[label + 1]; ++piece) {
      sum.add(parts[piece * columns + i % columns]);
    }
    means[label * label_stride + i % columns * column_stride] =
        sum.value() / static_cast<double>(frames.members(label).size());
  }
};
PAIRSUM_STEP(JoinPieces);

/// Finds ‖y‖², and its least value in each label. An index is a point.
struct FindOwnSquares {
  static constexpr bool kHeavy = true;

  OwnPieces from{};
  Range positions{};
  std::uint64_t* least = nullptr;  ///< By label: a key's complement.

  [[nodiscard]] Index indices() const { return positions.size(); }

  PAIRSUM_HD void operator()(Index i) const {
    const Index position = positions.begin + i;
    const Index label = from.frames.label_at(position);
    const double square = from.frames.square(from.frames.point(position), label);
    from.squares[position - from.frames.first_held] = square;
    atomic_max(least + label, ~key_of(square));
  }
};
PAIRSUM_STEP(FindOwnSquares);

}  // namespace pairsum
