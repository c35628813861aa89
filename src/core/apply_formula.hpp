// The body of core/formula.hpp. It has no include guard and opens no namespace, because the CPU
// back end compiles it once more for each instruction set.

/// Turns sums s into entries of D, in place. `Math` supplies splat, sqrt, min, mul, fma and
/// exp_negative (e^-a) for `V`, which is a scalar or a SIMD vector of T.
template <class Math, class T, class V, int Count>
PAIRSUM_HD void apply_formula(const Formula<T>& formula, V (&values)[Count]) {
  if (formula.takes_root()) {
    PAIRSUM_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = Math::sqrt(values[i]);
  }
  if (!formula.decays()) return;
  PAIRSUM_UNROLL
  for (int i = 0; i < Count; ++i) {
    const V a =
        Math::min(Math::mul(values[i], Math::splat(formula.rate)), Math::splat(kLargestDecay<T>));
    const V slope = Math::fma(a, Math::splat(formula.quadratic), Math::splat(formula.linear));
    values[i] = Math::mul(Math::fma(a, slope, Math::splat(T(1))), Math::exp_negative(a));
  }
}

/// `Term::arc`, from ‖x - y‖² and ‖x + y‖². The second keeps the digits that the first loses near
/// the antipode. Three halvings of the arc leave a chord for which a short series will do.
template <class Math, class T, class V>
PAIRSUM_HD V arc_between(const Formula<T>& formula, V near, V far) {
  V chord = Math::sqrt(near);
  V other = Math::mul(Math::sqrt(far), Math::splat(formula.rate));
  PAIRSUM_UNROLL
  for (int i = 0; i < 3; ++i) {
    const V square = Math::fma(other, Math::splat(T(1)), Math::splat(T(2)));
    const V inverse = Math::inverse_root(square);
    chord = Math::mul(chord, inverse);
    other = Math::mul(square, inverse);
  }
  const V sine = Math::mul(chord, Math::splat(formula.rate / 2));
  V series = Math::splat(T(8));
  PAIRSUM_UNROLL
  for (int n = sizeof(T) == 4 ? 8 : 18; n > 0; n -= 2) {
    const V factor = Math::splat(T((n - 1) * (n - 1)) / T(n * (n + 1)));
    series = Math::fma(Math::mul(Math::mul(sine, sine), factor), series, Math::splat(T(8)));
  }
  return Math::mul(chord, series);
}
