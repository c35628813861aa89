// Vector arithmetic: the formula's functions, and the one register-blocked loop that all products
// use. Like its neighbours, this file is included by simd.cpp once for each instruction set.

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr Index kLanes = hn::MaxLanes(Tag<T>());

template <class T>
struct VectorMath {
  using V = Vector<T>;

  static HWY_INLINE V splat(T value) { return hn::Set(Tag<T>(), value); }
  static HWY_INLINE V sqrt(V a) { return hn::Sqrt(a); }
  static HWY_INLINE V min(V a, V b) { return hn::Min(a, b); }
  static HWY_INLINE V max(V a, V b) { return hn::Max(a, b); }
  static HWY_INLINE V sub(V a, V b) { return hn::Sub(a, b); }
  static HWY_INLINE V inverse_root(V a) { return hn::Div(splat(1), hn::Sqrt(a)); }
  static HWY_INLINE V keep_below(V value, V x, V limit) {
    return hn::IfThenElseZero(hn::Lt(x, limit), value);
  }
  static HWY_INLINE V mul(V a, V b) { return hn::Mul(a, b); }
  static HWY_INLINE V fma(V a, V b, V c) { return hn::MulAdd(a, b, c); }

  /// e^-a = 2ⁿ·e^r for |a| ≤ kLargestDecay, with |r| ≤ ln(2)/2. The Taylor series leaves 2e-7
  /// or 1e-14, and rounding ln 2 adds a·2⁻²⁴ or a·2⁻⁵³, which the promise's 1 + |ln K| allows for.
  static HWY_INLINE V exp_negative(V a) {
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    constexpr int kDegree = sizeof(T) == 4 ? 6 : 11;
    // Adding this rounds to an integer, and leaves that in the lowest bits.
    const V shift = splat(T(std::uint64_t{3} << (kFractionBits - 1)));
    const V shifted = fma(a, splat(-std::numbers::log2e_v<T>), shift);
    const V r = hn::NegMulSub(hn::Sub(shifted, shift), splat(std::numbers::ln2_v<T>), a);

    V series = splat(inverse_factorial(kDegree));
    PAIRSUM_UNROLL
    for (int k = kDegree - 1; k >= 0; --k) series = fma(series, r, splat(inverse_factorial(k)));

    const hn::RebindToUnsigned<Tag<T>> bits;
    const auto exponent = hn::ShiftLeft<kFractionBits>(hn::BitCast(bits, shifted));
    return hn::BitCast(Tag<T>(), hn::Add(hn::BitCast(bits, series), exponent));
  }

  static HWY_INLINE V exp_or_zero(V a) {
    const V most = splat(kLargestDecay<T>);
    return keep_below(exp_negative(min(a, most)), a, most);
  }

  static HWY_INLINE V exponent_of(V x) {
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    // The exponent's bits become the last ones of a number whose unit is 1.
    const V base = splat(T(std::uint64_t{1} << kFractionBits));
    const hn::RebindToUnsigned<Tag<T>> bits;
    const V field = hn::BitCast(Tag<T>(), hn::ShiftRight<kFractionBits>(hn::BitCast(bits, x)));
    return sub(sub(hn::Or(field, base), base), splat(std::numeric_limits<T>::max_exponent - 1));
  }

 private:
  static HWY_INLINE T inverse_factorial(int n) {
    constexpr double kFactorials[] = {1,   1,    2,     6,      24,      120,
                                      720, 5040, 40320, 362880, 3628800, 39916800};
    return T(1 / kFactorials[n]);
  }
};

struct Multiply {
  template <class V>
  static HWY_INLINE V add_to(V sum, V x, V y) {
    return hn::MulAdd(x, y, sum);
  }
};

struct SquareDifference {
  template <class V>
  static HWY_INLINE V add_to(V sum, V x, V y) {
    const V difference = hn::Sub(x, y);
    return hn::MulAdd(difference, difference, sum);
  }
};

struct SquareSum {
  template <class V>
  static HWY_INLINE V add_to(V sum, V x, V y) {
    return hn::MulAdd(hn::Add(x, y), hn::Add(x, y), sum);
  }
};

struct StretchedDifference {
  template <class V>
  static HWY_INLINE V add_to(V sum, V x, V y, V stretch) {
    const V difference = hn::Mul(hn::Sub(x, y), stretch);
    return hn::MulAdd(difference, difference, sum);
  }
};

struct AbsoluteDifference {
  template <class V>
  static HWY_INLINE V add_to(V sum, V x, V y) {
    return hn::Add(sum, hn::Abs(hn::Sub(x, y)));
  }
};

/// Eight independent sums cover the latency of two multiply-add units.
constexpr int kSumsInFlight = 8;

/// The usual shape of a `Patch`. It takes half of the registers.
constexpr int kPatchVectors = 2;
constexpr int kPatchRows = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 8 : 4;

/// Rows × Vectors sums, held in registers.
template <class T, int Rows = kPatchRows, int Vectors = kPatchVectors>
struct Patch {
  static constexpr int kCount = Rows * Vectors;
  static constexpr Index kWidth = Vectors * kLanes<T>;

  Vector<T> sums[kCount];

  /// Where sums[i] lies in an array with rows of `stride`.
  static constexpr Index offset(int i, Index stride) {
    return i / Vectors * stride + i % Vectors * kLanes<T>;
  }

  /// sums[row][lane] = Σ Term(lanes[k·lane_step + lane], scalars[k·scalar_step + row·row_step])
  /// over k in [0, depth), in order. So an element's bits do not depend on the patch's shape.
  template <class Term>
  HWY_INLINE void compute(Index depth, const T* lanes, Index lane_step, const T* scalars,
                          Index scalar_step, Index row_step, const T* stretches = nullptr) {
    PAIRSUM_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = hn::Zero(Tag<T>());
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, lanes += lane_step, scalars += scalar_step) {
      PAIRSUM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const auto x = hn::LoadU(Tag<T>(), lanes + offset(i, 0));
        const auto y = hn::Set(Tag<T>(), scalars[i / Vectors * row_step]);
        if constexpr (std::is_same_v<Term, StretchedDifference>) {
          sums[i] = Term::add_to(sums[i], x, y, hn::Set(Tag<T>(), stretches[k]));
        } else {
          sums[i] = Term::add_to(sums[i], x, y);
        }
      }
    }
  }

  HWY_INLINE void add(const T* from, Index stride) {
    PAIRSUM_UNROLL
    for (int i = 0; i < kCount; ++i) {
      sums[i] = hn::Add(sums[i], hn::LoadU(Tag<T>(), from + offset(i, stride)));
    }
  }

  HWY_INLINE void store(T* to, Index stride) const {
    PAIRSUM_UNROLL
    for (int i = 0; i < kCount; ++i) hn::StoreU(sums[i], Tag<T>(), to + offset(i, stride));
  }
};
