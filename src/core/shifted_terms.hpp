// The entries of log-sums and gradients: see `Shifting` and `Slope`. Like apply_formula.hpp, this
// is part of core/formula.hpp, and the CPU back end compiles it once more for each instruction set.

/// `Math` also supplies max, sub, inverse_root, and keep_below(value, x, limit), which is the value
/// where x < limit and otherwise 0. An `argument` is the sum s, or its root if the formula takes
/// it.
template <class Math, class T, class V = T>
struct ShiftedTerms {
  Formula<T> formula;

  /// log - a. Every pass rounds it alike, so a target's largest is exactly its shift.
  [[nodiscard]] PAIRSUM_HD V exponent(V argument, V log) const {
    return Math::fma(argument, Math::splat(-formula.rate), log);
  }

  /// exp(log - a - shift), or 0 where that is too small to matter.
  [[nodiscard]] PAIRSUM_HD V decay(V argument, V log, V shift) const {
    const V excess = Math::sub(shift, exponent(argument, log));
    const V most = Math::splat(kLargestDecay<T>);
    const V power = Math::exp_negative(Math::max(Math::min(excess, most), Math::splat(T(0))));
    return Math::keep_below(power, excess, most);
  }

  [[nodiscard]] PAIRSUM_HD V term(V argument, V log, V shift) const {
    const V a = for_polynomial(argument);
    const V inner = Math::fma(a, Math::splat(formula.quadratic), Math::splat(formula.linear));
    return Math::mul(Math::fma(a, inner, Math::splat(T(1))), decay(argument, log, shift));
  }

  /// 1/r, or 0 for a pair at distance 0.
  PAIRSUM_HD static V inverse_distance(V square) {
    const V least = Math::splat(kLeastSquare<T>);
    return Math::keep_below(Math::inverse_root(Math::max(square, least)), least, square);
  }

  /// The w of a kernel that takes the root.
  [[nodiscard]] PAIRSUM_HD V slope_of_root(const Slope<T>& slope, V square, V log, V shift) const {
    const V r = Math::sqrt(square);
    const V smooth =
        Math::fma(for_polynomial(r), Math::splat(slope.linear), Math::splat(slope.constant));
    return Math::mul(Math::fma(inverse_distance(square), Math::splat(slope.inverse), smooth),
                     decay(r, log, shift));
  }

  [[nodiscard]] PAIRSUM_HD V for_polynomial(V argument) const {
    return Math::min(Math::mul(argument, Math::splat(formula.rate)),
                     Math::splat(kLargestPolynomialArgument<T>));
  }
};
